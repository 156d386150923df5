"""Logs to standard error, as plain text or as one JSON object per line, with secrets hidden."""

import logging
import re
import sys
import time
from collections import Counter
from datetime import UTC, datetime
from typing import Any

import msgspec

from service.config import Config
from service.store.api_keys import KEY_PATTERN

log = logging.getLogger("service.requests")

QUIET_SECONDS = 10.0
_NOT_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}
"""A log record's standard attributes. Any other attribute came from the caller's `extra`."""
_SHORTEST_HIDDEN = 8
"""Shorter secrets are not hidden. One could occur inside a word, where the gap would reveal it."""


def configure(config: Config) -> None:
    """Sends all log messages, including those of libraries, through `Formatter`."""
    style = config.log_format or ("text" if sys.stderr.isatty() else "json")
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter(config, as_json=style == "json"))
    logging.basicConfig(level=config.log_level.upper(), handlers=[handler], force=True)
    logging.captureWarnings(True)


class Formatter(logging.Formatter):
    """Formats a log record. Whatever the caller passed as `extra` becomes named fields.

    No code should log an API key or the Redis URL. If any does, they appear as `[hidden]`.
    """

    def __init__(self, config: Config, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json
        own = [
            config.api_key.get_secret_value().strip() if config.api_key else "",
            config.redis_url,
        ]
        hidden = [re.escape(each) for each in own if each and len(each) >= _SHORTEST_HIDDEN]
        self._secrets = re.compile("|".join([KEY_PATTERN, *hidden]))

    def format(self, record: logging.LogRecord) -> str:
        fields = {name: value for name, value in vars(record).items() if name not in _NOT_FIELDS}
        when = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        when = when.replace("+00:00", "Z")
        message = self._hide(record.getMessage().strip())
        fields = {name: self._hide(value) for name, value in fields.items()}
        trace = self._hide(self.formatException(record.exc_info)) if record.exc_info else ""
        if self._as_json:
            line = {"time": when, "level": record.levelname.lower(), "message": message, **fields}
            line |= {"logger": record.name, "pid": record.process}
            if trace:
                line["traceback"] = trace
            return msgspec.json.encode(line, enc_hook=repr).decode()
        # repr escapes line breaks and terminal codes, so that a user's text cannot fake a log line.
        shown = "".join(f" {name}={value!r}" for name, value in fields.items())
        return f"{when} {record.levelname} {message}{shown}\n{trace}".rstrip()

    def _hide(self, value: Any) -> Any:
        return self._secrets.sub("[hidden]", value) if isinstance(value, str) else value


class Refusals:
    """Logs refused requests, at most once every `QUIET_SECONDS` for each route and status."""

    def __init__(self) -> None:
        self._next_at: dict[tuple[str, int], float] = {}
        self._counts: Counter[tuple[str, int]] = Counter()

    def note(self, route: str, status: int, detail: str, client: str | None) -> None:
        """Counts a refusal, and logs it if due. The logged `count` includes unlogged refusals."""
        kind, now = (route, status), time.monotonic()
        self._counts[kind] += 1
        if now >= self._next_at.get(kind, now):
            self._next_at[kind] = now + QUIET_SECONDS
            fields = {"route": route, "status": status, "detail": detail, "client": client}
            log.log(
                logging.WARNING if status >= 500 else logging.INFO,
                "refused a request",
                extra=fields | {"count": self._counts.pop(kind)},
            )
