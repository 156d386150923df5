"""Times a replay three ways: its bare requests, over HTTP, and in-process.

python -m benchmarks.replay_speed [DATA] [--quick]
"""

import argparse
import time
from collections.abc import Callable
from functools import partial

import httpx
import numpy as np

from replay.datasets import load
from replay.networks.remote import ReplayClient
from replay.networks.temporary import temporary_service
from replay.playing.loop import Detail
from replay.playing.replays import ReplayKey, Replays
from replay.playing.scenario import choose_k, prepare
from replay.playing.workers import Workers
from replay.tables import Table

POLICY = "evar-raptor"


def replay_once(table: Table, client: ReplayClient | None) -> None:
    """A whole replay, scoring included."""
    replays = Replays(prepare([table]), {}, Workers())
    replays.play_together(
        [ReplayKey(POLICY, choose_k(table, None))], Detail.HINDSIGHT, client, None
    )


def record(table: Table, client: ReplayClient) -> list[httpx.Request]:
    """Every request of a replay, from the network's creation to its removal."""
    requests: list[httpx.Request] = []
    client.http.event_hooks["request"] = [requests.append]
    replay_once(table, client)
    client.http.event_hooks["request"] = []
    return requests


def send_bare(requests: list[httpx.Request], client: ReplayClient) -> None:
    """The floor: requests that are built already, with replies that are never parsed."""
    statuses = [client.http.send(request).status_code for request in requests]
    # The first asks whether the network exists.
    if max(statuses[1:]) >= 300:
        raise RuntimeError("the service refused a bare request, so its time means nothing")


def seconds(work: Callable[[], None]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", default="simulated", help="a file or a named dataset")
    parser.add_argument("--quick", action="store_true", help="fewer steps, for CI")
    arguments = parser.parse_args()
    steps, rounds = (100, 2) if arguments.quick else (1000, 3)
    table = load(arguments.data).head(steps)

    with temporary_service() as client:
        ways = {
            "bare requests": partial(send_bare, record(table, client), client),
            "HTTP replay": partial(replay_once, table, client),
            "in-process": partial(replay_once, table, None),
        }
        # The ways take turns, so that a busy spell slows each alike.
        timings = np.array([[seconds(way) for way in ways.values()] for _ in range(rounds)])

    bare, http, in_process = best = timings.min(axis=0)
    print(f"{table.name}: {len(table.locations)} locations, {len(table.times):,} steps, {POLICY}")
    for name, taken in zip(ways, best, strict=True):
        print(f"{name:<14} {1000 * taken / len(table.times):6.2f} ms a step")
    print("\n| time of a replay over HTTP, as a multiple of | target | measured |\n|---|---|---|")
    print(f"| its bare requests | at most 2 | {http / bare:.1f} |")
    print(f"| the same replay in-process | at least 5 | {http / in_process:.1f} |")


if __name__ == "__main__":
    main()
