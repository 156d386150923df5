"""How to read a file. Each field is a command-line flag; a clean file needs none."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from replay.errors import DataError
from replay.wording import option

if TYPE_CHECKING:
    import pandas as pd


def _one(help_text: str) -> Any:
    return field(default=None, metadata={"help": help_text})


def _several(help_text: str) -> Any:
    return field(default=(), metadata={"help": help_text})


@dataclass(frozen=True)
class ReadOptions:
    """Answers to what a file leaves open. Values are text, as typed after their flags."""

    time_column: Sequence[str] = _several(
        "The column of times. Repeat it when date and time are apart."
    )
    location_column: Sequence[str] = _several(
        "In a file with a row a reading, the column that names the location. "
        "Repeat it when several do together."
    )
    value_column: Sequence[str] = _several(
        "In a file with a row a reading, the column of values. Repeat it for several quantities."
    )
    columns: Sequence[str] = _several(
        "Keep only these columns or locations: names, or patterns such as 'Temp*'. Repeatable."
    )
    quantity: Sequence[str] = _several(
        "Which quantity to read from a file that holds several: a field, a variable, a unit "
        "or a part of the columns' names. Repeat it for several."
    )
    missing: Sequence[str] = _several(
        "A code that means 'no reading', such as -999. Repeatable. "
        "'none' keeps the usual codes as readings."
    )
    date_format: str | None = _one(
        "The order of a date's parts (DMY, MDY or YMD), a strptime format such as "
        "'%d/%m/%Y %H:%M', or what a number counts: unix, unix-ms, unix-us, unix-ns, excel "
        "or steps."
    )
    timezone: str | None = _one(
        "The zone of times that carry no offset, such as Europe/Dublin or +02:00. Default: UTC."
    )
    resample: str | None = _one(
        "The step, such as 30s, 10min, 1h, 1d or 1mo. Each takes a location's last reading in it."
    )
    hold: bool = field(
        default=False,
        metadata={"help": "Hold each value until the next, for logs written only on change."},
    )
    sheet: str | None = _one("The sheet of a workbook.")
    decimal: str | None = _one("The decimal mark, '.' or ',', where 1,234 could mean either.")
    encoding: str | None = _one("The encoding of a text file, such as cp1252. Default: UTF-8.")
    header_row: str | None = _one(
        "The line that holds the column names, counted from 1; 0 if there is none."
    )
    area: str | None = _one("Of a NetCDF grid, keep only SOUTH,WEST,NORTH,EAST, in degrees.")
    thin: str | None = _one("Of a NetCDF grid, keep every Nth point along each side.")
    locations: "str | Path | pd.DataFrame | None" = field(
        default=None,
        metadata={"help": "A table of location, lat and lon (or x and y).", "metavar": "FILE"},
    )
    kind: Sequence[str] = _several(
        "level, angle (degrees, where 360 is 0) or total (a meter that only rises). "
        "Repeat it for several quantities, in their order. Default: recognised from the readings."
    )

    def __post_init__(self) -> None:
        # A bare string is a sequence of its letters, which no caller means.
        for name in (each.name for each in fields(self) if each.default == ()):
            given = () if getattr(self, name) is None else getattr(self, name)
            several = tuple(map(str, [given] if isinstance(given, str | int | float) else given))
            once_each = several if name == "kind" else tuple(dict.fromkeys(several))
            object.__setattr__(self, name, once_each)
        if len(self.value_column) > 1 and len(self.quantity) > 1:
            raise DataError("repeat either --value-column or --quantity, not both.")

    def given(self) -> list[str]:
        """The names of the options that are set."""
        return [each.name for each in fields(self) if getattr(self, each.name) is not each.default]

    def refuse(self, source: str, *names: str) -> None:
        """Raise an error if one of these options is set, so that none is ignored in silence."""
        for name in self.given():
            if name in names:
                raise DataError(f"{option(name)} does not apply to {source}.")


LAYOUT_OPTIONS = (
    *("time_column", "location_column", "value_column", "date_format", "timezone"),
    *("sheet", "decimal", "encoding", "header_row"),
)
"""Those that describe a sheet, and so mean nothing for a source whose layout is fixed."""
NETCDF_OPTIONS = ("area", "thin")
