"""The options for reading a file. Each is also a command-line option, with the same help text."""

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
    """Options that settle how to read an ambiguous file. A clean file needs none."""

    time_column: Sequence[str] = _several(
        "The column of times. Repeat it if the date and the time have separate columns."
    )
    location_column: Sequence[str] = _several(
        "In a file with a row for each reading, the column that names the location. "
        "Repeat it to join several, such as site and depth."
    )
    value_column: Sequence[str] = _several(
        "In a file with a row for each reading, the column of values. "
        "Repeat it for several quantities."
    )
    columns: Sequence[str] = _several(
        "Keep only these columns or locations: names, or patterns such as 'Temp*'. Repeatable."
    )
    quantity: Sequence[str] = _several(
        "Which quantity to read from a file that holds several: a field, a variable, a unit "
        "or a part of the columns' names. Repeat it for several."
    )
    missing: Sequence[str] = _several(
        "A code that means 'no reading', such as -999. Repeatable. Pass 'none' to keep well-known "
        "codes such as -999 as real readings."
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
        "Put the readings on steps of this length, such as 30s, 10min, 1h, 1d or 1mo. "
        "A step takes each location's last reading."
    )
    hold: bool = field(
        default=False,
        metadata={"help": "Hold each value until the next, for logs written only on change."},
    )
    sheet: str | None = _one("Which sheet of a workbook to read.")
    decimal: str | None = _one("The decimal mark, '.' or ',', where 1,234 could mean either.")
    encoding: str | None = _one("The encoding of a text file, such as cp1252. Default: UTF-8.")
    header_row: str | None = _one(
        "The line that holds the column names, counted from 1; 0 if there is none."
    )
    area: str | None = _one("Keep this region of a NetCDF grid: SOUTH,WEST,NORTH,EAST in degrees.")
    thin: str | None = _one("Keep every Nth point along each side of a NetCDF grid.")
    locations: "str | Path | pd.DataFrame | None" = field(
        default=None,
        metadata={
            "help": "A table of location, lat and lon (or x and y).",
            "metavar": "FILE",
        },
    )
    kind: Sequence[str] = _several(
        "level, angle (degrees, where 360 is 0) or total (a meter that only rises). "
        "Repeat it for several quantities, in their order. Default: recognised from the readings."
    )

    def __post_init__(self) -> None:
        # A repeatable option may be given one value, as in columns="dock".
        for name in (each.name for each in fields(self) if each.default == ()):
            given = () if getattr(self, name) is None else getattr(self, name)
            several = tuple(map(str, [given] if isinstance(given, str | int | float) else given))
            once_each = several if name == "kind" else tuple(dict.fromkeys(several))
            object.__setattr__(self, name, once_each)
        if len(self.value_column) > 1 and len(self.quantity) > 1:
            raise DataError(
                f"give several values for {option('value_column')} or {option('quantity')}, "
                "but not for both."
            )

    def given(self) -> list[str]:
        """The names of the options that are set."""
        return [each.name for each in fields(self) if getattr(self, each.name) is not each.default]

    def refuse(self, source: str, *names: str) -> None:
        """Raise an error if any of the options `names` is set, since `source` would ignore it.

        `source` describes the data for the message, as in "a Parquet file".
        """
        for name in self.given():
            if name in names:
                raise DataError(f"{option(name)} does not apply to {source}.")


LAYOUT_OPTIONS = (
    *("time_column", "location_column", "value_column", "date_format", "timezone"),
    *("sheet", "decimal", "encoding", "header_row"),
)
"""The options that describe a sheet, and so do not apply to a NetCDF file or a named dataset."""
NETCDF_OPTIONS = ("area", "thin")
