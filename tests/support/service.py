"""The real service, in a process of its own."""

import os
import sys

import httpx

from tests.support.processes import ROOT, Process, children_of, free_port


def answers(url):
    try:
        return httpx.get(url, trust_env=False, verify=False).is_success
    except httpx.TransportError:
        return False


def capped(mib):
    """The service's command, with a cap on its memory."""
    return ["sh", "-c", f'ulimit -d {mib * 1024}; exec "$@"', "sh", sys.executable, "-m", "service"]


class Service(Process):
    """`with Service(tmp_path, redis_url=...) as service:` serves at `service.url`.

    Without `redis_url` it runs its own Redis in `folder / "data"`. Other keywords are settings:
    `api_key="k"` sets RAPTOR_API_KEY.
    """

    def __init__(self, folder, *, redis_url=None, workers=1, program=None, **settings):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.data_dir = folder / "data"
        store = ["--redis-url", redis_url] if redis_url else ["--data-dir", self.data_dir]
        program = program or [sys.executable, "-m", "service"]
        env = {name: value for name, value in os.environ.items() if not name.startswith("RAPTOR_")}
        env |= {f"RAPTOR_{name.upper()}": str(value) for name, value in settings.items()}
        super().__init__(
            [*program, "--port", self.port, "--workers", workers, *store],
            folder / f"service-{self.port}.log",
            env=env | {"OPENBLAS_NUM_THREADS": "1"},
            cwd=ROOT,
        )

    def is_ready(self):
        return answers(f"{self.url}/readyz")

    def workers(self):
        """The ids of the processes that serve, when there are several."""
        return [pid for pid, command in children_of(self.pid).items() if "spawn_main" in command]

    def client(self, **options):
        return httpx.Client(base_url=self.url, **{"timeout": 30, "trust_env": False, **options})

    def __exit__(self, *_):
        self.stop()
