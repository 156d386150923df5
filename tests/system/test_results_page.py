"""The benchmarks write docs/results.md, and never skip a table or lose one."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks import harness, page
from benchmarks.__main__ import main


def place(name, content="\n"):
    return f"<!-- table: {name} -->{content}<!-- end -->\n"


@pytest.fixture
def results(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "PAGE", tmp_path / "results.md")
    return page.PAGE


def test_the_page_and_the_benchmarks_name_the_same_tables():
    places = [found["name"] for found in page.PLACE.finditer(page.PAGE.read_text("utf-8"))]
    benchmarks = [name for group in harness.GROUPS for name in harness.find(group)]
    assert sorted(places) == sorted(benchmarks)


def test_no_table_of_figures_stands_outside_a_place():
    prose = page.PLACE.sub("", page.PAGE.read_text("utf-8"))
    cells = [cell.strip() for line in prose.splitlines() for cell in line.split("|")[1:-1]]
    assert [cell for cell in cells if cell.replace(".", "").replace(",", "").isdigit()] == []


def test_a_table_with_a_new_header_replaces_the_old_one_and_nothing_else(results):
    old, other = "\n| old |\n| --- |\n" + "| 1 |\n" * 50, place("ab", "\n| kept |\n")
    results.write_text(f"Before.\n{place('a', old)}{other}After.\n")
    page.write("a", "| new \\* |")
    text = results.read_text()
    assert text.startswith("Before.\n<!-- table: a -->\n\n| new \\* |\n\n<sub>`a`: ")
    assert text.endswith(f"</sub>\n\n<!-- end -->\n{other}After.\n")


@pytest.mark.parametrize(
    "text",
    [place("b"), place("a") * 2, "<!-- table: a -->\n" + place("b")],
    ids=["none", "two", "no end"],
)
def test_a_table_needs_exactly_one_place(results, text):
    results.write_text(text)
    with pytest.raises(harness.BenchmarkError, match="places for the table a"):
        page.write("a", "| new |")
    assert results.read_text() == text


def test_writers_of_different_tables_keep_each_others_work(results):
    names = [f"t{number}" for number in range(200)]
    results.write_text("".join(map(place, names)))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(page.write, names, [f"| {name} |" for name in names]))
    text = results.read_text()
    assert [name for name in names if f"| {name} |" not in text] == []


def test_a_failed_table_fails_the_run_but_the_others_are_written(results, monkeypatch):
    def broken(options):
        yield ["half"]
        raise ValueError

    def working(options):
        return [["header"], ["cell"]]

    tables = {"broken": broken, "placeless": working, "good": working, "unasked": working}
    monkeypatch.setattr(harness, "find", lambda group: tables)
    monkeypatch.setattr(sys, "argv", ["benchmarks", "broken", "placeless", "good", "--write"])
    untouched = place("broken") + place("unasked")
    results.write_text(untouched + place("good"))
    with pytest.raises(SystemExit, match=r"failed: broken placeless$"):
        main()
    expected = f"{untouched}<!-- table: good -->\n\n| header |\n| --- |\n| cell |\n"
    assert results.read_text().startswith(expected)
