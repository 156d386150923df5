"""One small table, saved in the ways that people and programs save it."""

import bz2
import gzip
import lzma
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from replay.datasets import load
from replay.tables import DataError, ReadOptions, limits

HEADER = "time,dock,roof"
ROWS = [
    "2024-01-31 00:00,1.5,-2",
    "2024-01-31 01:00,2.25,",
    "2024-01-31 02:00,0,1200.5",
    "2024-01-31 03:00,4,7",
]
PLAIN = "\n".join([HEADER, *ROWS]) + "\n"
VALUES = [[1.5, -2], [2.25, np.nan], [0, 1200.5], [4, 7]]
TIMES = 1706659200 + 3600 * np.arange(4)
FRAME = pd.DataFrame(VALUES, columns=["dock", "roof"]).assign(time=pd.to_datetime(TIMES, unit="s"))


def assert_is_the_table(table):
    assert table.locations == ["dock", "roof"]
    assert_array_equal(table.times, TIMES)
    assert_array_equal(table.values, VALUES)
    assert table.step_seconds == 3600


SAVED = {
    "plain": PLAIN,
    "BOM and CRLF": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "CR": PLAIN.replace("\n", "\r"),
    "tabs": PLAIN.replace(",", "\t"),
    "pipes": PLAIN.replace(",", "|"),
    "spaces": PLAIN.replace(" ", "T").replace(",\n", ",NA\n").replace(",", "   "),
    "padding": PLAIN.replace(",", " , "),
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "thousands points": PLAIN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
    "thousands commas": PLAIN.replace("1200.5", '"1,200.5"'),
    "minus sign": PLAIN.replace(",-2", ",−2"),
    "spreadsheet error": PLAIN.replace(",\n", ",#DIV/0!\n"),
    "infinity": PLAIN.replace(",\n", ",-INF\n"),
    "short row": PLAIN.replace(",\n", "\n"),
    "trailing separator": PLAIN.replace("\n", ",\n"),
    "trailing separator on data": [HEADER, *(row + "," for row in ROWS)],
    "title": ["Site report", "", HEADER, *ROWS],
    "sep line": ["sep=,", HEADER, *ROWS],
    "details with dates": ["From,2024-01-31", "To,2024-02-01", "Height,12", HEADER, *ROWS],
    "details that start with dates": ["2024-02-01,exported", HEADER, *ROWS],
    "details as a table": ["lat,lon,timezone", "52.1,4.3,GMT", "", HEADER, *ROWS],
    "a dated table above": [
        "probe,height,date fitted",
        "P1,2.5,2020-01-14",
        "",
        ",dock,roof",
        *ROWS,
    ],
    "group names": [",Outside,", HEADER, *ROWS],
    "units row": [HEADER, "UTC,°C,°C", *ROWS],
    "commented header and units": ["#" + HEADER, "#date,m/s,m/s", *ROWS],
    "commented header": ["# made by a logger", "# " + HEADER, *ROWS],
    "blank rows": ["", HEADER, "", ROWS[0], "  ", ",,", *ROWS[1:], ",,"],
    "comment between rows": [HEADER, ROWS[0], "# restart 3", *ROWS[1:]],
    "totals": [HEADER, *ROWS, "Total,7.75,1205.5", "(4 rows)"],
    "two exports joined": [HEADER, *ROWS[:3], HEADER, *ROWS[2:]],
    "newest first": [HEADER, *reversed(ROWS)],
    "unnamed time": [",dock,roof", *ROWS],
    "unnamed index": ["," + HEADER, *(f"{n},{row}" for n, row in enumerate(ROWS))],
    "remarks": [HEADER + ",by", *(row + ',"one, two"' for row in ROWS)],
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_reads_the_same_however_it_was_saved(read, content):
    assert_is_the_table(read(content))


@pytest.mark.parametrize(("ending", "library"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed(read, refusal, ending, library):
    packed = library.compress(PLAIN.encode())
    table = read(packed, f"log.csv.{ending}")
    assert_is_the_table(table)
    assert table.name == "log"
    assert "cut short" in refusal(packed[:-12], f"log.csv.{ending}")


def test_encodings(read, refusal):
    assert "`encoding='utf-16'`" in refusal(PLAIN.encode("utf-16"))
    assert_is_the_table(read(PLAIN.encode("utf-16"), encoding="utf-16"))
    windows = PLAIN.replace("dock", "Küche").encode("cp1252")
    assert read(windows, encoding="cp1252").locations[0] == "Küche"
    assert any("`encoding" in note for note in read(windows).notes)


@pytest.mark.parametrize("zone", [None, "Asia/Kolkata"])
def test_parquet_with_times_as_its_index(tmp_path, zone):
    frame = FRAME.set_index("time")
    (frame.tz_localize("UTC").tz_convert(zone) if zone else frame).to_parquet(
        tmp_path / "a.parquet"
    )
    assert_is_the_table(load(tmp_path / "a.parquet"))


def test_workbook_finds_its_table(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.XLSX", engine="openpyxl") as book:
        pd.DataFrame({"About": ["Two probes"]}).to_excel(book, sheet_name="About", index=False)
        FRAME.to_excel(book, sheet_name="Log", index=False, startrow=2, startcol=1)
    assert_is_the_table(load(tmp_path / "a.XLSX"))


def test_workbook_with_date_and_time_apart(tmp_path):
    apart = FRAME.assign(day=FRAME.time.dt.normalize(), time=FRAME.time.dt.time)
    apart.to_excel(tmp_path / "a.xlsx", index=False)
    assert_is_the_table(load(tmp_path / "a.xlsx"))


def test_workbook_with_two_tables_asks_which(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        FRAME.assign(dock=9).to_excel(book, sheet_name="Old", index=False)
        FRAME.to_excel(book, sheet_name="New", index=False)
    with pytest.raises(DataError, match=r"'Old', 'New'.*`sheet"):
        load(tmp_path / "a.xlsx")
    assert_is_the_table(load(tmp_path / "a.xlsx", ReadOptions(sheet="New")))


def test_workbook_with_a_cell_in_the_far_corner_is_refused(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        FRAME.to_excel(book, sheet_name="Log")
        book.sheets["Log"]["XFD9000"] = 1
    with pytest.raises(DataError, match="9,000 rows by 16,384 columns"):
        load(tmp_path / "a.xlsx")


def test_names(read):
    assert read(ROWS).locations == ["column 2", "column 3"]
    assert read(["time,007,7", *ROWS]).locations == ["007", "7"]
    assert read(["time,a,a", *ROWS]).locations == ["a (column 2)", "a (column 3)"]
    assert read([",dock,roof", "time,T,T", *ROWS]).locations == ["dock T", "roof T"]
    assert read(["time,dock,roof", "x,s1,s2", *ROWS], header_row="2").locations == ["s1", "s2"]


def test_units_in_cells(read, refusal):
    rows = ["time,a,b", "2024-01-01,1.5 kW,2 kW", "2024-01-02,3 kW,4.5 kW"]
    table = read(rows)
    assert (table.values.tolist(), table.unit) == ([[1.5, 2], [3, 4.5]], "kW")
    assert "'900 W' is not a number in kW" in refusal([*rows, "2024-01-03,900 W,1 kW"])


def test_a_mark_that_could_be_either_is_asked_about(read, refusal):
    rows = ["time;a", "2024-01-01;1,250", "2024-01-02;987"]
    assert "`decimal" in refusal(rows)
    assert "`decimal" in refusal([row.replace(",", ".") for row in rows])
    assert read(rows, decimal=",").values[0, 0] == 1.25
    assert read(rows, decimal=".").values[0, 0] == 1250


LONG_ENOUGH = [f"2024-01-01 {n // 60:02}:{n % 60:02},{n}.5,2" for n in range(700)]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", ["empty"]),
        (HEADER, ["no rows"]),
        (PLAIN.replace("2.25", "ERR"), ["row 3", "'dock'", "`missing='ERR'`"]),
        (PLAIN.replace("2.25,", "2,25,3"), ["row 3", "more values"]),
        ([HEADER, *LONG_ENOUGH, "2024-01-02 00:00,2,25,3"], ["line 702"]),
        (PLAIN.replace("2.25", '"2.25'), ["quote"]),
        (PLAIN.replace("2.25", "2\0\0.25"), ["line 3", "NUL"]),
        ([HEADER, *ROWS[:2], "time,roof,dock", *ROWS[2:]], ["row 4"]),
        ([HEADER, *LONG_ENOUGH[:9], "", "day,rain", *ROWS], ["second table", "`header_row='12'`"]),
        ([HEADER, ROWS[0]], ["one step"]),
    ],
)
def test_damage_is_refused_with_its_place(refusal, content, words):
    message = refusal(content)
    assert all(word in message for word in ["log.csv", *words]), message


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.nc", "a.csv.gz", "a.zip", "a.json"])
def test_a_file_that_is_not_what_its_name_says(refusal, name):
    assert "cannot be read" in refusal(PLAIN, name)


def test_an_option_that_cannot_apply_is_refused(refusal):
    assert "`sheet` does not apply" in refusal(PLAIN, sheet="Log")
    assert "`thin` does not apply" in refusal(PLAIN, thin="2")


@pytest.mark.parametrize(("limit", "size"), [("BYTES", 50), ("CELLS", 10), ("LOCATIONS", 1)])
def test_limits(refusal, monkeypatch, limit, size):
    monkeypatch.setattr(limits, f"MAX_{limit}", size)
    assert "limit" in refusal(gzip.compress(PLAIN.encode()), "log.csv.gz")


def test_exports_joined_with_their_titles_and_units(read):
    heading = ["Site report,2", HEADER, "UTC,°C,°C"]
    assert_is_the_table(read([*heading, *ROWS[:2], *heading, *ROWS[2:]]))


def test_a_gap_between_spaces_is_not_filled_from_the_next_column(refusal):
    assert "row 3 lacks a value" in refusal(PLAIN.replace(" ", "T").replace(",", " "))


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("split", ["by period", "by column", "by file name"])
def test_a_folder_or_a_zip_archive(tmp_path, split, zipped):
    folder = tmp_path / "logs"
    folder.mkdir()
    (folder / "README.md").write_text("Two probes")
    (folder / ".DS_Store").write_bytes(bytes(9))
    for rows, name in ((slice(2), "dock"), (slice(2, 4), "roof")):
        part = FRAME[rows] if split == "by period" else FRAME[["time", name]]
        part = part.rename(columns={name: "level"} if split == "by file name" else {})
        part.to_csv(folder / f"{name}.csv", index=False)
    assert_is_the_table(load(shutil.make_archive(folder, "zip", folder) if zipped else folder))


def test_damage_in_a_folder_names_its_file(tmp_path):
    (tmp_path / "a.csv").write_text(PLAIN)
    (tmp_path / "b.csv").write_text(PLAIN.replace("01-31", "02-01").replace("2.25", "ERR"))
    with pytest.raises(DataError, match=r"row 3 of b\.csv, column 'dock'"):
        load(tmp_path)


@pytest.mark.parametrize(("name", "lines"), [("a.jsonl", True), ("a.json", False)])
def test_json_rows(read, refusal, name, lines):
    rows = FRAME.melt("time", var_name="location")
    text = rows.to_json(orient="records", lines=lines, date_format="iso", indent=0 if lines else 2)
    assert_is_the_table(read(text, name))
    assert "JSON" in refusal(text[:-9], name)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits mapped memory this way")
def test_a_small_file_needs_little_memory(tmp_path):
    (tmp_path / "a.csv").write_text(PLAIN)
    code = (
        "import resource, sys; resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9));"
        "from replay.datasets import load; print(load(sys.argv[1]).locations)"
    )
    out = subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.csv"], text=True)
    assert out == "['dock', 'roof']\n"
