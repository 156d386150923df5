"""The service's own settings. Each is a command-line option and a RAPTOR_* variable."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


def _option(default: Any, placeholder: str, meaning: str, **checks: Any) -> Any:
    """Declares a setting. `--help` shows its `meaning`, with `placeholder` for the value."""
    return Field(default, title=placeholder, description=meaning, **checks)


class Config(BaseSettings):
    """The service's settings. Any that is not passed in is read from the environment."""

    model_config = SettingsConfigDict(
        env_prefix="RAPTOR_", env_ignore_empty=True, hide_input_in_errors=True
    )

    host: str = _option("127.0.0.1", "ADDRESS", "the address to listen on")
    port: int = _option(8000, "PORT", "the port to listen on", ge=0, le=65535)
    workers: int = _option(1, "N", "how many processes serve requests", ge=1, le=256)
    demo: bool = Field(default=False, description="feed a simulated network into the service")
    data_dir: Path = _option(Path("raptor-data"), "DIR", "where the built-in Redis keeps its files")
    redis_url: str | None = _option(
        None, "URL", "a Redis to use instead of the built-in one", repr=False
    )
    wait_for_replicas: int | None = _option(
        None, "N", "how many Redis replicas must confirm a write (default: all of them)", ge=0
    )
    redis_timeout: float = _option(
        5, "SECONDS", "how long to wait for Redis before answering 503", gt=0
    )
    history_mib: float = _option(64, "MIB", "the most history to keep for one network", gt=0)
    total_history_mib: float = _option(
        1024, "MIB", "the most history to keep for all networks together", gt=0
    )
    client_timeout: int = _option(60, "SECONDS", "how long to wait for a stalled client", ge=1)
    log_level: Literal["debug", "info", "warning", "error"] = _option(
        "info", "LEVEL", "debug, info, warning or error"
    )
    log_format: Literal["json", "text"] | None = _option(
        None, "FORMAT", "json or text (default: text on a terminal, otherwise json)"
    )
    api_key: SecretStr | None = None
    """The operator's API key. It has no command-line option, because `ps` would show it."""
