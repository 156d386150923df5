"""Decides the warnings. One begins at `warn_chance`, and ends when the chance is under half of it.

Between those two levels, the answer depends on which of them the chance passed last. That is not
stored, but found by looking ahead from earlier moments, called checkpoints, each with only the
readings up to then. Every worker therefore gives the same answer, even after a restart.
"""

import math
from collections.abc import Hashable, Iterator
from itertools import chain, islice, takewhile
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scheduler.columns import Array, Mask
from scheduler.estimating.lookout import SLACK, Lookout
from scheduler.estimating.results import Figures
from scheduler.record import Record, digest

MOST_HELD, MOST_HELD_CELLS, ALWAYS_HELD = 240, 100_000, 24
"""A warning lasts at most 240 steps after the chance was last at `warn_chance`, which bounds the
search. In a large network the limit is 100,000 over the number of locations, but at least 24."""
FIRST_CHECKPOINTS = 3
"""The checkpoints in a step are its first three times of reading, and its last."""
ENOUGH_CHANGES, ENOUGH_READINGS = 16, 6
"""A forecast means little until locations have been read again 16 times in all, or 6 times each."""


class WarningRule(NamedTuple):
    """A quantity's `warn_within_seconds` and `warn_chance`."""

    within: float
    chance: float


def warnings_of(
    lookout: Lookout, figures: Figures, at: float, level: float, unsound: Mask | bool
) -> NDArray[np.object_]:
    """True, False or None for each location. `figures` are the lookout's at `at`.

    `level` is `warn_chance`. A location marked `unsound` gets None in place of False.
    """
    lookout.model.keep_training()
    chance = _chance(lookout, figures, level)
    raised, record = _raised(chance, level, at), lookout.model.evidence.record
    checkpoints = _checkpoints(record, at, lookout.span.step)
    newest = [*islice(checkpoints, 1)]
    if not (is_checkpoint := newest == [at] and at >= record.until):
        checkpoints = _either_side(chain(newest, checkpoints))
    if (between := np.isnan(raised)).any() and (latest := next(checkpoints, None)) is not None:
        raised[between] = _last_raised(lookout, level, latest, checkpoints, between)[between]
    if is_checkpoint:
        too_old = at - _longest_hold(lookout)
        raised[~(raised > too_old)] = -np.inf
        lookout.model.warnings.put(_key(lookout, level, at), (too_old, raised))
    warned = raised > -np.inf
    return np.where((unsound | np.isnan(chance)) & ~warned, np.array(None), warned)


def _chance(lookout: Lookout, figures: Figures, level: float) -> Array:
    """The chance that decides the warning, on the likelier side; NaN if too little is known."""
    sides = [name for name in ("chance_above", "chance_below") if name in figures]
    if not _is_young(lookout):
        return np.asarray(np.fmax.reduce([figures[f"{side}_within"] for side in sides]))
    # Even the first reading can show that a threshold has been crossed.
    beyond = np.zeros(len(lookout.rows), np.bool_)
    for sign, threshold in (1, lookout.above), (-1, lookout.below):
        if threshold is not None:
            beyond |= sign * figures["estimate"] > sign * threshold
    now = np.fmax.reduce([figures[side] for side in sides])
    return np.where(beyond & (now >= level), now, np.nan)


def _is_young(lookout: Lookout) -> bool:
    evidence = lookout.model.evidence
    if len(evidence.record) >= len(evidence.ids) + ENOUGH_CHANGES:
        return False
    read = int(np.count_nonzero(np.diff(evidence.newest().tracks.edges)))
    return len(evidence.record) < min(read + ENOUGH_CHANGES, ENOUGH_READINGS * read)


def _raised(chance: Array, level: float, time: float) -> Array:
    """`time` where the chance raises a warning, -inf where it ends one, and NaN between."""
    return np.where(chance >= level, time, np.where(chance >= level / 2, np.nan, -np.inf))


