"""A record's faults as sentences, tables and JSON."""

from datetime import UTC, datetime, timedelta
from typing import Any

from replay.check import Faults, Stuck
from replay.tables.table import has_clock, spell_step
from replay.wording import TextTable, amount, count, listing
from scheduler import Shift

MOST_ROWS = 20
"""How many suspect readings a table shows."""
CAVEAT = (
    "A shift is a lasting change of one location against the others. A real local change, such as "
    "a new well nearby or a felled tree, looks the same as a faulty sensor. Check the sensor "
    "before you trust a correction."
)
NO_SHIFT = (
    "A shift shows only against other locations, so it takes at least three, with 40 readings "
    "each. A change that the neighbours share is not listed."
)
TIMES = ("since", "until", "time")


def headline(faults: Faults) -> str:
    found = (
        (faults.shifts, "shift"),
        (faults.stuck, "stuck run"),
        (faults.suspect, "suspect reading"),
    )
    shifts, stuck, suspect = (count(len(it), noun) if it else f"no {noun}" for it, noun in found)
    return f"Found {shifts}, {stuck} and {suspect}."


def notes(faults: Faults) -> list[str]:
    """Sentences on what the findings mean, for a reader who has only the output."""
    found = [CAVEAT if faults.shifts else NO_SHIFT]
    if faults.stuck:
        found.append(
            "A stuck sensor repeats one value while the other locations move; so may a coarse "
            "sensor at a very steady place."
        )
    if faults.suspect:
        found.append("A suspect reading is a wild jump that no other reading supports.")
    return found


def story(faults: Faults, shift: Shift) -> str:
    """One shift in a sentence."""
    table = faults.table(shift.quantity)
    began = "It stepped on" if shift.kind == "step" else "It has drifted since"
    return (
        f"{began} {spell_step(table, shift.since)}, and now reads "
        f"{amount(abs(shift.size), table.unit)} "
        f"{'higher' if shift.size > 0 else 'lower'} than the others say. It was compared with "
        f"{listing(shift.neighbours, 4)}."
    )


def name_of(faults: Faults, location: str, quantity: str) -> str:
    return f"{location} {quantity}" if len(faults.tables) > 1 else location


def text_tables(faults: Faults) -> list[TextTable]:
    """A table for each kind of fault that was found."""

    def when(time: float) -> str:
        return spell_step(faults.tables[0], time)

    def reading(value: float, quantity: str) -> str:
        return f"{value:.10g} {faults.table(quantity).unit or ''}".strip()

    def size(shift: Shift) -> str:
        return "+" * (shift.size > 0) + amount(shift.size, faults.table(shift.quantity).unit)

    shifts = [
        [name_of(faults, it.location, it.quantity), it.kind, when(it.since), size(it)]
        for it in faults.shifts
    ]
    # A coarse sensor may stick hundreds of times, so each location gets one row, for its longest.
    runs: dict[str, list[Stuck]] = {}
    for run in sorted(faults.stuck, key=lambda it: -it.readings):
        runs.setdefault(name_of(faults, run.location, run.quantity), []).append(run)
    stuck = [
        [
            name,
            f"{1 + len(others):,}",
            when(it.since),
            when(it.until),
            reading(it.value, it.quantity),
        ]
        for name, (it, *others) in runs.items()
    ]
    latest = sorted(faults.suspect, key=lambda it: -it.time)[:MOST_ROWS]
    suspect = [
        [name_of(faults, it.location, it.quantity), when(it.time), reading(it.value, it.quantity)]
        for it in latest
    ]
    title = "Suspect readings"
    if len(faults.suspect) > MOST_ROWS:
        title += f": the {MOST_ROWS} latest of {len(faults.suspect):,}"
    tables = [
        TextTable("Shifts", ["", "kind", "since", "size now"], shifts),
        TextTable("Stuck runs", ["", "runs", "the longest, from", "until", "value"], stuck),
        TextTable(title, ["", "time", "value"], suspect),
    ]
    return [table for table in tables if table.rows]


def document(faults: Faults) -> dict[str, list[dict[str, Any]]]:
    """Every fault. A shift has the fields of `GET /shifts`."""
    clock, epoch = has_clock(faults.tables[0].times), datetime.fromtimestamp(0, UTC)

    def item(fault: object, fields: tuple[str, ...]) -> dict[str, Any]:
        found = {name: getattr(fault, name) for name in fields}
        for name in found.keys() & TIMES:
            found[name] = epoch + timedelta(seconds=found[name]) if clock else round(found[name])
        return found

    return {
        "shifts": [
            item(it, ("location", "quantity", "kind", "since", "size")) for it in faults.shifts
        ],
        "stuck": [item(it, it._fields) for it in faults.stuck],
        "suspect": [item(it, it._fields) for it in faults.suspect],
    }
