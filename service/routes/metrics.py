"""The page that Prometheus scrapes."""

from itertools import chain
from typing import Annotated

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import Field
from starlette.responses import Response

from service import limits, work
from service.errors import Unavailable, no_such_network
from service.http.access import Role
from service.http.api import Call, Routes
from service.metrics import families
from service.redis import StoreUnavailable
from service.schemas import Closed, Name

routes = Routes("Operations")

_TEXT = {"200": {"content": {"text/plain": {"schema": {"type": "string"}}}}}
_HEAVY_NETWORKS = 10


class MetricsQuery(Closed):
    network: Name | None = None
    """Only this network's metrics."""
    page: Annotated[int, Field(ge=1)] = 1
    """A page has 100 networks, in alphabetical order. The first also has the service's metrics."""


@routes.add("GET", "/metrics", Role.VIEWER, extra={"responses": _TEXT})
async def get_metrics(call: Call, query: MetricsQuery) -> Response:
    """Prometheus metrics.

    A network's key gets that network's alone. The operator's first page comes even while Redis
    is away.
    """
    store, survey = call.store, call.worker.survey
    parts = []
    if (only := query.network or call.grant.network) is not None:
        if not await store.registry.has(only):
            raise no_such_network(only)
        if not (found := await survey.of([only])):
            raise Unavailable(f"network {only!r} could not be loaded in time; try again shortly")
    elif query.page > 1:
        found = await survey.of(_page(await store.registry.names(), query.page))
    else:
        try:
            infos = [
                each for each in await store.link.ask_primaries(("INFO",)) if type(each) is bytes
            ]
            names = await store.registry.names()
        except StoreUnavailable:
            found = {}
            parts += [families.of_redis(None)]
        else:
            found = await survey.of(_page(names, 1))
            parts += [families.of_redis(infos), families.of_listing(len(names), len(found))]
        parts += [families.of_workers(call.worker.tally)]
    parts += [families.of_networks(found, store.now())]
    text = await work.run(len(found) > _HEAVY_NETWORKS, families.render, chain(*parts))
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _page(names: list[str], page: int) -> list[str]:
    return names[(page - 1) * limits.METRICS_NETWORKS : page * limits.METRICS_NETWORKS]
