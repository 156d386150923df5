"""Translates Redis's failures into exceptions whose messages are safe to show to any client."""

import errno
import re
import ssl
from typing import Any

from redis.exceptions import AuthenticationError, RedisError


class StoreUnavailable(Exception):
    """Redis cannot serve this call now. A write that failed this way may still have applied."""


class WriteRefused(StoreUnavailable):
    """Redis is refusing writes, or cannot confirm them, but it can still be read."""


class Unconfirmed(WriteRefused):
    """The primary has stored the write, but a failover could still lose it."""

    def __init__(self, cause: str, reply: Any) -> None:
        super().__init__(cause)
        self.reply = reply


# While the built-in server's disk is full, its maxmemory is set to this tiny, recognisable number.
# That is how a worker tells a full disk from a full memory.
MAXMEMORY_OF_A_FULL_DISK = errno.ENOSPC

DISK_FULL = "Redis's disk is full; free some space there, then try again"
UNREACHABLE = (
    "Redis cannot be reached; try again shortly. If it lasts, Redis is down or its disk is full"
)
STALLED = "Redis did not answer in time; try again shortly, and check its load and its disk"
UNCONFIRMED = (
    "too few Redis replicas confirmed the write; try again shortly, "
    "and check that the replicas are running"
)
CLOSED = "the service is shutting down; try again shortly"
FAILING_OVER = "Redis is failing over; try again shortly"
TOO_OLD = "this Redis is too old to run the service's scripts; use Redis 7 or later, or Valkey"
BAD_LOGIN = "Redis refused the service's login; correct the user and password in the Redis URL"

_BAD_CERTIFICATE = (
    "Redis's TLS certificate is not trusted for this host name; "
    "set ssl_ca_certs in the Redis URL to the file of its certificate authority"
)
_RESHARDING = (
    "Redis Cluster is moving this network; try again shortly. "
    "If it lasts, check that the Redis URL starts with redis+cluster://"
)
_REFUSALS = {
    "OOM": "Redis is out of memory; raise its maxmemory or delete a network, then try again",
    "READONLY": "this Redis is a replica; try again once the failover ends, or use the primary",
    "LOADING": "Redis is loading its data; try again shortly",
    "MISCONF": "Redis cannot write to its disk; free some space, then try again",
    "BUSY": "Redis is busy with a long script; try again shortly",
    "NOREPLICAS": "Redis has too few replicas to take writes; start them, then try again",
    "CLUSTERDOWN": "Redis Cluster is down or failing over; try again shortly",
    "MASTERDOWN": FAILING_OVER,
    "UNBLOCKED": FAILING_OVER,
    "MOVED": _RESHARDING,
    "ASK": _RESHARDING,
    "TRYAGAIN": _RESHARDING,
}
# Redis words these differently inside a script, and in each version.
_DENIED_KEY = re.compile(r"permissions to access|can't access at least one")
_DENIED_COMMAND = re.compile(
    r"(?:permissions to run the|unknown command) ['`]([\w|-]+)"
    r"|can't run this command|Unknown (?:Redis )?command called from"
)


def code_of(error: RedisError) -> str:
    """The first word of Redis's error reply, such as OOM."""
    return error.status_code or ""


def for_reply(error: RedisError, script: str = "") -> Exception:
    """The exception to raise for an error reply.

    A known fault of Redis or its setup gives StoreUnavailable. Any other error means a bug in the
    service, and is returned unchanged. `script` is the Lua source, if the command ran a script.
    """
    if "unexpected symbol near '#'" in str(error):  # Redis before 7 trips over `#!lua`
        return StoreUnavailable(TOO_OLD)
    cause = _REFUSALS.get(code_of(error)) or denial(error, script)
    kind = WriteRefused if code_of(error) in ("OOM", "MISCONF", "NOREPLICAS") else StoreUnavailable
    return kind(cause) if cause else error


def denial(reply: object, script: str = "") -> str | None:
    """A message that names the key or command which Redis denied; None for any other reply."""
    message = str(reply) if isinstance(reply, RedisError) else ""
    if _DENIED_KEY.search(message):
        return "Redis denies the service access to its keys; add ~raptor:* to its user's ACL"
    if not (denied := _DENIED_COMMAND.search(message)):
        return None
    name = (denied[1] or _called_at(message, script)).upper() or "that ACL LOG shows"
    return f"Redis denies the service the command {name}; allow it in its user's ACL"


def _called_at(message: str, script: str) -> str:
    """The command that a script was denied. Redis 7.0 gives only the number of its line."""
    found = re.search(r"user_script:(\d+)", message)
    line = script.split("\n", int(found[1]) - 1)[-1] if found else ""
    call = re.search(r"redis\.p?call\(\s*'(\w+)'", line)
    return call[1] if call else ""


def for_connection(error: Exception) -> str:
    """Why a connection failed, without the address that redis-py's own message holds."""
    if isinstance(error, StoreUnavailable):
        return str(error)
    if isinstance(error, TimeoutError):
        return STALLED
    if isinstance(error, AuthenticationError):
        return BAD_LOGIN
    if isinstance(error.__cause__, ssl.SSLCertVerificationError):
        return _BAD_CERTIFICATE
    if isinstance(error, RedisError):
        if "DB index" in str(error):
            return "Redis has no database of that number; correct it in the Redis URL"
        return _REFUSALS.get(code_of(error)) or denial(error) or UNREACHABLE
    return UNREACHABLE
