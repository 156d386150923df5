"""The hot routes against the floor and the textbook design."""

import statistics
from collections.abc import Callable
from functools import partial

import httpx

from benchmarks.serving import load
from benchmarks.serving.bench import Bench, K, gets, posts, table, warm_up

CONNECTIONS = 32
SIZE = 54
LARGE = 10_000

Measure = Callable[[], load.Result]


def run(bench: Bench, repeats: int) -> None:
    with bench.yardstick("floor") as floor, bench.yardstick("textbook") as textbook:
        sizes = {"one": SIZE, "batch": SIZE, "preview": SIZE, "shared0": 1000, "small0": SIZE}
        sizes |= {"large0": LARGE} | {f"own{number}": SIZE for number in range(CONNECTIONS)}
        with httpx.Client(base_url=textbook.url, trust_env=False, timeout=600) as client:
            for name, size in sizes.items():
                bench.network(name, size)
                warm_up(client, name, size, steps=2)
        _throughput(bench, floor.url, textbook.url, repeats)
        _flatness(bench, repeats)
        _latency(bench, floor.url, repeats)


def _in_turn(measures: list[Measure], repeats: int) -> list[list[load.Result]]:
    """Takes turns, so that a change in the machine's load falls on all alike."""
    return [
        list(each) for each in zip(*([m() for m in measures] for _ in range(repeats)), strict=True)
    ]


def _rates(measures: list[Measure], repeats: int) -> list[float]:
    return [statistics.median(r.rate for r in each) for each in _in_turn(measures, repeats)]


def _ratio(rate: float, other: float) -> str:
    return f"{rate / other:.2f}" if other else "it finished none"


def _preview(network: str) -> list[load.Request]:
    return gets(f"/schedule?network={network}&k={K}&preview=true")


def _throughput(bench: Bench, floor: str, textbook: str, repeats: int) -> None:
    def requests(sent: list[load.Request], own: Measure | None = None) -> list[Measure]:
        urls = (bench.service.url, floor, textbook)
        plain = [partial(load.send, url, sent, bench.seconds, CONNECTIONS) for url in urls]
        return [own or plain[0], *plain[1:]]

    def writes(network: str, each: int) -> list[Measure]:
        sent = posts(network, SIZE, each)
        return requests(sent, partial(bench.send_counted, network, sent, each, CONNECTIONS))

    def rounds(prefix: str, networks: int) -> list[Measure]:
        others = [
            partial(load.rounds, url, prefix, networks, CONNECTIONS, K, bench.seconds)
            for url in (floor, textbook)
        ]
        return [partial(bench.rounds_counted, prefix, networks, CONNECTIONS), *others]

    rows = []
    for label, measures in {
        "`POST /observations`, one reading": writes("one", 1),
        "batches of 1,000": writes("batch", 1000),
        "`GET /schedule?preview=true`, k = 6": requests(_preview("preview")),
        "rounds, 32 gateways on 32 networks": rounds("own", CONNECTIONS),
        "rounds, 32 gateways on one network of 1,000": rounds("shared", 1),
    }.items():
        own, empty, peer = _rates(measures, repeats)
        rows.append([label, f"{own:,.0f}", _ratio(own, empty), _ratio(own, peer)])
    table("Throughput", ["N = 54 unless said", "requests/s", "× floor", "× textbook"], rows)


def _flatness(bench: Bench, repeats: int) -> None:
    def previews(connections: int) -> Callable[[str], load.Result]:
        url = bench.service.url
        return lambda prefix: load.send(url, _preview(f"{prefix}0"), bench.seconds, connections)

    rows = []
    for label, measure in {
        "previews, 32 connections": previews(CONNECTIONS),
        "previews, one connection": previews(1),
        "rounds, 8 gateways": lambda prefix: bench.rounds_counted(prefix, 1, 8),
        "rounds, one gateway": lambda prefix: bench.rounds_counted(prefix, 1, 1),
    }.items():
        large, small = _rates([partial(measure, "large"), partial(measure, "small")], repeats)
        rows.append([label, f"{large:,.0f}", _ratio(large, small)])
    table("Growth with N", ["N = 10,000", "requests/s", "× the rate at N = 54"], rows)


def _latency(bench: Bench, floor: str, repeats: int) -> None:
    def at_half_rate(url: str, sent: list[load.Request]) -> load.Result:
        top = load.send(url, sent, bench.seconds, CONNECTIONS).rate
        pause = 2000 * CONNECTIONS / top
        # A reply's own time is part of each connection's period, so the pause is corrected once.
        first = load.send(url, sent, 1, CONNECTIONS, pause).rate
        pause -= 1000 * CONNECTIONS / first - pause
        return load.send(url, sent, bench.seconds, CONNECTIONS, max(pause, 0.5))

    rows = []
    for label, sent in {
        "one reading": posts("one", SIZE, 1),
        "preview": _preview("preview"),
    }.items():
        measures = [partial(at_half_rate, url, sent) for url in (bench.service.url, floor)]
        own, empty = (
            statistics.median(r.p99 for r in each) for each in _in_turn(measures, repeats)
        )
        rows.append([label, f"{1000 * own:.1f}", _ratio(own, empty)])
    table("Latency at half of each one's top rate", ["request", "p99, ms", "× the floor's"], rows)
