"""Parses Redis URLs. Errors never quote the URL, since any part of it may be a secret."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote

from redis.asyncio.connection import AbstractConnection, Connection, parse_url

Endpoint = tuple[str, int]

_DEFAULT_PORTS = {"": 6379, "sentinel": 26379, "cluster": 6379}
_SCHEMES = ["redis", "rediss", "unix"] + [
    f"{transport}+{topology}"
    for topology in ("sentinel", "cluster")
    for transport in ("redis", "rediss")
]
_LOGIN = {"username", "password"}
_TLS_FILES = {"ssl_ca_certs", "ssl_certfile", "ssl_keyfile"}
_TLS = _TLS_FILES | {"ssl_password", "ssl_cert_reqs", "ssl_check_hostname"}
_SENTINEL_LOGIN = {"sentinel_username", "sentinel_password"}
_MALFORMED = (
    "the Redis URL is malformed; write it like redis://:PASSWORD@HOST:6379/0, "
    "and percent-encode any of / ? # @ , % in the password"
)


@dataclass(frozen=True)
class Address:
    """Where Redis is, and how to log in to it."""

    topology: str
    seeds: list[Endpoint]
    primary_name: str
    options: dict[str, Any] = field(repr=False)

    def connection(self, endpoint: Endpoint, *, sentinel: bool = False) -> AbstractConnection:
        """An unopened connection, without retries or timeouts, which are left to the caller."""
        options = dict(self.options)
        sentinel_login = {name: options.pop(f"sentinel_{name}", None) for name in _LOGIN}
        if sentinel:
            options.update(sentinel_login, db=0)
        if "path" not in options:
            options.update(host=endpoint[0], port=endpoint[1])
        make: type[AbstractConnection] = options.pop("connection_class", Connection)
        return make(
            **options,
            protocol=2,
            driver_info=None,
            socket_timeout=None,
            socket_connect_timeout=None,
        )


def parse(url: str) -> Address:
    """Read `SCHEME://[USER:PASSWORD@]HOST[:PORT][,HOST[:PORT]...][/PRIMARY][/DB][?OPTIONS]`."""
    scheme, _, rest = url.partition("://")
    if scheme.lower() not in _SCHEMES:
        raise ValueError(f"the Redis URL must start with one of {'://, '.join(_SCHEMES)}://")
    transport, _, topology = scheme.lower().partition("+")
    location, _, query = rest.partition("?")
    authority, _, path = location.partition("/")
    login, _, hosts = authority.rpartition("@")
    primary_name = ""
    if topology == "sentinel":
        primary_name, _, path = path.partition("/")
        if not primary_name:
            raise ValueError(
                "a Sentinel URL must name its primary: redis+sentinel://HOST,HOST/NAME"
            )
    path_fits = path if transport == "unix" else all(hosts.split(",")) and (path or "0").isdecimal()
    if "#" in rest or not path_fits:
        raise ValueError(_MALFORMED)
    if "," in hosts and not topology:
        raise ValueError("a Redis URL with several hosts needs redis+sentinel or redis+cluster")
    try:
        each: list[dict[str, Any]] = [
            dict(parse_url(f"{transport}://{login}@{host}/{path}?{query}"))
            for host in hosts.split(",")
        ]
    except ValueError:
        raise ValueError(_MALFORMED) from None
    seeds = [(one.pop("host", ""), one.pop("port", _DEFAULT_PORTS[topology])) for one in each]
    _check_options(each[0], query, transport, topology)
    return Address(topology, seeds, unquote(primary_name), each[0])


def _check_options(options: dict[str, Any], query: str, transport: str, topology: str) -> None:
    known = _LOGIN | {"db"}
    known |= _TLS if transport == "rediss" else set()
    known |= _SENTINEL_LOGIN if topology == "sentinel" else set()
    if parse_qs(query).keys() - known:
        raise ValueError(
            f"the Redis URL has an unknown option; its scheme allows {', '.join(sorted(known))}"
        )
    if topology == "cluster" and options.get("db"):
        raise ValueError("Redis Cluster has only database 0; leave the number out of the URL")
    if options.get("ssl_cert_reqs", "none") not in ("none", "optional", "required"):
        raise ValueError("ssl_cert_reqs in the Redis URL must be required, optional or none")
    for name in _TLS_FILES & options.keys():
        if not Path(options[name]).is_file():
            raise ValueError(f"{name} in the Redis URL names no file; correct its path")
