"""Read each file format, and DataFrames, into a `Sheet` of text."""

import bz2
import csv
import gzip
import io
import lzma
import re
import warnings
import zipfile
import zlib
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError

from replay.errors import DataError
from replay.tables import limits
from replay.tables.dates import is_date
from replay.tables.numbers import is_number
from replay.tables.options import ReadOptions
from replay.tables.sheet import TOP_ROWS, Sheet, distinct_names, name_columns, unpivot_times
from replay.wording import listing, option

COMPRESSED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_ROWS = dict[str, Any] | list[dict[str, Any]]
AnyPath = Path | zipfile.Path


def read_sheet(path: Path, options: ReadOptions) -> Sheet:
    """Read a file's cells. The files in a folder or a zip archive are stacked into one sheet."""
    if path.is_dir():
        return _stack({str(file.relative_to(path)): file for file in path.rglob("*")}, options)
    if path.suffix.lower() != ".zip":
        return _read_file(path, options)
    try:
        with zipfile.ZipFile(path) as archive:
            limits.check_bytes(sum(part.file_size for part in archive.infolist()))
            return _stack({n: zipfile.Path(archive, n) for n in archive.namelist()}, options)
    except (zipfile.BadZipFile, RuntimeError) as error:  # RuntimeError: it has a password
        raise DataError(f"it cannot be read as a zip archive ({error}).") from error


def _stack(files: Mapping[str, AnyPath], options: ReadOptions) -> Sheet:
    names = [n for n in sorted(files) if files[n].is_file() and not re.search(r"(^|/)[.~]", n)]
    if not names:
        raise DataError("it holds no files.")
    # Only files with the commonest ending are read, which leaves out a README or a photograph.
    endings = Counter(files[name].suffix.lower() for name in names)
    ending = max(endings, key=lambda each: (endings[each], each in (".csv", *FORMATS)))
    sheets, stacked = {}, Sheet(pd.DataFrame())
    for name in (name for name in names if files[name].suffix.lower() == ending):
        try:
            sheets[name] = sheet = _read_file(files[name], options)
        except DataError as error:
            raise DataError(f"{name}: {error}") from error
        if any(stacked.units.setdefault(key, unit) != unit for key, unit in sheet.units.items()):
            raise DataError(f"{name} states other units than the files before it. Convert it.")
        sheet.cells.index = sheet.cells.index.astype("str") + f" of {name}"
        stacked.notes += sheet.notes
        stacked.heading += [row for row in sheet.heading if row not in stacked.heading]
        limits.check_file_shape(sum(len(s.cells) for s in sheets.values()), sheet.cells.shape[1])
    if skipped := [name for name in names if name not in sheets]:
        stacked.notes.append(f"Ignored (not {ending} files): {listing(skipped)}.")
    stacked.cells = pd.concat([each.cells for each in sheets.values()]).fillna("")
    shared = set.intersection(*(set(each.cells) for each in sheets.values()))
    if len(sheets) > 1 and len(shared) > 1 and "file" not in stacked.cells:
        # If each logger wrote its own file, the file's name may be all that names the location.
        rows = [len(each.cells) for each in sheets.values()]
        stacked.cells["file"] = pd.Index(list(sheets)).str.removesuffix(ending).repeat(rows)
    stacked.separator = sheet.separator
    return stacked


def _read_file(path: AnyPath, options: ReadOptions) -> Sheet:
    ending = Path(path.stem if path.suffix.lower() in COMPRESSED else path.name).suffix.lower()
    return unpivot_times(FORMATS.get(ending, read_delimited)(decompressed(path), options))


def decompressed(path: AnyPath) -> bytes:
    """A file's bytes, decompressed if its name ends in .gz, .bz2 or .xz."""
    data = io.BytesIO()
    try:
        with path.open("rb") as raw, COMPRESSED.get(path.suffix.lower(), nullcontext)(raw) as file:
            while data.write(file.read(2**24)):
                limits.check_bytes(data.tell())
    except (EOFError, zlib.error, lzma.LZMAError) as error:
        raise DataError(f"the archive is damaged or cut short ({error}).") from error
    return data.getvalue()


def read_delimited(data: bytes, options: ReadOptions) -> Sheet:
    options.refuse("a text file", "sheet")
    try:
        # A byte that is not UTF-8, such as Windows' degree sign, appears in the column's name as an
        # escape such as \xb0.
        text = io.TextIOWrapper(
            io.BytesIO(data), options.encoding or "utf-8-sig", errors="backslashreplace"
        )
        top = list(islice(text, TOP_ROWS))
    except (LookupError, UnicodeError) as error:
        raise DataError(
            f"{option('encoding', options.encoding)} cannot be used: {error}."
        ) from error
    if not any(line.strip() for line in top):
        raise DataError("the file is empty.")
    if "\0" in top[0]:
        raise DataError(
            f"it is not UTF-8 text. For Excel's 'Unicode text', pass {option('encoding', 'utf-16')}"
            ". Other formats are recognised by the file's ending: "
            f"{', '.join([*FORMATS, '.nc', '.zip', *COMPRESSED])}."
        )
    if not options.encoding and (damage := data.find(b"\0")) >= 0:
        line = data.count(b"\n", 0, damage) + 1
        raise DataError(f"line {line} holds NUL bytes, perhaps from a power cut. Delete them.")
    try:
        separator = _separator(top)
        width = max(map(len, _split(top, separator)))
        limits.check_file_shape(data.count(b"\n") or data.count(b"\r"), width)
        text.seek(0)
        grid = pd.read_csv(
            text,
            sep=separator,
            header=None,
            names=range(width),
            dtype=pd.ArrowDtype(pa.large_string()),  # three times as fast as "str"
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except (pd.errors.ParserError, csv.Error) as error:
        cause = str(error).rpartition("C error: ")[2].strip()
        raise DataError(f"{cause}. Look there for a stray quote or separator.") from error
    sheet = name_columns(grid, options)
    sheet.separator = separator
    if any("\\x" in "".join(line) for line in top):
        sheet.notes.append(f"Some names are not UTF-8; try {option('encoding', 'cp1252')}.")
    return sheet


def _split(lines: list[str], separator: str) -> list[list[str]]:
    return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))


