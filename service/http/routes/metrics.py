"""The page that Prometheus scrapes."""

import math
from dataclasses import dataclass
from itertools import chain
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import Field

from service import limits, work
from service.errors import Unavailable, Unusable, no_such_network
from service.http.dependencies import VIEWER, StoreDep
from service.http.reference import content
from service.http.schemas import Closed, Name
from service.metrics import estimates, families
from service.redis import StoreUnavailable

router = APIRouter(tags=["Operations"])


class MetricsQuery(Closed):
    network: Name | None = None
    """Only this network's metrics."""
    page: Annotated[int, Field(ge=1)] = 1
    """A page has 100 networks, in alphabetical order. The first also has the service's metrics."""
    estimates: bool = False
    """One network's estimates and chances, in place of its other metrics."""


@dataclass(slots=True)
class TargetGroup:
    """One scrape. A label that starts with `__param_` becomes a query parameter."""

    targets: list[str]
    labels: dict[str, str]


@router.get("/metrics", dependencies=[VIEWER], responses={200: content("text/plain")})
async def get_metrics(
    request: Request, store: StoreDep, query: Annotated[MetricsQuery, Query()]
) -> Response:
    """Prometheus metrics.

    A network's key gets that network's alone. The operator's first page comes even while Redis
    is away.
    """
    cache = request.state.metrics
    parts = []
    if (only := query.network or request.auth.network) is not None:
        if not await store.registry.has(only):
            raise no_such_network(only)
        if query.estimates:
            found = {}
            parts += [families.of_estimates(only, await estimates.measure(store, only))]
        elif not (found := await cache.of([only])):
            raise Unavailable(f"network {only!r} could not be loaded in time; try again shortly")
    elif query.estimates:
        raise Unusable("estimates are scraped one network at a time; add network=NAME")
    elif query.page > 1:
        found = await cache.of(_page(await store.registry.names(), query.page))
    else:
        try:
            infos = [
                each for each in await store.link.ask_primaries(("INFO",)) if type(each) is bytes
            ]
            names = await store.registry.names()
        except StoreUnavailable:
            found = {}
            parts += [families.of_redis(None, store.link.risks)]
        else:
            found = await cache.of(_page(names, 1))
            parts += [families.of_redis(infos, store.link.risks)]
            parts += [families.of_listing(len(names), len(found))]
        parts += [families.of_workers(request.state.counters)]
    parts += [families.of_networks(found, store.now())]
    series = len(found) * limits.METRICS_LOCATIONS + query.estimates * limits.METRICS_ESTIMATES
    text = await work.offload(series, families.render, chain(*parts))
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/metrics/targets", dependencies=[VIEWER])
async def get_metrics_targets(request: Request, store: StoreDep) -> list[TargetGroup]:
    """The other scrapes that cover every network, for Prometheus's HTTP service discovery.

    They are each network's estimates, and the pages after the first.
    """
    own = request.auth.network
    names = [own] if own is not None else await store.registry.names()
    pages = range(2, math.ceil(len(names) / limits.METRICS_NETWORKS) + 1)
    labels = [{"page": str(page), "__param_page": str(page)} for page in pages]
    labels += [{"network": it, "__param_network": it, "__param_estimates": "true"} for it in names]
    return [TargetGroup([request.url.netloc], each) for each in labels]


def _page(names: list[str], page: int) -> list[str]:
    return names[(page - 1) * limits.METRICS_NETWORKS : page * limits.METRICS_NETWORKS]
