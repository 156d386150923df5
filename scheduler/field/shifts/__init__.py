"""The search for shifts: lasting changes of one location against the others.

Its parts, from the smallest to the whole:

    neighbours.py  who each location is compared with, and whom to examine first
    panel.py       one location's readings, with its neighbours' values at the same times
    regression.py  the test for a change of level, on the means of blocks of readings
    jumps.py       the test for a sharp step, between one reading and the next
    witnesses.py   whether the neighbours bear out what those tests found
    diagnosis.py   one location's ramps, from all of these
    finding.py     what is reported and corrected, in the readings' own terms
    search.py      the whole network, most evident shift first
"""

from scheduler.field.shifts.finding import Comparison, Finding
from scheduler.field.shifts.search import find_shifts

__all__ = ["Comparison", "Finding", "find_shifts"]
