"""Decides which readings are believed, for the statuses, the exports and the field model alike.

A verdict is worked out from the record whenever it is needed, and is never stored. The order in
which readings arrived therefore changes nothing.
"""

from scheduler.screening.bursts import BURST_GAP
from scheduler.screening.evidence import Evidence, Stretch, recognise
from scheduler.screening.excuses import Excuses
from scheduler.screening.faults import Verdict
from scheduler.screening.kinds import Kind
from scheduler.screening.tracks import Tracks, find

__all__ = [
    "BURST_GAP",
    "Evidence",
    "Excuses",
    "Kind",
    "Stretch",
    "Tracks",
    "Verdict",
    "find",
    "recognise",
]
