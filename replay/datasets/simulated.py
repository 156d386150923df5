"""A small made-up network, so that everything can be tried with no download."""

import numpy as np

from replay.tables.table import Array, Table

ROWS, COLUMNS = 4, 6
STEPS = 1008
STEP_SECONDS = 600.0
START = 1_767_225_600.0  # 2026-01-01T00:00:00Z


def simulate(seed: int = 0) -> Table:
    """Simulate a week of temperatures from a daily cycle, shared weather and local draughts."""
    rng = np.random.default_rng(seed)
    places = np.array([(row, column) for row in range(ROWS) for column in range(COLUMNS)])
    count = len(places)
    times = START + STEP_SECONDS * np.arange(STEPS)

    distance = np.linalg.norm(places[:, None] - places[None], axis=2)
    shared = np.linalg.cholesky(np.exp(-distance / 4))
    weather = 1.5 * _drift(rng, count, memory_steps=200) @ shared.T
    draughts = rng.lognormal(-1.2, 0.8, count) * _drift(rng, count, memory_steps=30)
    daylight = np.sin(2 * np.pi * (times / 86400 - 0.375))
    sun = np.outer(daylight, rng.uniform(0.5, 4.0, count))
    noise = rng.normal(0, 0.05, (STEPS, count))
    values = rng.normal(16, 1.5, count) + sun + weather + draughts + noise

    return Table(
        name="simulated",
        locations=[f"sim-{'ABCD'[row]}{column + 1}" for row, column in places],
        times=times,
        values=values.round(2),
        step_seconds=STEP_SECONDS,
        unit="°C",
        notes=["Simulated data: no sensor measured these values."],
    )


def _drift(rng: np.random.Generator, count: int, memory_steps: float) -> Array:
    """`count` independent AR(1) series of variance 1, as columns."""
    keep = np.exp(-1 / memory_steps)
    series = rng.normal(size=(STEPS, count))
    for step in range(1, STEPS):
        series[step] = keep * series[step - 1] + np.sqrt(1 - keep**2) * series[step]
    return series
