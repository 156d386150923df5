"""The manual's commands work as written, its walkthroughs show what they say, and its links work.

`sh` and `python` blocks run in page order, against a fresh service. `console` blocks do not run.
"""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tests.support.processes import ROOT
from tests.support.service import Service

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.M | re.S)


def name_of(page):
    return str(page.relative_to(ROOT))


def script(page):
    """One Python program. Python blocks share its variables, and each `sh` block gets a shell."""
    parts = []
    for _, language, indented in BLOCK.findall(page.read_text()):
        code = textwrap.dedent(indented)
        if language == "python":
            parts.append(code)
        elif language == "sh":
            command = ["bash", "-e", "-o", "pipefail", "-c", code]
            parts.append(f"import subprocess; subprocess.run({command!r}, check=True)\n")
    return "".join(parts)


def run(page, tmp_path):
    """Runs the page's blocks in an empty folder, and returns what they printed."""
    work = tmp_path / "work"
    work.mkdir()
    (work / "examples").symlink_to(ROOT / "examples")
    (work / ".venv").symlink_to(sys.prefix)
    (work / ".curlrc").write_text("fail\nsilent\nshow-error\n")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with Service(tmp_path) as service:
        code = re.sub(r"(localhost|127\.0\.0\.1):8000", f"127.0.0.1:{service.port}", script(page))
        done = subprocess.run(
            [sys.executable, "-u", "-c", code],
            cwd=work,
            env=os.environ | {"PATH": path, "CURL_HOME": str(work)},
            capture_output=True,
            text=True,
            timeout=600,
        )
    print(done.stdout)
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout


def rows(printed, name, columns):
    """The numbers of each printed table row that starts with `name` and has so many columns."""
    found = re.findall(rf"^(?:{name})((?: +-?[\d.]+){{{columns}}})$", printed, re.M)
    return [[float(number) for number in row.split()] for row in found]


def the_frost_is_warned_of(printed):
    nights = re.findall(r"warning at (\S+), frost at (\S+), alarm at (\S+);", printed)
    assert len(nights) == 3
    for night in nights:
        warning, frost, alarm = (60 * int(it[:2]) + int(it[3:]) for it in night)
        assert 60 <= (frost - warning) % 1440 <= 360
        assert alarm == frost
    counts = re.findall(r"(\d+) nodes froze, (\d+) warned ahead, (\d+) false", printed)
    froze, warned, false = (sum(map(int, each)) for each in zip(*counts, strict=True))
    assert warned >= 0.9 * froze > 0
    assert false <= froze
    assert float(re.search(r"([\d.]+) reports a step", printed)[1]) == pytest.approx(3, rel=0.1)


def every_site_gets_its_minimum(printed):
    main_river, brooks = rows(printed, "mouth|quay|weir", 2), rows(printed, r"brook-\d", 2)
    assert sum(without for without, _ in main_river) > 52 * 3 / 2
    assert len(brooks) == 9
    assert min(without for without, _ in brooks) < 52 // 8
    assert min(with_minimum for _, with_minimum in brooks) >= 52 // 8
    assert int(re.search(r"Fewest visits to a site: (\d+)", printed)[1]) >= 52 // 8
    assert int(re.search(r"Longest wait at any site: (\d+)", printed)[1]) <= 8
    assert int(re.search(r"stored as 0.5: (\d+)", printed)[1]) > 0
    assert "Sent again: 1 rejected\nCorrected: 48.0\n" in printed
    _, means, true_means = zip(*rows(printed, r"\S+", 3), strict=True)
    assert means == pytest.approx(true_means, rel=0.2)
    [(kind, size)] = re.findall(r"Shifted: (\w+, a \w+) since \d+ Ju\w+, now (\S+)", printed)
    assert (kind, float(size)) == ("weir, a drift", pytest.approx(1.5, abs=0.2))
    assert "Shifts after the visit: 0" in printed
    low, high = map(float, re.search(r"Spawning bed: \S+ \((\S+) to (\S+)\)", printed).groups())
    assert low <= float(re.search(r"Its true value: (\S+)", printed)[1]) <= high < low + 1.5


def only_evar_field_beats_round_robin(printed):
    (*_, fewest), *_, (*_, most) = rows(printed, r"sim-\w+", 4)
    assert most > 2 * fewest
    [[*_, low, high]] = rows(printed, "LeastCertain", 4)
    assert low < 0 < high
    [[*_, high]] = rows(printed, "evar-field", 4)
    assert high < 0


CLAIMS = {
    DOCS / "walkthroughs/frost-alarm.md": the_frost_is_warned_of,
    DOCS / "walkthroughs/monitoring-programme.md": every_site_gets_its_minimum,
    DOCS / "walkthroughs/own-policy.md": only_evar_field_beats_round_robin,
}


@pytest.mark.slow
@pytest.mark.parametrize("page", CLAIMS, ids=name_of)
def test_a_walkthrough_shows_what_its_text_says(page, tmp_path):
    CLAIMS[page](run(page, tmp_path))


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [it for it in PAGES if script(it) and it not in CLAIMS], ids=name_of
)
def test_a_pages_commands_work(page, tmp_path):
    run(page, tmp_path)


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor, which may be empty, of each link within the project."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_a_pages_links_lead_to_a_file_and_a_heading(page):
    broken = [
        f"{target}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    linked = {target for target, _ in links(ROOT / "README.md")}
    assert [name_of(page) for page in PAGES[1:] if page not in linked] == []
