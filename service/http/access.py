"""Who may do what."""

import hmac
import ipaddress
from enum import IntEnum
from functools import lru_cache
from urllib.parse import urlsplit

from service.config import Config
from service.errors import Forbidden, NoKey

Headers = dict[bytes, bytes]


class Role(IntEnum):
    """Each may do all that the ones before it may."""

    ANYONE = 0
    VIEWER = 1
    GATEWAY = 2
    ADMIN = 3


def is_loopback(host: str) -> bool:
    """Whether a name or address can only mean this machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Access:
    """With an API key, callers must present it. Without, they must be on this machine."""

    def __init__(self, config: Config) -> None:
        self._key = config.api_key.get_secret_value().encode() if config.api_key else None

    def check_origin(self, headers: Headers) -> None:
        """Without a key, stops web pages from reaching the service through a local browser."""
        if self._key is None and not _is_local(headers.get(b"host"), headers.get(b"origin")):
            raise Forbidden(
                "the request's Host or Origin is foreign; set RAPTOR_API_KEY to serve other hosts"
            )

    async def check(self, headers: Headers, needed: Role, network: str | None) -> None:
        """Raises unless the caller has the role."""
        if needed is Role.ANYONE:
            return
        if self._key is None:
            # An image tag sends no Origin, yet could record a hand-out.
            if headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site"):
                raise Forbidden("another site made this request; open the address yourself")
            return
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() not in (b"bearer", b"token"):
            raise NoKey("this service needs a key; send Authorization: Bearer KEY")
        if not hmac.compare_digest(key.strip(), self._key):
            raise NoKey("this key is not known; check it, or ask the operator for another")


@lru_cache(maxsize=64)
def _is_local(host: bytes | None, origin: bytes | None) -> bool:
    try:
        served = urlsplit("//" + (host or b"localhost").decode())
        page = served if origin is None else urlsplit(origin.decode())
        hosts = served.hostname or "", page.hostname or ""
        return all(map(is_loopback, hosts)) and page.port == served.port
    except ValueError:
        return False
