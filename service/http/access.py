"""Checks who is calling, and what they may do."""

import base64
import hmac
import ipaddress
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from service.config import Config
from service.errors import Forbidden, NoKey
from service.store.api_keys import KeyRing

Headers = dict[bytes, bytes]


class Role(IntEnum):
    """Each role may do everything that the lower ones may."""

    ANYONE = 0
    VIEWER = 1
    GATEWAY = 2
    OPERATOR = 3


class Grant(NamedTuple):
    """A caller's role, and the network that it applies to. None means every network."""

    role: Role
    network: str | None = None

    def require(self, needed: Role) -> None:
        """Refuse the request unless the caller has at least this role."""
        if self.role < needed:
            raise Forbidden(_FORBIDDEN[needed])

    def require_network(self, name: str | None) -> None:
        """Refuse the request if it names a network that the caller's key is not for."""
        if self.network is not None and name is not None and name != self.network:
            raise Forbidden(
                f"this key is only for network {self.network!r}; name that one in the request"
            )


_ANYONE = Grant(Role.ANYONE)
_OPERATOR = Grant(Role.OPERATOR)
_ROLES = {"viewer": Role.VIEWER, "gateway": Role.GATEWAY}
_FORBIDDEN = {
    Role.GATEWAY: "a viewer key can only read; use a gateway key, or preview=true for a schedule",
    Role.OPERATOR: "a network's key cannot do this; use the operator's key, RAPTOR_API_KEY",
}
_PROXY_HEADERS = frozenset(
    b"forwarded via x-forwarded-for x-forwarded-host x-forwarded-proto x-forwarded-port "
    b"x-forwarded-prefix x-forwarded-server x-real-ip x-client-ip true-client-ip "
    b"cf-connecting-ip x-envoy-external-address".split()
)


def is_loopback(host: str) -> bool:
    """Whether a host name or address can only mean this machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Access:
    """Identifies callers.

    If the service has an API key, a caller must send it or a key for one network. Otherwise
    only callers on this machine are served, and they may do everything.
    """

    def __init__(self, config: Config, keys: KeyRing) -> None:
        self.checks_keys = config.api_key is not None
        # A key read from a file often ends in a newline, which no header can carry.
        self._key = config.api_key.get_secret_value().strip().encode() if config.api_key else b""
        self._keys = keys

    async def admit(self, needed: Role, headers: Headers, http_version: str) -> Grant:
        """Find what the caller may do, and refuse the request if that is less than `needed`."""
        if needed is Role.ANYONE:
            return _ANYONE
        if not self.checks_keys:
            _check_local(headers, http_version)
            return _OPERATOR
        for key in _keys_in(headers.get(b"authorization", b"")):
            if key and hmac.compare_digest(key, self._key):
                return _OPERATOR
            if record := await self._keys.find(key):
                grant = Grant(_ROLES[record.role], record.network)
                grant.require(needed)
                return grant
        raise NoKey("this key is not known, or was revoked; ask the operator for another")


def use_password_as_key(headers: Headers, query: bytes) -> None:
    """Use the query parameter `p`, InfluxDB 1's password, if there is no Authorization header."""
    if b"p=" in query and (password := dict(parse_qsl(query.decode(errors="replace"))).get("p")):
        headers.setdefault(b"authorization", b"Bearer " + password.encode())


def _keys_in(authorization: bytes) -> tuple[bytes, ...]:
    """The parts of the header that may be the key. InfluxDB's clients may send USER:KEY."""
    scheme, _, given = authorization.partition(b" ")
    match scheme.lower():
        case b"bearer":
            return (given.strip(),)
        case b"token":
            return given.strip(), given.partition(b":")[2]
        case b"basic":
            try:
                user, _, password = base64.b64decode(given).partition(b":")
            except ValueError:
                return ()
            return (password or user,)
    raise NoKey("this service needs a key; send Authorization: Bearer KEY")


def _check_local(headers: Headers, http_version: str) -> None:
    """Refuse a request that a browser or a proxy on this machine made for someone elsewhere."""
    if not _is_local(headers.get(b"host"), headers.get(b"origin")):
        raise Forbidden(
            "the request's Host or Origin is not local; set RAPTOR_API_KEY to serve other hosts"
        )
    # An <img> tag on another site sends no Origin, but its GET /schedule would still be recorded.
    if headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site"):
        raise Forbidden("another site made this request; open the address yourself")
    # By default nginx adds no proxy header, but it does use HTTP/1.0 with Connection: close.
    like_nginx = http_version == "1.0" and headers.get(b"connection") == b"close"
    if like_nginx or not _PROXY_HEADERS.isdisjoint(headers):
        raise Forbidden(
            "this service has no API key, so it refuses requests that come through a proxy; "
            "set RAPTOR_API_KEY where the service runs"
        )


@lru_cache(maxsize=64)
def _is_local(host: bytes | None, origin: bytes | None) -> bool:
    try:
        served = urlsplit("//" + (host or b"localhost").decode())
        page = served if origin is None else urlsplit(origin.decode())
        hosts = served.hostname or "", page.hostname or ""
        return all(map(is_loopback, hosts)) and page.port == served.port
    except ValueError:
        return False
