"""Tables as JSON or CSV. msgspec writes every figure, with no Python code run for each row."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import cache, lru_cache
from typing import Any

import msgspec
import numpy as np
from msgspec import Raw
from starlette.responses import Response

from scheduler import Array
from service.http.replies import Json
from service.http.streams import Stream
from service.queries import Table
from service.values.names import inert
from service.values.times import moment

_CELLS_AT_A_TIME = 20_000
_TIME_COLUMNS = ("time", "late_time", "wake_at", "at")
_EMPTY = np.fromiter([Raw(b"")], object)
_NEW_LINE = b"\xff"
"""Marks the first cell of a CSV line. UTF-8 never holds this byte, so no name does."""

_encode = msgspec.json.Encoder().encode


def json_table(head: dict[str, Any], key: str, table: Table) -> Response:
    """`head`, with the table under `key` as a list of objects."""
    if sum(map(len, table.values())) <= _CELLS_AT_A_TIME:
        return Json(head | {key: _objects(table)})
    return json_tables(head, key, [table])


def json_tables(head: dict[str, Any], key: str, tables: Iterable[Table]) -> Response:
    """The same for tables that follow one another, each worked out when it is needed."""
    return json_lists(head, key, (_objects(part) for table in tables for part in _parts(table)))


def json_lists(head: dict[str, Any], key: str, lists: Iterable[list[Any]]) -> Response:
    """`head`, with the items of all the lists under `key`. No list may be empty."""

    def pieces() -> Iterator[bytes]:
        yield _encode(head | {key: []})[:-2]
        for number, items in enumerate(lists):
            yield b"," if number else b""
            yield _encode(items)[1:-1]
        yield b"]}"

    return Stream(pieces(), "application/json")


def csv_table(tables: Iterable[Table]) -> Response:
    """Tables that follow one another, as one CSV file. Their first column must be a time."""

    def pieces() -> Iterator[bytes]:
        for number, table in enumerate(tables):
            if not number:
                yield ",".join(table).encode()
            yield from map(_lines, _parts(table))
        yield b"\r\n"

    return Stream(pieces(), "text/csv")


def _parts(table: Table) -> Iterator[Table]:
    rows = _CELLS_AT_A_TIME // len(table)
    for start in range(0, len(next(iter(table.values()))), rows):
        yield {name: column[start : start + rows] for name, column in table.items()}


def _objects(table: Table) -> list[msgspec.Struct]:
    columns = (
        _spelled(column, _moments) if name in _TIME_COLUMNS else column.tolist()
        for name, column in table.items()
    )
    return list(map(_row_type(*table), *columns))


@cache
def _row_type(*columns: str) -> type[msgspec.Struct]:
    """A struct is built and written three times as fast as a dict."""
    return msgspec.defstruct("Row", columns, gc=False)


def _lines(table: Table) -> bytes:
    """The rows as CSV, each with the line break before it.

    All the cells are written as one JSON array, which already has the commas between them.
    """
    (_, times), *others = table.items()
    cells: list[Any] = [None] * (len(times) * len(table))
    cells[:: len(table)] = _spelled(times, _first_cells)
    for number, (name, column) in enumerate(others, 1):
        values = column.tolist()
        if name == "location":
            values = map(_name_cell, values)
        elif (missing := ~np.isfinite(column)).any():
            values = np.where(missing, _EMPTY, column).tolist()
        cells[number :: len(table)] = values
    text = np.frombuffer(_encode(cells), np.uint8)[:-1].copy()
    starts = np.flatnonzero(text == ord(_NEW_LINE))
    text[starts - 1], text[starts] = b"\r\n"  # over the comma or bracket, and the mark
    return text.tobytes()


def _spelled(times: Array, spell: Callable[[list[float]], Iterable[object]]) -> list[Any]:
    """What `spell` makes of each time. Rows often share their time, which is then spelled once."""
    distinct, places = np.unique(times, return_inverse=True)
    spelled: list[Any] = np.fromiter(spell(distinct.tolist()), object)[places].tolist()
    return spelled


def _moments(times: list[float]) -> list[datetime | None]:
    return [None if math.isnan(time) else moment(time) for time in times]


def _first_cells(times: list[float]) -> Iterator[Raw]:
    stamps = _encode(_moments(times)).strip(b'["]').split(b'","')
    return map(Raw, map(_NEW_LINE.__add__, stamps))


@lru_cache(maxsize=10_000)
def _name_cell(name: str) -> Raw:
    """Quoted as RFC 4180 asks, and never read as a formula."""
    cell = inert(name)
    if re.search(r'[",\r\n]', cell):
        cell = '"' + cell.replace('"', '""') + '"'
    return Raw(cell.encode())
