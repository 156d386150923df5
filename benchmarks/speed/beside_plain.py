"""What bands, warnings, maps and shifts cost, beside a plain wake-up or a plain estimate."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.harness import Options, benchmark
from benchmarks.speed.clocks import cpu_seconds
from scheduler import Network

START, STEP = 1_700_000_000, 600
SIZES = 12, 200, 2_000
HISTORY_STEPS = 100


class Valley:
    """Made-up temperatures: a daily cycle, weather that all share, and some of each one's own."""

    def __init__(self, size: int) -> None:
        draw, steps = np.random.default_rng(0), 2 * HISTORY_STEPS
        self.names = [f"n{number}" for number in range(size)]
        self.positions = draw.uniform(0, 1, (size, 2))
        shared = 3 * np.sin(np.arange(steps) / 23) + draw.normal(0, 0.1, steps).cumsum()
        own = draw.normal(0, 0.05, (steps, size)).cumsum(axis=0)
        self.values = 4 + shared[:, None] + self.positions[:, 0] + own

    def network(self, watches: bool = False, **settings: object) -> Network:
        """A network that has read every location at each step of its history, and has learned."""
        locations = [
            {"location": name, "lat": 48 + lat, "lon": lon, "watches": watches}
            for name, (lat, lon) in zip(self.names, self.positions.tolist(), strict=True)
        ]
        network = Network(locations, k=math.ceil(len(locations) / 9), step_seconds=STEP, **settings)
        for step in range(HISTORY_STEPS):
            times = [START + STEP * step] * len(locations)
            network.observe_many(self.names, self.values[step], times)
        network.estimates(START + STEP * HISTORY_STEPS)
        return network

    def report(self, network: Network, number: int) -> tuple[str, float]:
        """Makes the numbered report after the history. Returns its location and time."""
        column, step = number % len(self.names), HISTORY_STEPS + number // network.settings.k
        network.observe(self.names[column], self.values[step, column], START + STEP * step)
        return self.names[column], START + STEP * step


@benchmark
def bands_speed(options: Options):
    yield "policy", "N", "a plain wake-up, ms", "with bands, × that"
    for size in SIZES[: 1 if options.quick else None]:
        valley = Valley(size)
        for policy in "evar-raptor", "evar-field":
            networks = [valley.network(it, policy=policy, below=0) for it in (False, True)]
            for network in networks:
                for name in valley.names:
                    network.wake(name, START + STEP * (HISTORY_STEPS - 1))
            times = [
                [cpu_seconds(partial(it.wake, *valley.report(it, number))) for it in networks]
                for number in range(5 if options.quick else 60)
            ]
            plain, with_bands = np.median(times, axis=0)
            yield f"`{policy}`", f"{size:,}", f"{1000 * plain:.2f}", f"{with_bands / plain:.2f}"


@benchmark
def questions_speed(options: Options):
    sizes = SIZES[: 1 if options.quick else None]
    yield "question", *(f"N = {size:,}" for size in sizes)
    columns = [_questions(Valley(size), 2 if options.quick else 9) for size in sizes]
    for label in columns[0]:
        yield label, *(column[label] for column in columns)


def _questions(valley: Valley, repeats: int) -> dict[str, str]:
    """The median cost of each question when it follows a new reading, as it does in service."""
    plain = valley.network(below=0)
    warning = valley.network(below=0, warn_within_seconds=6 * STEP)
    near = float(np.quantile(valley.values[HISTORY_STEPS], 0.2))
    close_call = valley.network(below=near, warn_within_seconds=6 * STEP)
    reports = dict.fromkeys([plain, warning, close_call], 0)

    def cost(network: Network, question: Callable[[float], object]) -> float:
        _, at = valley.report(network, reports[network])
        reports[network] += 1
        return cpu_seconds(partial(question, at))

    first_search = cpu_seconds(plain.shifts)
    questions = {
        "a plain estimate, ms": (plain, plain.estimates),
        "`within` 6 steps, × that": (plain, partial(plain.estimates, within=6 * STEP)),
        "`within` 36 steps": (plain, partial(plain.estimates, within=36 * STEP)),
        "`within` 144 steps": (plain, partial(plain.estimates, within=144 * STEP)),
        "a `warning` for 6 steps": (warning, warning.estimates),
        "that, in a close call": (close_call, lambda at: close_call.estimates(at + 1, live=True)),
        "a map of 1,024 cells": (plain, plain.map),
        "shifts, when already found": (plain, lambda _: plain.shifts()),
    }
    times = [[cost(*each) for each in questions.values()] for _ in range(repeats)]
    estimate, *others = [*np.median(times, axis=0), first_search]
    cells = f"{1000 * estimate:.1f}", *(f"{other / estimate:.1f}" for other in others)
    return dict(zip([*questions, "a search for shifts"], cells, strict=True))
