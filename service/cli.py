"""The raptor-service command."""

import argparse
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib.metadata import version

import uvicorn
from pydantic import ValidationError

from service import limits, logs
from service.config import Config
from service.http.access import is_loopback
from service.redis import Link
from service.redis.builtin import LocalRedisError, local_redis

GRACE_SECONDS = 10


def main() -> None:
    """Runs the service until it is interrupted or terminated."""
    config = _read_config()
    logs.configure(config)
    # uvicorn raises SIGTERM again once it has shut down. Exiting through Python's handler lets
    # the `with` below stop the built-in Redis.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        with (
            nullcontext(config.redis_url)
            if config.redis_url
            else local_redis(config.data_dir) as url
        ):
            config = config.model_copy(update={"redis_url": url})
            with _demo(config), _shared_metrics(config):
                _serve(config)
    except LocalRedisError as error:
        sys.exit(f"raptor-service: {error}")
    except KeyboardInterrupt:
        pass


def _parser() -> argparse.ArgumentParser:
    """Builds a parser with an option for each setting of `Config` that has a description."""
    parser = argparse.ArgumentParser(
        "raptor-service",
        usage="%(prog)s [options]",
        description="Runs the HTTP service that says which k of a sensor network's N locations "
        "to read next, and estimates the rest.",
        epilog="Each option also has an environment variable, such as RAPTOR_REDIS_URL for "
        "--redis-url. Set RAPTOR_API_KEY to require an API key. Without one, only this machine "
        "can connect.",
        argument_default=argparse.SUPPRESS,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('evar-raptor')}")
    for name, field in Config.model_fields.items():
        if field.annotation is bool:
            parser.add_argument(_flag(name), action="store_true", help=field.description)
        elif field.description:
            default = "" if field.default is None else f" (default: {field.default})"
            parser.add_argument(_flag(name), metavar=field.title, help=field.description + default)
    return parser


def _flag(setting: object) -> str:
    return f"--{setting}".replace("_", "-")


def _read_config() -> Config:
    """Reads the options and the environment. Exits with a message if the settings cannot work."""
    try:
        config = Config(**vars(_parser().parse_args()))
        if config.redis_url:
            Link(config.redis_url)
    except ValidationError as error:
        faults = (f"{_flag(fault['loc'][0])}: {fault['msg']}" for fault in error.errors())
        sys.exit(f"raptor-service: {'; '.join(faults)}")
    except ValueError as error:
        sys.exit(f"raptor-service: {error}")
    if config.demo and not config.port:
        sys.exit("raptor-service: --demo needs a fixed port to send its readings to; give --port")
    if config.api_key is None and not is_loopback(config.host):
        sys.exit(
            f"raptor-service: anyone who reaches {config.host} could change your data; "
            "set RAPTOR_API_KEY to listen there"
        )
    try:
        family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
        socket.create_server((config.host, config.port), family=family).close()
    except OSError as error:
        sys.exit(f"raptor-service: cannot listen: {error.strerror}; try another --host or --port")
    return config


def _demo(config: Config) -> AbstractContextManager[None]:
    if not config.demo:
        return nullcontext()
    from service.demo.gateway import streaming  # only the demo needs an HTTP client

    return streaming(config)


@contextmanager
def _shared_metrics(config: Config) -> Iterator[None]:
    """Gives several workers a folder in which prometheus-client adds up their metrics."""
    if config.workers == 1:
        os.environ.pop("PROMETHEUS_MULTIPROC_DIR", None)  # if set, it is another program's
        yield
    else:
        with tempfile.TemporaryDirectory(prefix="raptor-") as folder:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
            yield


def _serve(config: Config) -> None:
    # Workers are fresh processes, which read their settings from the environment.
    for name, value in config:
        if value is not None:
            text = value.get_secret_value() if name == "api_key" else str(value)
            os.environ[f"RAPTOR_{name.upper()}"] = text
    # The workers already use the cores in parallel, so BLAS threads would only compete with them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    uvicorn.run(
        "service.worker:start",
        factory=True,
        host=config.host,
        port=config.port,
        workers=config.workers,
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        http="service.http.connections:LimitedConnection",
        ws="none",
        lifespan="on",
        timeout_keep_alive=limits.KEEP_ALIVE_SECONDS,
        timeout_worker_healthcheck=30,  # uvicorn's default kills a worker that is busy for 5 s
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
