"""The routes that Prometheus scrapes."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Annotated

from fastapi import Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric
from pydantic import Field

from service import limits, work
from service.errors import Unavailable, Unusable, no_such_network
from service.http.parameters import Name
from service.http.reference import content
from service.http.routing import Call, InQuery, Role, Router
from service.http.validation import StrictModel
from service.metrics import workers
from service.metrics.estimates import estimate_samples
from service.metrics.families import Exposition, Sample
from service.metrics.networks import MetricsCache
from service.metrics.redis import redis_samples
from service.redis import StoreUnavailable
from service.store import Store

router = Router("Operations")


class MetricsQuery(StrictModel):
    network: Name | None = None
    """Return only this network's metrics."""
    page: Annotated[int, Field(ge=1)] = 1
    """Which page to return. Each page covers 100 networks, in alphabetical order.

    Page 1 also has the metrics of the service itself and of Redis.
    """
    estimates: bool = False
    """Return one network's estimates, chances, warnings and shifts instead of its other metrics."""


@dataclass(slots=True)
class TargetGroup:
    """One scrape target, in the format of Prometheus's HTTP service discovery.

    A label that starts with `__param_` becomes a query parameter.
    """

    targets: list[str]
    labels: dict[str, str]


@router.get("/metrics", Role.VIEWER, responses={200: content("text/plain")})
async def get_metrics(call: Call, query: InQuery[MetricsQuery]) -> Response:
    """Get metrics in Prometheus's text format.

    An API key for one network gets only that network's metrics. With the operator's key, the first
    page is served even while Redis is unreachable.
    """
    store, cache = call.store, call.state.metrics
    counted: Iterable[Metric] = ()
    if (only := query.network or call.grant.network) is not None:
        if not await store.registry.has(only):
            raise no_such_network(only)
        parts = [await estimate_samples(store, only)] if query.estimates else await cache.of([only])
        if not parts:
            raise Unavailable(f"network {only!r} could not be loaded in time; try again shortly")
    elif query.estimates:
        raise Unusable("estimates are scraped one network at a time; add network=NAME")
    elif query.page > 1:
        parts = await cache.of(_page(await store.registry.names(), query.page))
    else:
        parts, counted = [await _first_page(store, cache)], workers.collect()
    samples = list(chain(*parts))
    text = await work.offload(len(samples), Exposition(samples, counted).text)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/metrics/targets", Role.VIEWER)
async def get_metrics_targets(call: Call) -> list[TargetGroup]:
    """List additional scrape targets, for Prometheus's HTTP service discovery.

    There is a target for each page of `/metrics` after the first, and a target for each network's
    estimates.
    """
    own = call.grant.network
    names = [own] if own is not None else await call.store.registry.names()
    pages = range(2, math.ceil(len(names) / limits.METRICS_NETWORKS) + 1)
    labels = [{"page": str(page), "__param_page": str(page)} for page in pages]
    labels += [{"network": it, "__param_network": it, "__param_estimates": "true"} for it in names]
    return [TargetGroup([call.url.netloc], each) for each in labels]


async def _first_page(store: Store, cache: MetricsCache) -> list[Sample]:
    """The metrics of Redis, and those of the networks on page 1."""
    risks = [("redis_risk", (risk,), 1) for risk in store.link.risks]
    try:
        redis, names = await redis_samples(store.link), await store.registry.names()
    except StoreUnavailable:
        return [("redis_up", (), 0), *risks]
    networks = await cache.of(_page(names, 1))
    return [
        ("redis_up", (), 1),
        *risks,
        *redis,
        ("networks", (), len(names)),
        ("networks_unreported", (), len(names) - len(networks)),
        *chain(*networks),
    ]


def _page(names: list[str], page: int) -> list[str]:
    return names[(page - 1) * limits.METRICS_NETWORKS : page * limits.METRICS_NETWORKS]
