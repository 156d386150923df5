"""The routes that gateways use most, beside an empty endpoint and a textbook design."""

from collections.abc import Callable
from functools import partial

import httpx
import numpy as np

from benchmarks.harness import Options, benchmark
from benchmarks.speed import wrk
from benchmarks.speed.servers import App, start_servers
from benchmarks.speed.traffic import K, posts, previews, warm_up

CONNECTIONS = 32
SIZE = 54


def _in_turn(bursts: list[Callable[[], wrk.Result]], figure: str, options: Options) -> list[float]:
    """The median of one figure for each burst. They take turns, so a busy spell slows all alike."""
    turns = range(1 if options.quick else 3)
    figures = [[getattr(burst(), figure) for burst in bursts] for _ in turns]
    return np.median(figures, axis=0).tolist()


@benchmark
def hot_routes(options: Options):
    yield "request", "a second", "× empty endpoint", "× textbook design"
    connections = 2 if options.quick else CONNECTIONS
    with (
        start_servers(options) as servers,
        App("empty_app", servers) as empty,
        App("textbook_app", servers) as textbook,
        httpx.Client(base_url=textbook.url, trust_env=False, timeout=600) as textbook_client,
    ):
        own_networks = [f"own{number}" for number in range(connections)]
        sizes = dict.fromkeys(["one", "batch", "preview", *own_networks], SIZE) | {"shared0": 1000}
        for name, size in sizes.items():
            servers.network(name, size)
            warm_up(textbook_client, name, size, steps=2)

        def row(label: str, ours: Callable[[], wrk.Result], load: Callable, *arguments: object):
            """`ours` loads the service, and `load(url, *arguments)` loads each other app alike."""
            others = [partial(load, app.url, *arguments) for app in (empty, textbook)]
            rate, *other_rates = _in_turn([ours, *others], "rate", options)
            return label, f"{rate:,.0f}", *(f"{rate / other:.2f}" for other in other_rates)

        for label, network, batch_size in (
            ("one reading", "one", 1),
            ("1,000 readings", "batch", 1000),
        ):
            requests = posts(network, SIZE, batch_size)
            ours = partial(servers.write, network, requests, batch_size, connections)
            yield row(label, ours, wrk.send, requests, servers.seconds, connections)
        ours = partial(servers.send, previews("preview"), connections)
        yield row("a preview", ours, wrk.send, previews("preview"), servers.seconds, connections)
        for label, prefix, networks in (
            ("rounds, each gateway on its own network", "own", connections),
            ("rounds, all on one network of 1,000", "shared", 1),
        ):
            ours = partial(servers.rounds, prefix, networks, connections)
            yield row(label, ours, wrk.rounds, prefix, networks, connections, K, servers.seconds)


@benchmark
def latency(options: Options):
    yield "request", "p99, ms", "× empty endpoint"
    with start_servers(options) as servers, App("empty_app", servers) as empty:
        network = servers.network("small", SIZE)
        kinds = {"one reading": posts(network, SIZE, 1), "a preview": previews(network)}
        for label, requests in kinds.items():
            urls = servers.service.url, empty.url
            bursts = [_at_half_rate(url, requests, servers.seconds) for url in urls]
            ours, theirs = _in_turn(bursts, "p99", options)
            yield label, f"{1000 * ours:.1f}", f"{ours / theirs:.2f}"


def _at_half_rate(url: str, requests: list[wrk.Request], seconds: int) -> Callable[[], wrk.Result]:
    """A burst whose pauses hold the server at half of its top rate."""

    def period_ms(pause_ms: float) -> float:
        return 1000 * CONNECTIONS / wrk.send(url, requests, 1, CONNECTIONS, pause_ms).rate

    wanted = 2 * period_ms(0)
    # A connection's period is its pause plus the time that a reply takes.
    reply_ms = period_ms(wanted) - wanted
    return partial(wrk.send, url, requests, seconds, CONNECTIONS, max(wanted - reply_ms, 0.5))
