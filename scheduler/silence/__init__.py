"""Silence as evidence: a node that reports on change has not left its band while it is silent.

A band is a range of values that follows a reading, and lasts until a report is due. It comes from
a device's fixed rule (`rules`), or was sent to a watching node with its wake-up. `promises` finds
the band that holds at any time, and how far the node can be trusted to keep it.
"""

from scheduler.silence.bands import SentBands, silent_times
from scheduler.silence.promises import Promises, Silence
from scheduler.silence.rules import Recognition, Rules

__all__ = ["Promises", "Recognition", "Rules", "SentBands", "Silence", "silent_times"]
