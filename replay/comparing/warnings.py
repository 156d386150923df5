"""Set warnings beside the margin rule, and find the `warn_chance` that serves best.

The margin rule warns while round robin's last value is within a margin of the threshold.
"""

import bisect
import math
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from replay.comparing.results import Results, Row
from replay.playing.policies import MARGIN_RULE, ROUND_ROBIN
from replay.scoring import WarningScorer, first_scored, last_values
from replay.scoring.bootstrap import NEGLIGIBLE, difference
from replay.tables.table import Array, Mask, latest

CHANCES = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8)
"""The values of `warn_chance` that are tried, besides the one that was set."""
FAULTS = {
    "spells_unwarned": ("miss fewer spells", "miss more spells"),
    "late_steps": ("come earlier", "come later"),
    "false_warnings": ("are less often false", "are more often false"),
}
"""The figures by which warnings are set against the margin rule, with words for less and more."""


class Warnings(NamedTuple):
    """One way of warning, scored by spell. `margin` is NaN except for the margin rule."""

    warned: float
    unwarned: float
    false: float
    lead_steps: float
    error: float
    margin: float

    @classmethod
    def of(cls, results: Results, policy: str, warn_chance: float | None = None) -> Self:
        """The warnings as they were replayed, or as they would be at another `warn_chance`."""
        rows = results.figures(policy, warn_chance=warn_chance)
        figures = "spells_warned spells_unwarned false_warnings lead_steps warning_error margin"
        return cls(*(rows[it].value if it in rows else math.nan for it in figures.split()))

    @property
    def spells(self) -> float:
        return self.warned + self.unwarned


def warning_rows(results: Results, policy: str) -> Iterator[Row]:
    """The policy's warnings at each `warn_chance`, and the margin rule with as many false ones."""
    truth, thresholds, run = results.table.values, results.thresholds, results.run(policy)
    assert thresholds
    assert results.scenario.warn_within
    assert run.chance_within is not None
    scored = slice(first_scored(len(truth)), None)
    scorer = WarningScorer(truth[scored], thresholds, results.scenario.warn_within)
    last = last_values(truth, results.run(ROUND_ROBIN).polled)[scored]
    # `room` is how far each last value is from its nearer threshold.
    room = np.fmin(thresholds.above - last, last - thresholds.below)
    margins = np.unique([0.0, *np.nanquantile(room, np.linspace(0, 1, 1025))]).clip(0)

    def row(name: str, figure: str, value: float, chance: float) -> Row:
        return Row(results.table.quantity, name, results.k, None, figure, value, warn_chance=chance)

    for chance in sorted({*CHANCES, results.warn_chance}):
        replayed = chance == results.warn_chance
        if replayed:
            ours = results.score(policy).tallies
        else:
            ours = scorer.tallies(held(run.chance_within[scored], chance))
        margin = _matching_margin(scorer, room, margins, ours["false_warnings"].value)
        theirs = scorer.tallies(room <= margin)
        yield from (row(policy, it, ours[it].value, chance) for it in theirs)
        rival = [row(MARGIN_RULE, it, tally.value, chance) for it, tally in theirs.items()]
        rival.append(row(MARGIN_RULE, "margin", margin, chance))
        yield from rival
        # The replayed chance's rows also serve as the main ones, whose `warn_chance` is None.
        if replayed:
            versus = {
                it: difference(theirs[it], ours[it], results.block_steps).outcome for it in FAULTS
            }
            for each in rival:
                yield each._replace(warn_chance=None, versus_best=versus.get(each.figure, ""))


def gains_and_losses(results: Results) -> tuple[list[str], list[str]]:
    """Where the best policy's warnings clearly beat the margin rule, and where they lose."""
    rival = {figure: results.row(MARGIN_RULE, figure).versus_best for figure in FAULTS}
    return (
        [less for figure, (less, _) in FAULTS.items() if rival[figure] == "worse"],
        [more for figure, (_, more) in FAULTS.items() if rival[figure] == "better"],
    )


def advised_chance(results: Results, policy: str) -> float:
    """The `warn_chance` with the best F1 by spell, unless the one that was set is about as good."""
    errors = {it: Warnings.of(results, policy, it).error for it in results.warn_chances}
    best = min(errors, key=errors.__getitem__)
    worthwhile = errors[best] < (1 - NEGLIGIBLE) * errors[results.warn_chance]
    return best if worthwhile else results.warn_chance


def held(chances: Array, warn_chance: float) -> Mask:
    """The warnings: each starts at `warn_chance`, and stays until the chance is under half of it.

    >>> held(np.array([[0.2, 0.3, 0.2, 0.1, 0.2]]).T, 0.3).ravel().tolist()
    [False, True, True, False, False]
    """
    return latest(chances >= warn_chance) > latest(~(chances >= warn_chance / 2))


def _matching_margin(scorer: WarningScorer, room: Array, margins: Array, wanted: float) -> float:
    """The one of the ascending `margins` that comes closest to `wanted` false warnings."""

    def false(margin: float) -> float:
        return float(scorer.false_warnings(room <= margin).sum())

    place = bisect.bisect_right(margins, wanted, key=false)
    # Of two that come equally close, the wider warns of more spells.
    either = margins[max(place - 1, 0) : place + 1].tolist()[::-1]
    return float(min(either, key=lambda margin: abs(false(margin) - wanted)))
