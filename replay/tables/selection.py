"""Choose which locations to keep, and check that they all measure the same quantity."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from replay.errors import DataError
from replay.tables import vocabulary
from replay.tables.table import Array
from replay.tables.vocabulary import quantity_in, unit_key
from replay.wording import listing, option

Units = Mapping[str, str | None]
"""The names of columns or locations, each with its unit if that is known."""


def pick(names: Sequence[str], wanted: Sequence[str], by_pattern: Sequence[str] = ()) -> list[str]:
    """The `names` that match `wanted` (the option `columns`), in the file's order.

    An empty `wanted` matches every name. If `by_pattern` is given, a pattern such as 'T*' can match
    only the names in it.
    """

    def matches(text: str) -> list[str]:
        if text in names:
            return [text]
        pattern = text.strip().casefold()
        alike = [name for name in names if name.casefold() == pattern]
        return alike or [n for n in by_pattern or names if fnmatchcase(n.casefold(), pattern)]

    kept = set() if wanted else set(names)
    for item in wanted:
        # A name may itself contain commas, so an item is split at its commas only if the whole item
        # matches nothing.
        for text in [item] if matches(item) else item.split(","):
            if not matches(text):
                raise DataError(
                    f"{option('columns')}: {text!r} matches none of {listing(names, 30)}."
                )
            kept.update(matches(text))
    return [name for name in names if name in kept]


def of_quantity(units: Units, quantity: str) -> list[str]:
    """The names in `units` that match `quantity`.

    Four tests are tried in order, and the first that finds any names decides: the whole name, the
    unit, the quantity that the name mentions ('RH' is humidity), and any part of the name.
    """
    wanted = quantity.casefold()
    for kept in (
        [name for name in units if name.casefold() == wanted],
        [name for name, unit in units.items() if unit and unit_key(unit) == unit_key(quantity)],
        [name for name in units if quantity_in(name) == wanted],
        [name for name in units if wanted in name.casefold()],
    ):
        if kept:
            return kept
    raise DataError(f"{option('quantity', quantity)} matches none of {listing(units, 30)}.")


def choose(
    units: Units, quantity: str, by_choice: bool, notes: list[str]
) -> tuple[list[str], str | None]:
    """Return the locations that measure `quantity` (all of them if it is ""), and their unit.

    A mixture of units or quantities is an error, unless `by_choice` says that the user named the
    columns.
    """
    if quantity:
        units = {name: units[name] for name in of_quantity(units, quantity)}
    by_unit = {unit_key(unit): unit for unit in units.values() if unit}
    mentioned = {name: found for name in units if (found := quantity_in(name))}
    quantities = list(dict.fromkeys(mentioned.values()))
    if len(by_unit) > 1:
        mixture, example = f"units ({listing(by_unit.values())})", next(iter(by_unit.values()))
    elif len(quantities) > 1 and 3 * len(mentioned) >= len(units):
        mixture, example = f"quantities ({listing(quantities)})", quantities[0]
    elif quantities == ["wind direction"] and len(mentioned) < len(units):
        mixture, example = "directions with other readings", quantities[0]
    else:
        # Among place names, 'Snow Lake' is more likely a place than a quantity.
        if mentioned and len(mentioned) < len(units):
            notes.append(
                f"Only some names mention a quantity: {listing(mentioned, 4)}. "
                f"All are read as one quantity; {option('columns')} picks among them."
            )
        return list(units), next(iter(by_unit.values()), None)
    if not by_choice:
        raise DataError(
            f"it mixes {mixture}, which cannot be compared. Pick one, as in "
            f"{option('quantity', example)}, or pick with {option('columns')} from "
            f"{listing(units, 30)}."
        )
    notes.append(f"The chosen columns mix {mixture}, so errors across them are not comparable.")
    return list(units), None


def compare_ranges(names: list[str], values: Array, notes: list[str]) -> None:
    """Warn, or raise an error, if the columns' ranges suggest that they mix quantities.

    When the columns state no units, their ranges are the only evidence of a mixture.
    """
    columns = option("columns")
    sample = pd.DataFrame(values[:: len(values) // 200 + 1])
    low, high = sample.quantile([0.1, 0.9], interpolation="nearest").to_numpy()
    small, large = np.argmin(np.where(high > 0, high, np.inf)), np.argmax(np.nan_to_num(low))
    if low[large] > high[small] > 0 and all(name in vocabulary.CHANNEL for name in names):
        raise DataError(
            f"{names[large]!r} reads well above {names[small]!r}, and such names do not say what "
            f"is measured. Pick those of one quantity with {columns}, from {listing(names)}."
        )
    if code := _code_among(names, sample):
        notes.append(
            f"{code!r} holds a few whole numbers far from the other readings, as a quality code "
            f"does. If it is not a sensor, leave it out with {columns}."
        )
    if low[large] / 10 > high[small] > 0:
        notes.append(
            f"{names[large]!r} reads over ten times {names[small]!r}. "
            f"If they are different quantities, pick one with {columns}."
        )


def _code_among(names: list[str], sample: pd.DataFrame) -> str | None:
    """The name of a column that looks like a quality code, or None.

    Such a column holds a few whole numbers, such as 40 and 80, outside the other columns' range.
    """
    whole = (sample.fillna(0) % 1 == 0).all()
    if 2 * whole.sum() > len(names):
        return None
    measured = sample.loc[:, ~whole]
    lowest, highest = measured.min(axis=None), measured.max(axis=None)
    for place in np.flatnonzero(whole):
        cells = sample[place].dropna()
        few = 1 < cells.nunique() <= min(5, len(cells) / 3)
        if few and not cells.between(lowest, highest).any():
            return names[place]
    return None


def refuse_calendar(names: list[str]) -> None:
    """Raise an error if the columns are named for the 24 hours, 31 days or 12 months.

    Such columns are seldom locations.
    """
    if len(names) in (12, 24, 31) and all(name in vocabulary.PERIODS[len(names)] for name in names):
        raise DataError(
            f"the columns {names[0]!r} to {names[-1]!r} look like times that run across. If they "
            "are times, rename them as dates or as times of day such as 01:00. If they are "
            f"locations, pass {option('columns', '*')}."
        )


def without_quantity(names: list[str], quantity: str, otherwise: str) -> list[str]:
    """Strip the quantity and unit from names, so that temp_dock and rh_dock are one location.

    A name with nothing left becomes `otherwise`. If stripping would make two names equal, all the
    names are returned unchanged.

    >>> without_quantity(["temp_dock", "roof Temp (°C)", "T"], "temperature", "log")
    ['dock', 'roof', 'log']
    """

    def place(name: str) -> str:
        words = re.split(r"([\W_]+|(?<=[a-z])(?=[A-Z\d])|(?<=[A-Z])(?=\d))", name)
        bare = re.sub(rf"(?i:{re.escape(quantity)})(?![a-z])", "", name, count=1)
        if bare == name:
            kind = quantity_in(quantity) or quantity
            bare = "".join(word for word in words if quantity_in(word) != kind)
        bare = bare.replace(vocabulary.unit_in(bare) or "", "")
        return re.sub(r"\(\)|\[\]|(?<=[_ ])[_ ]", "", bare).strip("_-.,/ ") or otherwise

    places = [place(name) for name in names]
    return places if len(set(places)) == len(names) else names
