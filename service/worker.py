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
    # A full garbage collection stalls every request. Make collections rare, and exclude the objects
    # that were created at start-up.
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    # This is how long the event loop may wait for the GIL while a thread does heavy work.
    sys.setswitchinterval(0.0005)
    if parent := multiprocessing.parent_process():
        threading.Thread(target=_exit_with, args=[parent], daemon=True).start()
    return app


def _exit_with(parent: multiprocessing.process.BaseProcess) -> None:
    """Exit when the parent dies. Otherwise this worker would hold the port and block a restart."""
    parent.join()
    os.kill(os.getpid(), signal.SIGKILL)
