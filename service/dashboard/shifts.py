"""The shifts panel: the sensors that have shifted against the others, and a chart of one."""

from typing import Any

import numpy as np

from scheduler import Shift

SHIFTS_SHOWN = 5
NEIGHBOURS_SHOWN = 3


def shifts_panel(
    shifts: list[Shift], quantity: str | None, location: str | None
) -> dict[str, Any] | None:
    """The newest shifts and the chart of one, or None if there are none.

    The chart is of `location` if that has shifted, and of `quantity` if there is a choice.
    """
    if not shifts:
        return None
    shifts = sorted(shifts, key=lambda shift: -shift.since)
    charted = max(shifts, key=lambda it: (it.location == location, it.quantity == quantity))
    listed = [it for place, it in enumerate(shifts) if place < SHIFTS_SHOWN or it is charted]
    return {
        "count": len(shifts),
        "locations": len({shift.location for shift in shifts}),
        "first": [_described(shift) for shift in listed],
        "charted": _described(charted)
        | {
            "neighbours": charted.neighbours[:NEIGHBOURS_SHOWN],
            "comparison": np.column_stack(charted.comparison).tolist(),
        },
    }


def _described(shift: Shift) -> dict[str, Any]:
    return {it: getattr(shift, it) for it in ("location", "quantity", "kind", "since", "size")}
