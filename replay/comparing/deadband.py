"""The rival of watching nodes: devices with one fixed deadband, which send as many messages."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from replay.comparing.results import Results, Row
from replay.playing.fixed_rule import FixedRule, sending
from replay.playing.loop import Detail
from replay.playing.policies import DEADBAND
from replay.playing.replays import Replays
from replay.playing.scenario import Scenario
from replay.scoring import Run, first_scored
from replay.scoring.bootstrap import difference
from replay.tables import Table
from replay.tables.table import Array
from replay.tables.table import difference as change

HEARTBEAT_CYCLES = 4
# The search tries `TRIED` widths at once, in this range of multiples of the usual change. Each pass
# narrows the range to one gap between them, and the last gap is half a percent.
MULTIPLES, TRIED, PASSES = (1e-2, 1e4), 15, 3


def deadband_rows(replays: Replays, results: Results, policy: str) -> Iterator[Row]:
    """The figures of a fixed rule that sends as many messages as `policy`.

    Beside watching nodes, the service estimates from the rule's reports. Beside polls, only its
    last values are scored, which needs no replay.
    """
    scenario = results.scenario
    heartbeat = round(HEARTBEAT_CYCLES * results.cycle_steps) * scenario.step_seconds
    widths = matching_widths(scenario, heartbeat, results.value(policy, "polls_per_step"))
    devices = replace(scenario.polled(), fixed_rule=FixedRule(widths[:, None], heartbeat))
    if scenario.on_change:
        devices = devices.declaring(
            {"deadband": width, "heartbeat_seconds": heartbeat} if width < np.inf else {}
            for width in widths.tolist()
        )
        scores = replays.play_apart(devices, results.k, Detail.HINDSIGHT)
    else:
        sent = devices.fixed_reports()
        runs = [Run(sent & ~scenario.losses().reports, None, sent=sent)] * len(widths)
        scores = devices.score(runs)

    for quantity, score, width in zip(results.quantities, scores, widths, strict=True):
        key = quantity.table.quantity, DEADBAND, results.k, None
        yield Row(*key, "width", width if width < np.inf else np.nan)
        yield Row(*key, "heartbeat_seconds", heartbeat)
        ours = quantity.score(policy).tallies["estimate_rmse"]
        for figure, value in score.figures.items():
            row = Row(*key, figure, value)
            if figure in ("rmse", "estimate_rmse"):
                versus = difference(score.tallies[figure], ours, results.block_steps)
                row = row._replace(versus_best=versus.outcome)
            yield row


def matching_widths(scenario: Scenario, heartbeat_seconds: float, per_step: float) -> Array:
    """A deadband for each quantity, with which the scored steps hold about `per_step` messages.

    All are the same multiple of their quantity's usual change. A quantity that watching nodes get
    no band for has an infinite one. Coarse readings may allow no close match.
    """
    usual = np.array([_usual_change(table) for table in scenario.tables])
    usual[[not each for each in scenario.banded]] = np.inf
    start, scored = scenario.first_report, first_scored(len(scenario.times))
    low, high = MULTIPLES
    for _ in range(PASSES):
        multiples = np.geomspace(low, high, TRIED)
        # Users type these into their devices, so the rounded widths are the ones that are tried.
        widths = np.array([[float(f"{it:.3g}") for it in each * usual] for each in multiples])
        steps = sending(scenario.tables, widths[:, :, None], heartbeat_seconds, start)
        rates = np.mean([sends.sum(axis=1) for sends in islice(steps, scored - start, None)], 0)
        too_many = int(np.clip(np.count_nonzero(rates > per_step), 1, TRIED - 1))
        low, high = multiples[too_many - 1 : too_many + 1]
    return np.asarray(widths[np.abs(rates - per_step).argmin()])


def _usual_change(table: Table) -> float:
    """The median size of the changes from one step to the next, or 1 if there are none."""
    sizes = np.abs(change(table.values[1:], table.values[:-1], table.kind))
    return float(np.median(sizes[sizes > 0])) if (sizes > 0).any() else 1.0
