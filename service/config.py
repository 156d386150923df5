"""The service's own settings: each is a command-line option and a RAPTOR_* variable."""

from pathlib import Path
from typing import Literal

from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, CliSuppress, SettingsConfigDict


class Config(BaseSettings):
    """Says which k of a sensor network's N locations to read next.

    Each option is also a variable, such as RAPTOR_REDIS_URL. Set RAPTOR_API_KEY to require a key
    and to listen beyond this machine.
    """

    model_config = SettingsConfigDict(
        env_prefix="RAPTOR_",
        env_ignore_empty=True,
        hide_input_in_errors=True,
        cli_prog_name="raptor-service",
        cli_kebab_case=True,
        cli_implicit_flags="toggle",
        cli_hide_none_type=True,
    )

    host: str = Field(default="127.0.0.1", description="the address to listen on")
    port: int = Field(default=8000, ge=0, le=65535, description="the port to listen on")
    data_dir: Path = Field(
        default=Path("raptor-data"), description="where the built-in Redis keeps data"
    )
    redis_url: str | None = Field(default=None, repr=False, description="use this Redis instead")
    workers: int = Field(default=1, ge=1, le=256, description="how many processes serve")
    wait_for_replicas: int | None = Field(
        default=None,
        ge=0,
        description="how many Redis replicas must confirm a write; without it, all that there are",
    )
    redis_timeout: float = Field(
        default=5.0, gt=0, description="seconds to wait for Redis before a 503"
    )
    history_mib: float = Field(default=64.0, gt=0, description="history kept for one network")
    total_history_mib: float = Field(
        default=1024.0, gt=0, description="history kept for all networks"
    )
    demo: bool = Field(default=False, description="stream a simulated network into the service")
    client_timeout: int = Field(
        default=60, ge=1, description="seconds to wait for a client that has stalled"
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        default="info", description="the least that is logged"
    )
    log_format: Literal["json", "text"] | None = Field(
        default=None, description="without it, text on a terminal and JSON elsewhere"
    )
    api_key: CliSuppress[SecretStr | None] = None
