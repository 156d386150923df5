"""Estimates of every location at any time, from the parameters and the readings near that time."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from scheduler.columns import Array, Rows
from scheduler.field.conditioned import Conditioned
from scheduler.field.marginals import Moments, chances_of, prediction_of
from scheduler.field.parameters import Parameters
from scheduler.field.patches import CACHED_PATCHES, Patches, patches_of
from scheduler.field.persistence import correlation_of
from scheduler.field.prediction import Outlook, Prediction, in_turn
from scheduler.field.windows import newest_windows, past_windows, segment_length
from scheduler.screening import Evidence, Stretch
from scheduler.screening.kinds import turn_to, without_resets
from scheduler.silence import Promises

STACK = 32
"""At most this many windows are worked out together."""
MOST_CELLS = 8192
"""One call predicts at most this many (time, location) pairs per window, to fit the CPU cache."""


class Field:
    """Predicts one quantity from `evidence`. `positions` has a row for each location."""

    def __init__(self, parameters: Parameters, evidence: Evidence, positions: Array) -> None:
        self.evidence = evidence
        self.patches = patches_of(parameters, evidence, positions)
        self.parameters = self.patches.parameters
        self._kept: dict[int, list[Conditioned]] = {}

    def series(self, rows: Rows, times: Array, promises: Promises | None = None) -> Prediction:
        """The prediction for these locations at each of the ascending `times`."""
        return Prediction.join([*map(self._prediction, self._moments(rows, times, promises))])

    def outlook(self, rows: Rows, times: Array, promises: Promises | None = None) -> Outlook:
        """The same chances as `series` gives, and how the errors at those times go together."""
        parts = [*self._moments(rows, times, promises)]
        chances = [chances_of(self.parameters, self.evidence.bounds, part) for part in parts]
        variance = np.concatenate([part.variance for part in parts])
        return Outlook(
            self._prediction(parts[0].during(slice(1))).first(),
            in_turn(chances),
            correlation_of(self.patches, rows, times - self.evidence.record.until, variance),
        )

    def present(self, numbers: Rows | None = None) -> Iterator[Conditioned]:
        """Yields the solved windows of the newest readings, in stacks.

        There is one window for each patch in `numbers`, or for every patch if that is None. A patch
        with no reading is skipped.
        """
        count = len(self.patches.member_rows)
        if numbers is not None and len(numbers) < count:
            for first in range(0, len(numbers), STACK):
                yield from self._newest(numbers[first : first + STACK])
            return
        # Cache the windows of the whole network, since the next schedule will need the same ones.
        for first in range(0, count, STACK):
            stacks = self._kept.get(first) or self._newest(np.arange(count)[first : first + STACK])
            if first < CACHED_PATCHES:
                self._kept[first] = stacks
            yield from stacks

    def _newest(self, numbers: Rows) -> list[Conditioned]:
        stretch, patches = self.evidence.newest(), self.patches
        if not len(stretch.believed):
            return []
        baseline = patches.baseline.following_recent_days(self.evidence)
        groups = newest_windows(stretch, self._values(stretch), patches, numbers)
        return [Conditioned(patches, baseline, windows) for windows in groups]

    def _prediction(self, moments: Moments) -> Prediction:
        return prediction_of(self.parameters, self.evidence.bounds, moments)

    def _moments(self, rows: Rows, times: Array, promises: Promises | None) -> Iterator[Moments]:
        """The moments at the ascending `times`, in one or more parts."""
        stretches = [*self.evidence.stretches(times)] or [(self.evidence.newest(), slice(0))]
        for stretch, share in stretches:
            found = self._in_stretch(stretch, rows, times[share])
            if promises and found.mean.size and len(stretch.believed):
                yield from self._given_silence(found, promises)
            else:
                yield found

    def _in_stretch(self, stretch: Stretch, rows: Rows, times: Array) -> Moments:
        """The moments at `times`, all of which fall in this stretch of the record."""
        moments = np.full((3, len(times), len(rows)), np.nan)
        if moments.size and len(stretch.believed):
            asked, past = _Asked(self.patches, rows), len(times)
            if self.evidence.is_newest(stretch):
                past = int(times.searchsorted(stretch.times[-1]))
            if past:
                self._fill_past(moments, stretch, asked, times[:past])
            if past < len(times):
                self._fill_present(moments[:, past:], asked, times[past:])
        mean, spread, variance = moments
        return Moments(stretch, rows, times, mean, spread, variance)

    def _given_silence(self, moments: Moments, promises: Promises) -> Iterator[Moments]:
        """The moments up to the present, with their silence, and then the later ones."""
        stretch, rows, times = moments[:3]
        future = int(times.searchsorted(promises.now, "right"))
        known, later = moments.during(slice(future)), moments.during(slice(future, None))
        if future:
            silence = promises.silence(self.evidence, stretch, rows, known.times)
            known = known._replace(silence=silence)
            yield known
        if future == len(times):
            return
        if self.evidence.is_newest(stretch):
            newest = stretch.times[-1]
            if future and known.times[-1] == promises.now >= newest:
                present = known.during(slice(-1, None))
            else:
                silence = promises.silence(self.evidence, stretch, rows, np.array([promises.now]))
                present = self._in_stretch(stretch, rows, np.array([max(promises.now, newest)]))
                present = present._replace(silence=silence)
            self._carry(present, later.during(slice(later.times.searchsorted(newest), None)))
        yield later

    def _carry(self, present: Moments, later: Moments) -> None:
        """Corrects the `later` moments, in place, by what silence says of the `present`.

        Silence moves and narrows a location's distribution now. Each forecast follows, as far as
        its error is correlated with the present's.
        """
        before, after = map(self._prediction, (present._replace(silence=None), present))
        moved = self.parameters.warp(after.estimate) - self.parameters.warp(before.estimate)
        moved = turn_to(0.0, moved) if self.parameters.kind == "angle" else moved
        ratio = np.divide(after.sd, before.sd, out=np.ones_like(moved), where=after.sd < before.sd)
        elapsed = np.append(present.times, later.times) - self.evidence.record.until
        variance, steps = np.vstack([present.variance, later.variance]), np.arange(1, len(elapsed))
        correlation = correlation_of(self.patches, later.rows, elapsed, variance)(0 * steps, steps)
        later.mean[:] += correlation * later.spread * np.nan_to_num(moved / present.spread)
        later.spread[:] *= np.sqrt(1 - correlation**2 * (1 - ratio**2).clip(0, 0.99))

    def _fill_present(self, moments: Array, asked: "_Asked", times: Array) -> None:
        """Writes what `Conditioned.predict` gives into `moments`, for times after all readings."""
        for stack in self.present(asked.numbers):
            members, columns = asked.of(stack.numbers)
            for start in range(0, len(times), asked.most_times):
                when = slice(start, start + asked.most_times)
                predicted = stack.predict(members, times[None, when])
                for moment, found in zip(moments, predicted, strict=True):
                    moment[when][:, columns] = found.swapaxes(0, 1)

    def _fill_past(self, moments: Array, stretch: Stretch, asked: "_Asked", times: Array) -> None:
        """The same for times before the newest reading.

        It may skip a location at a time for which it has a believed reading, which needs no
        estimate.
        """
        patches, values = self.patches, self._values(stretch)
        index, read = stretch.latest(asked.rows, times)
        measured = read & (stretch.tracks.time[index] == times[:, None])
        unknown = ~measured | (stretch.verdicts[index] > 0)
        ranks = stretch.times.searchsorted(times, "right")
        segments = ranks // segment_length(len(patches.rows))

        # A job is one patch, and some of the times in one segment.
        jobs = []
        for number, columns in zip(asked.numbers.tolist(), asked.columns, strict=True):
            wanted = unknown[:, columns].any(axis=1).nonzero()[0]
            cuts = (np.diff(segments[wanted]).nonzero()[0] + 1).tolist()
            for start, stop in pairwise([0, *cuts, len(wanted)]):
                firsts = range(start, stop, asked.most_times)
                jobs += [(number, wanted[it : min(it + asked.most_times, stop)]) for it in firsts]
        # A stack's jobs are padded to its longest, so jobs of similar length are stacked together.
        jobs.sort(key=lambda job: len(job[1]))
        for first in range(0, len(jobs), STACK):
            numbers, shares = zip(*jobs[first : first + STACK], strict=True)
            padded = np.arange(len(shares[-1]))
            when = np.array([share.take(padded, mode="clip") for share in shares])
            groups = past_windows(stretch, values, patches, np.array(numbers), segments[when[:, 0]])
            for which, windows in groups:
                members, columns = asked.of(windows.patch)
                # Leave out the members that were read at all of these times. In a dense record,
                # most were.
                needed = unknown[when[which, :, None], columns[:, None]].any(axis=1)
                first_needed = (~needed).argsort(kind="stable")[:, : needed.sum(axis=1).max()]
                members = np.take_along_axis(members, first_needed, axis=1)
                columns = np.take_along_axis(columns, first_needed, axis=1)
                found = Conditioned(patches, patches.baseline, windows).predict(
                    members, times[when[which]]
                )
                moments[:, when[which, :, None], columns[:, None]] = found

    def _values(self, stretch: Stretch) -> Array:
        """The stretch's values as the model takes them. A total's resets are undone."""
        if self.parameters.kind != "total":
            return stretch.values
        values = stretch.values.copy()
        values[stretch.believed.rank] = without_resets(stretch.believed)
        return values


class _Asked:
    """The locations that a question asks about, by patch.

    Attributes
    ----------
    numbers
        The patches that hold any of them.
    columns
        For each of those patches, the indices in `rows` of its locations. A patch that has fewer
        than the others is padded by repeating its last index.
    most_times
        How many times one call may predict, so as to stay within `MOST_CELLS`.
    """

    def __init__(self, patches: Patches, rows: Rows) -> None:
        self.rows, self._members, numbers = rows, patches.member[rows], patches.number[rows]
        if len(patches.member_rows) == 1:
            self.numbers, self.columns = numbers[:1], np.arange(len(rows))[None]
        else:
            order = numbers.argsort(kind="stable")
            self.numbers, counts = np.unique(numbers, return_counts=True)
            within = np.minimum(np.arange(counts.max()), counts[:, None] - 1)
            self.columns = order[(counts.cumsum() - counts)[:, None] + within]
        self.most_times = max(MOST_CELLS // self.columns.shape[1], 1)

    def of(self, numbers: Rows) -> tuple[Rows, Rows]:
        """For each of these patches, the members that are asked about and their columns."""
        columns = self.columns[self.numbers.searchsorted(numbers)]
        return self._members[columns], columns