def _separator(top: list[str]) -> str:
    """The separator that splits the lines into the most cells that are valid dates or numbers."""
    lines = [line for line in top if line.strip()][-20:]

    def merit(separator: str) -> int:
        rows = [row[:50] for row in _split(lines, separator) if len(row) > 1]
        cells = [cell.strip()[:100] for row in rows for cell in row]
        # Splitting '4,5' at its decimal comma wrongly gives two numbers, so a count of numbers is
        # weak evidence. A date counts for much more.
        return 50 * sum(map(is_date, cells)) + sum(map(is_number, cells))

    best = max("\t;,|", key=merit)
    return best if merit(best) or not merit(" ") else " "


def read_workbook(data: bytes, options: ReadOptions) -> Sheet:
    file = io.BytesIO(data)
    try:
        if zipfile.is_zipfile(file):
            _check_workbook_size(file)
        with pd.ExcelFile(io.BytesIO(data), "calamine") as book, warnings.catch_warnings():
            # This warning is about the way in which pandas itself calls calamine.
            warnings.filterwarnings("ignore", "The default load_merged_cells")
            titles = [str(title) for title in book.sheet_names]
            if options.sheet is not None and options.sheet not in titles:
                raise DataError(f"{option('sheet', options.sheet)} is not among {listing(titles)}.")
            grids = {
                title: pd.read_excel(book, title, header=None, dtype="str", na_filter=False)
                for title in ([options.sheet] if options.sheet else titles)
            }
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(f"it cannot be read as a workbook ({error}).") from error

    sheets, refusal = {}, DataError("the workbook is empty.")
    for title, grid in grids.items():
        try:
            if not grid.empty:
                sheets[title] = name_columns(grid.fillna(""), options)
        except DataError as error:
            refusal = error
    if not sheets:
        raise refusal
    tables = [title for title, sheet in sheets.items() if len(sheet.cells) > 2] or list(sheets)
    dated = [title for title in tables if any(map(is_date, sheets[title].cells.iloc[0]))]
    title, *others = found = dated or tables
    if others:
        raise DataError(f"several sheets hold data: {listing(found)}. Pass {option('sheet')}.")
    if len(titles) > 1:
        sheets[title].notes.append(f"Read the sheet {title!r} ({option('sheet')}).")
    return sheets[title]


def _check_workbook_size(file: io.BytesIO) -> None:
    """Refuse a workbook that is too large, before reading it.

    Calamine allocates every cell up to a sheet's last row and column, even the empty ones.
    """
    with zipfile.ZipFile(file) as book:
        limits.check_bytes(sum(part.file_size for part in book.infolist()))
        for name in book.namelist():
            with book.open(name) as part:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096))
            if corner:
                letters = enumerate(reversed(corner[1]))
                columns = sum((letter - ord("@")) * 26**place for place, letter in letters)
                limits.check_file_shape(int(corner[2]), columns)


def read_parquet(data: bytes, options: ReadOptions) -> Sheet:
    options.refuse("a Parquet file", "sheet", "header_row", "decimal", "encoding")
    try:
        with pq.ParquetFile(pa.BufferReader(data)) as file:
            limits.check_file_shape(file.metadata.num_rows, file.metadata.num_columns)
            table = file.read()
    except pa.ArrowException as error:
        raise DataError(f"it cannot be read as Parquet ({error}).") from error
    return read_frame(table.to_pandas(ignore_metadata=True, types_mapper=pd.ArrowDtype))


def read_json(data: bytes, options: ReadOptions) -> Sheet:
    options.refuse("JSON", "sheet", "header_row", "encoding")
    try:
        lines = msgspec.json.Decoder(_ROWS).decode_lines(data.removeprefix(BOM_UTF8))
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise DataError(f"it cannot be read as JSON with one object per row ({error}).") from error
    rows = [row for line in lines for row in (line if isinstance(line, list) else [line])]
    return read_frame(pd.json_normalize(rows))


def read_frame(frame: pd.DataFrame) -> Sheet:
    """A DataFrame's cells as text, so that it is read by the same rules as a file."""
    limits.check_file_shape(*frame.shape)
    if any(frame.index.names) or not isinstance(frame.index, pd.RangeIndex):
        frame = frame.reset_index(allow_duplicates=True)
    names = [" ".join(map(str, n)) if isinstance(n, tuple) else str(n) for n in frame.columns]
    names = distinct_names([name.strip() for name in names])
    cells = {name: _as_text(frame.iloc[:, place]) for place, name in enumerate(names)}
    return Sheet(pd.DataFrame(cells).set_axis(pd.RangeIndex(1, len(frame) + 1)))


def _as_text(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    try:
        text: pd.Series = pa.array(column).cast(pa.large_string()).to_pandas()
    except pa.ArrowException:  # the column mixes types, or holds lists
        text = column.reset_index(drop=True).map(str, na_action="ignore").astype("str")
    return text.fillna("").str.strip()


FORMATS: dict[str, Callable[[bytes, ReadOptions], Sheet]] = {
    **dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], read_workbook),
    **dict.fromkeys([".parquet", ".pq"], read_parquet),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], read_json),
}
"""The reader for each file ending. A file with any other ending is read as delimited text."""
