"""Who may do what."""

import base64
import hmac
import ipaddress
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from service.config import Config
from service.errors import Forbidden, NoKey
from service.store.keys import KeyRing

Headers = dict[bytes, bytes]


class Role(IntEnum):
    """Each may do all that the ones before it may."""

    VIEWER = 1
    GATEWAY = 2
    OPERATOR = 3


class Grant(NamedTuple):
    """What a caller may do, and on which network; None means on all."""

    role: Role
    network: str | None = None

    def require(self, needed: Role) -> None:
        """Raises unless the caller has the role."""
        if self.role < needed:
            raise Forbidden(_CURES[needed])

    def require_network(self, name: str | None) -> None:
        """Raises if a network is named that is not the caller's."""
        if self.network is not None and name is not None and name != self.network:
            raise Forbidden(
                f"this key is only for network {self.network!r}; name that one in the request"
            )


_OPERATOR = Grant(Role.OPERATOR)
_ROLES = {"viewer": Role.VIEWER, "gateway": Role.GATEWAY}
_CURES = {
    Role.GATEWAY: "a viewer key only looks; use a gateway key, or preview=true for a schedule",
    Role.OPERATOR: "a network's key cannot do this; use the operator's key, RAPTOR_API_KEY",
}
_PROXY_HEADERS = frozenset(
    b"forwarded via x-forwarded-for x-forwarded-host x-forwarded-proto x-forwarded-port "
    b"x-forwarded-prefix x-forwarded-server x-real-ip x-client-ip true-client-ip "
    b"cf-connecting-ip x-envoy-external-address".split()
)


def is_loopback(host: str) -> bool:
    """Whether a name or address can only mean this machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Access:
    """With an API key, callers must present it or a network's. Without, they must be local."""

    def __init__(self, config: Config, keys: KeyRing) -> None:
        self.open = config.api_key is None
        # A key read from a file often ends in a newline, which no header can carry.
        self._key = config.api_key.get_secret_value().strip().encode() if config.api_key else b""
        self._keys = keys

    async def identify(self, headers: Headers, http_version: str) -> Grant:
        """What the caller may do. Raises if that is nothing."""
        if self.open:
            _check_local(headers, http_version)
            return _OPERATOR
        for key in _keys_in(headers.get(b"authorization", b"")):
            if key and hmac.compare_digest(key, self._key):
                return _OPERATOR
            if record := await self._keys.find(key):
                return Grant(_ROLES[record.role], record.network)
        raise NoKey("this key is not known, or was revoked; ask the operator for another")


def adopt_password(headers: Headers, query: bytes) -> None:
    """InfluxDB 1 clients may send the key as `p` in the query; it then stands for the header."""
    password = dict(parse_qsl(query.decode(errors="replace"))).get("p")
    if password is not None:
        headers.setdefault(b"authorization", b"Bearer " + password.encode())


def _keys_in(authorization: bytes) -> tuple[bytes, ...]:
    """What may be the key. InfluxDB's clients put a user's name before it, which means nothing."""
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
    """A browser or a proxy on this machine would lend its place to anybody."""
    if not _is_local(headers.get(b"host"), headers.get(b"origin")):
        raise Forbidden(
            "the request's Host or Origin is foreign; set RAPTOR_API_KEY to serve other hosts"
        )
    # An image tag sends no Origin, yet could record a hand-out.
    if headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site"):
        raise Forbidden("another site made this request; open the address yourself")
    # A bare proxy_pass of nginx adds no header of its own, and is known only by these two.
    like_nginx = http_version == "1.0" and headers.get(b"connection") == b"close"
    if like_nginx or not _PROXY_HEADERS.isdisjoint(headers):
        raise Forbidden(
            "the request came through a proxy, so anybody may have sent it; set RAPTOR_API_KEY"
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
