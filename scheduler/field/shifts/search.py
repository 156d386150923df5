"""Finds the shifts of a whole network.

One faulty location makes its neighbours look shifted too, though less so. The most evident shift is
therefore accepted first, and taken out of the readings before those neighbours are judged.

In some networks even sound locations wander apart, as wells in separate aquifers do. So whatever is
found is tested again, against what the network's median location shows. This is the idea of an
empirical null (Efron, Journal of the American Statistical Association, 2004).
"""

from collections import Counter, defaultdict

import numpy as np

from scheduler.columns import Array, Rows
from scheduler.field.ramps import Ramp, offset
from scheduler.field.shifts.diagnosis import Diagnosis, Strictness, diagnose
from scheduler.field.shifts.finding import Finding, finding_of
from scheduler.field.shifts.neighbours import find_neighbours
from scheduler.field.shifts.panel import Signals
from scheduler.screening import Kind, Tracks

LEAST_READINGS = 40
"""A location with fewer readings is neither examined nor used as a neighbour."""
FIRST_SUSPECTS, MORE_SUSPECTS, MOST_SUSPECTS = 56, 3, 2000
"""Locations are examined in order of suspicion: the first 56, and 3 more for each that shows a
shift, up to 2,000. A large network of sound sensors thus costs little."""
MOST_EXAMINATIONS = 4
"""A location is examined again when a neighbour's shift is taken out, up to this many times."""
CLOSE_PAIR = 0.6
"""Two locations this correlated, and related to no third, can only be compared with each other."""
LARGEST_READING = 1e290
"""Readings are clipped to this size, so that their sums stay finite."""
NEAR_MISS = 0.7
"""With this share of the evidence needed, a location may have a shift that a neighbour's hides."""
USUAL_EVIDENCE = 0.5
"""Where locations do not wander apart, the median one shows at most this share of the evidence
needed. Where it shows more, the evidence needed grows with the cube of the ratio."""
MOST_STRICTNESS = 2.5
"""It grows by at most this factor, so that a clear fault is found even if most locations wander."""


def find_shifts(
    tracks: Tracks, positions: Array, kind: Kind, serviced_at: Array
) -> dict[int, Finding]:
    """The findings by row. `tracks` holds believed readings, and `serviced_at` is NaN if unset."""
    if np.count_nonzero(enough := np.diff(tracks.edges) >= LEAST_READINGS) < 3:
        return {}
    values = tracks.value.clip(-LARGEST_READING, LARGEST_READING)
    tracks = Tracks(tracks.row, tracks.time, values, tracks.rank, tracks.locations)
    signals = Signals(tracks, kind)
    if not (enough & signals.varies).any():
        return {}
    # A constant location says little of the others, so it is a neighbour only for want of better.
    if len(rows := (enough & signals.varies).nonzero()[0]) < 3:
        rows = enough.nonzero()[0]
    search = _Search(signals, rows, positions, serviced_at)
    search.run()
    findings = {}
    for row in sorted(search.found):
        track = slice(*tracks.edges[row : row + 2])
        times, values, neighbours = tracks.time[track], tracks.value[track], search.neighbours[row]
        diagnosis = search.diagnoses[row]
        if found := finding_of(diagnosis, times, values, kind, serviced_at.item(row), neighbours):
            findings[row] = found
    return findings