def _last_raised(
    lookout: Lookout, level: float, latest: float, earlier: Iterator[float], wanted: Mask
) -> Array:
    """When each warning that stands at the checkpoint `latest` was last raised; -inf if none does.

    It searches back through the `earlier` checkpoints for the `wanted` locations. The others are
    left NaN. What it finds is cached for the checkpoints on its way, so the next search is short.
    """
    cache, too_old = lookout.model.warnings, latest - _longest_hold(lookout)
    unknown = np.full(len(wanted), np.nan)
    raised, passed = unknown.copy(), []
    for time in takewhile(lambda it: it > too_old, chain([latest], earlier)):
        key, pending = _key(lookout, level, time), wanted & np.isnan(raised)
        its_too_old, known = cache.get(key) or (too_old, unknown)
        # A search that began at a later checkpoint may not have gone back far enough for this one.
        known = known if its_too_old <= too_old else unknown
        passed.append((key, pending, known))
        raised[pending] = known[pending]
        if (asked := pending & np.isnan(known)).any():
            then = lookout.only(asked).as_of(time)
            raised[asked] = _raised(_chance(then, then.figures(time), level), level, time)
        if not np.isnan(raised[wanted]).any():
            break
    raised[wanted & ~(raised > too_old)] = -np.inf
    for key, pending, known in reversed(passed):
        cache.put(key, (too_old, np.where(pending, raised, known)))
    return raised


def _longest_hold(lookout: Lookout) -> float:
    steps = min(max(MOST_HELD_CELLS // max(lookout.model.evidence.size, 1), ALWAYS_HELD), MOST_HELD)
    return (steps + 0.5) * lookout.span.step


def _checkpoints(record: Record, at: float, step: float) -> Iterator[float]:
    """The checkpoints up to `at`, latest first. While no reading comes, there is one each step.

    With a step of 60, readings at 0, 10, 20, 30 and 40, and `at` 170, they are 160 and 100, then
    the step's last reading, 40, and then its first three: 20, 10 and 0.
    """
    stop, until = record.position(at, "right"), at
    while stop:
        last = _time_at(record, stop - 1)
        yield from (last + step * it for it in range(math.floor((until - last) / step), 0, -1))
        position = start = min(record.position(last - last % step), stop - 1)
        firsts: list[float] = []
        while len(firsts) < FIRST_CHECKPOINTS and (time := _time_at(record, position)) < last:
            firsts.append(time)
            position = record.position(time, "right")
        yield from (last, *reversed(firsts))
        stop, until = start, _time_at(record, start) - SLACK * step


def _either_side(checkpoints: Iterator[float]) -> Iterator[float]:
    """The moments just after and just before each checkpoint, latest first.

    Someone who asks between readings sees the chances of those. At the very time of a reading the
    location's value is certain, which makes its chance lower than a moment later.
    """
    return (math.nextafter(it, side) for it in checkpoints for side in (math.inf, -math.inf))


def _time_at(record: Record, position: int) -> float:
    return float(record[position : position + 1].time.item())


def _key(lookout: Lookout, level: float, time: float) -> Hashable:
    """Stands for everything on which the warnings at a checkpoint rest."""
    evidence, setup, promises = lookout.model.evidence, lookout.model.setup, lookout.promises
    arrays = [evidence.ids, evidence.virtual, lookout.rows, lookout.above, lookout.below]
    arrays += lookout.unread, *(it for it in setup if isinstance(it, np.ndarray | None))
    if promises:
        failed_at = np.where(promises.failed_at <= time, promises.failed_at, np.nan)
        arrays += failed_at, promises.min_interval
    settings = level, lookout.span, setup.kind, evidence.bounds, evidence.missing_values
    content = digest(b"|".join(b"" if it is None else it.tobytes() for it in arrays))
    records = evidence.record, *setup.sent
    return time, settings, content, *(it.digest_of(0, it.position(time, "right")) for it in records)
