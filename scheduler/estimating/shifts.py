"""Lists the locations whose readings have shifted against the others'."""

from dataclasses import dataclass

from scheduler.estimating.snapshot import Snapshot


@dataclass(frozen=True, slots=True)
class Shift:
    """A lasting change of one location against the others."""

    location: str
    quantity: str
    kind: str
    since: float
    size: float


def shifts_of(snapshot: Snapshot, whole: bool = False) -> list[Shift]:
    """The shifts in the snapshot's quantity."""
    raise NotImplementedError
