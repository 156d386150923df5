"""Sets up one serving process."""

import gc
import multiprocessing
import os
import signal
import sys
import threading

from starlette.types import ASGIApp

from service import logs
from service.config import Config
from service.http.app import create_app


def start() -> ASGIApp:
    """uvicorn calls this in each worker, which reads its settings from the environment."""
    config = Config()
    logs.configure(config)
    app = create_app(config)
    # Full collections of the start-up heap were most of the slowest requests' time.
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    # While a thread does heavy work, the event loop waits this long for each turn.
    sys.setswitchinterval(0.0005)
    if parent := multiprocessing.parent_process():
        threading.Thread(target=_follow, args=[parent], daemon=True).start()
    return app


def _follow(parent: multiprocessing.process.BaseProcess) -> None:
    """A worker that outlived a killed parent would keep the port from the next start."""
    parent.join()
    os.kill(os.getpid(), signal.SIGKILL)
