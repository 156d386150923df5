"""The service, as the bridge calls it."""

import ssl
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import quote

import httpx
import msgspec

_CLOCK_TOLERANCE_SECONDS = 30.0


class Failed(Exception):
    """A request that did not succeed. `status` is None if the service did not answer."""

    def __init__(self, cause: str, status: int | None = None) -> None:
        super().__init__(cause)
        self.status = status


class Api:
    """One network of the service. Threads may share it."""

    def __init__(self, url: str, network: str, key: str | None) -> None:
        self.network = network
        self.clock_offset = 0.0
        """What to add to this machine's clock, where that is wrong, to get the service's."""
        self._client = httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(60, connect=5),
            verify=ssl.create_default_context(),
            trust_env=False,
        )

    def report(self, publications: list[Any]) -> dict[str, Any]:
        """The receipt, once the service has them."""
        body = msgspec.json.encode(publications)
        return self._call("POST", "/mqtt", "rejected", {"network": self.network}, body)

    def get(self, path: str, expect: str, **query: Any) -> dict[str, Any]:
        """A reply that holds the key `expect`."""
        given = {name: value for name, value in query.items() if value is not None}
        return self._call("GET", path, expect, given | {"network": self.network})

    def page(self) -> dict[str, Any]:
        """The network's page, which has its settings."""
        # With its dots escaped, a name such as ".." is not taken for part of the path.
        name = quote(self.network, safe="").replace(".", "%2E")
        return self._call("GET", f"/networks/{name}", "settings", {})

    def _call(
        self, method: str, path: str, expect: str, query: dict[str, Any], body: bytes | None = None
    ) -> dict[str, Any]:
        try:
            reply = self._client.request(method, path, params=query, content=body)
        except httpx.RequestError as error:
            raise Failed(f"no reply from the service: {error!r}") from None
        if not reply.is_success:
            raise Failed(f"{path} gave {reply.status_code} {reply.text[:400]}", reply.status_code)
        with suppress(ValueError):  # a proxy may drop or garble the header
            offset = parsedate_to_datetime(reply.headers.get("date", "")).timestamp() - time.time()
            self.clock_offset = offset if abs(offset) > _CLOCK_TOLERANCE_SECONDS else 0.0
        with suppress(msgspec.DecodeError):
            if expect in (answer := msgspec.json.decode(reply.content, type=dict[str, Any])):
                return answer
        raise Failed("the reply is not evar-raptor's; check --url")