class _Search:
    """The state of one search. `found` has the accepted ramps by row, in the signals' unit."""

    def __init__(self, signals: Signals, rows: Rows, positions: Array, serviced_at: Array) -> None:
        self._signals, self._serviced_at = signals, serviced_at
        near = find_neighbours(signals.tracks, signals.comparable(), rows, positions)
        self.neighbours = dict(zip(rows.tolist(), near.rows, strict=True))
        # Two related neighbours can outvote a location. Without them it is judged by its own
        # record, and its evidence gets only half credit.
        second = near.correlations[:, 1] / near.by_chance
        credits = np.interp(second, [0.6, 1.2], [0.5, 1])
        self._credits = dict(zip(rows.tolist(), credits.tolist(), strict=True))
        # With just one related neighbour, either of the pair may be at fault, so neither is blamed.
        paired = (near.correlations[:, 0] > max(CLOSE_PAIR, near.by_chance)) & (second < 1)
        order = (-near.suspicion).argsort(kind="stable")
        examined = signals.varies[rows] & ~paired
        self._suspects: list[int] = rows[order[examined[order]]].tolist()
        self._strictness = Strictness()
        self._examinations: Counter[int] = Counter()
        self.diagnoses: dict[int, Diagnosis] = {}
        self.found: dict[int, list[Ramp]] = {}

    def run(self) -> None:
        """Searches with the usual test and, if that finds anything, with the network's own."""
        shortlist = self._shortlist()
        self._accept_in_order(shortlist)
        if self.found:
            self._strictness = self._strictness_of_network()
            self._examinations, self.found = Counter(), {}
            for row in shortlist:
                self._examine(row)
            self._accept_in_order(shortlist)

    def _strictness_of_network(self) -> Strictness:
        """The test that suits the median location. A large network is judged from a sample."""
        sample = self._suspects[:: len(self._suspects) // FIRST_SUSPECTS + 1]
        diagnoses = [self.diagnoses.get(row) or self._examine(row) for row in sample]
        evidence = np.median([each.evidence for each in diagnoses])
        autocorrelation = float(np.median([each.autocorrelation for each in diagnoses]))
        factor = np.clip((evidence / USUAL_EVIDENCE) ** 3, 1, MOST_STRICTNESS)
        return Strictness(float(factor), autocorrelation)

    def _accept_in_order(self, rows: list[int]) -> None:
        """Accepts these locations' ramps, the most evident first.

        Each acceptance outdates the diagnoses of the locations that were compared with that one.
        """
        waiting = {row: self.diagnoses[row].evidence for row in rows}
        dependants, outdated = defaultdict(list), set[int]()
        for row in waiting:
            for neighbour in self.neighbours[row].tolist():
                dependants[neighbour].append(row)
        while waiting:
            row = max(waiting, key=waiting.__getitem__)
            if row in outdated:
                outdated.remove(row)
                waiting[row] = self._examine(row).evidence
                continue
            del waiting[row]
            if self._accept(row):
                for other in dependants[row]:
                    if other in waiting or self._examinations[other] < MOST_EXAMINATIONS:
                        waiting.setdefault(other, 0.0)
                        outdated.add(other)

    def _shortlist(self) -> list[int]:
        """Examines the suspects once, and returns those that show something or nearly do."""
        rows, allowed = [], FIRST_SUSPECTS
        for examined, row in enumerate(self._suspects[:MOST_SUSPECTS]):
            if examined == allowed:
                break
            diagnosis = self._examine(row)
            if diagnosis.evidence > NEAR_MISS or diagnosis.serviced:
                rows.append(row)
            if diagnosis.ramps or diagnosis.serviced:
                allowed += MORE_SUSPECTS
        return rows

    def _examine(self, row: int) -> Diagnosis:
        """Diagnoses a location afresh, with the shifts found so far taken out of its neighbours."""
        panel = self._signals.panel(row, self.neighbours[row], self.found)
        is_rate = self._signals.kind == "total"
        strictness = self._strictness._replace(factor=self._strictness.factor / self._credits[row])
        diagnosis = diagnose(panel, self._serviced_at.item(row), is_rate, strictness)
        self._examinations[row] += 1
        self.diagnoses[row] = diagnosis.scaled(panel.unit)
        return diagnosis

    def _accept(self, row: int) -> bool:
        """Takes the location's latest diagnosis as true. Returns whether that changed much."""
        diagnosis, tracks = self.diagnoses[row], self._signals.tracks
        times = tracks.time[slice(*tracks.edges[row : row + 2])]
        before = offset(self.found.pop(row, []), times)
        if ramps := diagnosis.serviced + diagnosis.ramps:
            self.found[row] = ramps
        return bool(np.abs(offset(ramps, times) - before).max() > 0.1 * np.abs(before).max())
