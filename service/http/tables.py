"""Writes tables as JSON, GeoJSON or CSV.

A row class, such as `replies.Estimate`, decides which columns are written and in what order. A
field with a default is left out if the table lacks it. For speed, no Python code runs per row.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import MISSING, fields
from datetime import datetime
from functools import cache, lru_cache
from itertools import repeat
from typing import Any, get_args

import msgspec
import numpy as np
from msgspec import Raw
from starlette.responses import Response

from scheduler import Array
from service.http.responses import Json, encode
from service.http.streams import Stream
from service.queries import Table
from service.values.names import inert
from service.values.times import moment

_CELLS_AT_A_TIME = 20_000
_EMPTY_CELL = np.fromiter([Raw(b"")], object)
_LINE_START = b"\xff"
"""Marks the first cell of a CSV line. This byte never occurs in UTF-8, so no name contains it."""


def json_table(reply: Any, table: Table) -> Response:
    """Send `reply`, whose last field is an empty list, with the table's rows in that list."""
    if sum(map(len, table.values())) > _CELLS_AT_A_TIME:
        return json_tables(reply, [table])
    name, row = _list_field(reply.__class__)
    setattr(reply, name, _rows(row, table))
    return Json(reply)


def json_tables(reply: Any, tables: Iterable[Table]) -> Response:
    """Like `json_table`, for rows that come in several tables. Each is computed as it is sent."""
    _, row = _list_field(reply.__class__)
    return json_lists(reply, (_rows(row, part) for table in tables for part in _parts(table)))


def json_lists(reply: Any, lists: Iterable[list[Any]]) -> Response:
    """Like `json_tables`, for rows that come as lists of objects. No list may be empty."""

    def pieces() -> Iterator[bytes]:
        yield encode(reply).removesuffix(b"]}")
        for number, items in enumerate(lists):
            yield b"," if number else b""
            yield encode(items)[1:-1]
        yield b"]}"

    return Stream(pieces(), "application/json")


def geojson_points(members: dict[str, Any], row: type, table: Table) -> Response:
    """Send a feature collection with these `members`, and a point at each `lon` and `lat`."""

    def features(part: Table) -> list[msgspec.Struct]:
        coordinates = zip(part["lon"].tolist(), part["lat"].tolist(), strict=True)
        points = map(_struct_type("type", "coordinates"), repeat("Point"), coordinates)
        feature = _struct_type("type", "geometry", "properties")
        return list(map(feature, repeat("Feature"), points, _rows(row, part)))

    collection = {"type": "FeatureCollection", **members, "features": []}
    return json_lists(collection, map(features, _parts(table)))


def csv_file(row: type, tables: Iterator[Table]) -> Response:
    """Send the tables as one CSV file. The first field of `row` must be a time."""

    def pieces() -> Iterator[bytes]:
        table = next(tables, {})
        names = _column_names(row, table)
        yield ",".join(names).encode()
        while table:
            yield from map(_csv_lines, _parts({name: table[name] for name in names}))
            table = next(tables, {})
        yield b"\r\n"

    return Stream(pieces(), "text/csv")


@cache
def _list_field(reply: type) -> tuple[str, type]:
    """The name of a reply's last field, and the class of the rows in it."""
    last = fields(reply)[-1]
    return last.name, get_args(last.type)[0]


def _column_names(row: type, table: Table) -> list[str]:
    return [it.name for it in fields(row) if it.default is MISSING or it.name in table]


@cache
def _time_columns(row: type) -> set[str]:
    return {it.name for it in fields(row) if datetime in (it.type, *get_args(it.type))}


def _parts(table: Table) -> Iterator[Table]:
    rows = _CELLS_AT_A_TIME // len(table)
    for start in range(0, len(next(iter(table.values()))), rows):
        yield {name: column[start : start + rows] for name, column in table.items()}


def _rows(row: type, table: Table) -> list[msgspec.Struct]:
    names, times = _column_names(row, table), _time_columns(row)
    columns = (
        _convert_times(table[name], _moments) if name in times else table[name].tolist()
        for name in names
    )
    return list(map(_struct_type(*names), *columns))


@cache
def _struct_type(*names: str) -> type[msgspec.Struct]:
    """A struct type with these fields. Structs are built and encoded 3 times as fast as dicts."""
    return msgspec.defstruct("Row", names, gc=False)


def _csv_lines(table: Table) -> bytes:
    """Write the rows as CSV, with a line break before each.

    All the cells are encoded as one flat JSON array, which puts commas between them. Each row's
    first cell starts with `_LINE_START`. That byte and the one before it are then set to CR LF.
    """
    (_, times), *others = table.items()
    cells: list[Any] = [None] * (len(times) * len(table))
    cells[:: len(table)] = _convert_times(times, _first_cells)
    for number, (name, column) in enumerate(others, 1):
        values = column.tolist()
        if name == "location":
            values = map(_name_cell, values)
        elif (missing := ~np.isfinite(column)).any():
            values = np.where(missing, _EMPTY_CELL, column).tolist()
        cells[number :: len(table)] = values
    text = np.frombuffer(encode(cells), np.uint8)[:-1].copy()
    starts = np.flatnonzero(text == ord(_LINE_START))
    text[starts - 1], text[starts] = b"\r\n"
    return text.tobytes()


def _convert_times(times: Array, convert: Callable[[list[float]], Iterable[object]]) -> list[Any]:
    """Convert a column of times. Many rows share a time, so each is converted only once."""
    distinct, indexes = np.unique(times, return_inverse=True)
    converted: list[Any] = np.fromiter(convert(distinct.tolist()), object)[indexes].tolist()
    return converted


def _moments(times: list[float]) -> list[datetime | None]:
    return [None if math.isnan(time) else moment(time) for time in times]


def _first_cells(times: list[float]) -> Iterator[Raw]:
    stamps = encode(_moments(times)).strip(b'["]').split(b'","')
    return map(Raw, map(_LINE_START.__add__, stamps))


@lru_cache(maxsize=10_000)
def _name_cell(name: str) -> Raw:
    """Quote a name as RFC 4180 asks, and keep a spreadsheet from running it as a formula."""
    cell = inert(name)
    if re.search(r'[",\r\n]', cell):
        cell = '"' + cell.replace('"', '""') + '"'
    return Raw(cell.encode())
