"""Which locations to keep, and the check that they all measure one thing."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from replay.tables import vocabulary
from replay.tables.errors import DataError, listing
from replay.tables.vocabulary import quantity_in, unit_key

Units = Mapping[str, str | None]


def pick(names: Sequence[str], wanted: Sequence[str], by_pattern: Sequence[str] = ()) -> list[str]:
    """The names that `--columns` asks for, in their own order. Patterns search `by_pattern`."""

    def matches(text: str) -> list[str]:
        if text in names:
            return [text]
        pattern = text.strip().casefold()
        alike = [name for name in names if name.casefold() == pattern]
        return alike or [n for n in by_pattern or names if fnmatchcase(n.casefold(), pattern)]

    kept = set()
    for item in wanted:
        # A name may itself hold commas, so a list is only the second reading.
        for text in [item] if matches(item) else item.split(","):
            if not matches(text):
                raise DataError(f"--columns {text!r} matches none of {listing(names, 30)}.")
            kept.update(matches(text))
    return [name for name in names if name in kept]


def of_quantity(units: Units, quantity: str) -> list[str]:
    """The names that `--quantity` means: by name, unit, known quantity, or part of the name."""
    wanted = quantity.casefold()
    for kept in (
        [name for name in units if name.casefold() == wanted],
        [name for name, unit in units.items() if unit and unit_key(unit) == unit_key(quantity)],
        [name for name in units if quantity_in(name) == wanted],
        [name for name in units if wanted in name.casefold()],
    ):
        if kept:
            return kept
    raise DataError(f"--quantity {quantity!r} matches none of {listing(units, 30)}.")


def common_unit(units: Units, by_choice: bool, notes: list[str]) -> str | None:
    """The unit that these locations share. A mixture is refused unless the user chose it."""
    by_unit = {unit_key(unit): unit for unit in units.values() if unit}
    mentioned = {name: found for name in units if (found := quantity_in(name))}
    quantities = list(dict.fromkeys(mentioned.values()))
    if len(by_unit) > 1:
        mixture, example = f"units ({listing(by_unit.values())})", next(iter(by_unit.values()))
    elif len(quantities) > 1 and 3 * len(mentioned) >= len(units):
        mixture, example = f"quantities ({listing(quantities)})", quantities[0]
    else:
        # Among place names, 'Snow Lake' is more likely a place than a quantity.
        if mentioned and len(mentioned) < len(units):
            notes.append(
                f"Only some names mention a quantity: {listing(mentioned, 4)}. "
                "All are read as one; --columns picks among them."
            )
        return next(iter(by_unit.values()), None)
    if not by_choice:
        raise DataError(
            f"it mixes {mixture}, and a network measures one. Pick with --quantity, as in "
            f"--quantity {example!r}, or with --columns from {listing(units, 30)}."
        )
    notes.append(f"The chosen columns mix {mixture}, so errors across them are not comparable.")
    return None


def choose(
    units: Units, quantity: str | None, wanted: Sequence[str], notes: list[str]
) -> tuple[list[str], str | None]:
    """Apply `--columns` and `--quantity` to locations with their units."""
    names = pick(list(units), wanted) if wanted else list(units)
    if quantity:
        names = of_quantity({name: units[name] for name in names}, quantity)
    return names, common_unit({name: units[name] for name in names}, bool(wanted), notes)


def units_in(names: Sequence[str]) -> Units:
    return {name: vocabulary.unit_in(name) for name in names}
