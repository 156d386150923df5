import base64
import io
import re
import shutil
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.image import imread
from playwright.sync_api import sync_playwright

from replay.comparing.study import study
from replay.comparing.verdict import decide
from replay.playing.loop import Poller
from replay.playing.policies import by_name
from replay.playing.scenario import prepare
from replay.report.document import document
from replay.report.pages import comparison_page

pytestmark = pytest.mark.slow

NAMES = ["<script>alert(1)</script>", "$\\frac{$", "温度\x0b計", '"><b>x']


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "srcset", "href")]

    def handle_data(self, data):
        self.text += data

    def images(self, kind):
        start = f"data:image/{kind};base64,"
        found = (each.removeprefix(start) for each in self.addresses if each.startswith(start))
        return [base64.b64decode(each) for each in found]

    def words_in_charts(self):
        images = self.images("svg+xml")
        return {text for image in images for text in ElementTree.fromstring(image).itertext()}


def report(table, locations=(), **questions):
    results = study(prepare([table]), by_name(["evar-raptor"]), 1, sweep=[1, 2], **questions)
    verdict = decide(results)
    return Page(comparison_page(results, verdict, locations)), verdict


def test_the_page_is_self_contained_and_keeps_users_text_as_text(walks):
    table = walks([1, 1, 1, 100], names=NAMES, missing=0.1)
    page, verdict = report(replace(table, name="<iframe>", unit="<u>$\\frac{$"))

    assert verdict.headline in page.text
    assert len(page.images("svg+xml")) + len(page.images("png")) == len(page.addresses)
    assert not page.tags & {"script", "iframe", "u", "link"}
    assert all(name in page.text for name in NAMES)
    assert "<u>$\\frac{$" in page.words_in_charts()
    assert f"{NAMES[3]} the location with the largest error" in page.text


def test_the_decision_comes_first_and_its_k_and_target_are_charted(restless):
    page, verdict = report(restless, max_error=0.6)
    assert page.text.index(verdict.request) < page.text.index("Error against k")
    assert {
        "target 0.6",
        f"advised: k = {verdict.settings['k']}",
        "round robin",
    } <= page.words_in_charts()
    assert "sequential" not in page.words_in_charts()


def test_every_row_is_named_in_full_and_gaps_are_marked_as_no_data(walks):
    names = [f"eui-70b3d57e-{number:02}-d005a1b0-greenhouse-north" for number in range(35)]
    table = walks([1] * 35, names=names)
    table.values[:, 0] = table.values[:60, 1] = table.values[::2, 2] = np.nan
    page, _ = report(table, locations=names[:1])

    assert all(name in page.text for name in names)
    opaque = [imread(io.BytesIO(strip))[0, :, 3].tolist() for strip in page.images("png")]
    assert opaque[:3] == [[0, 0, 0, 0], [0, 0, 1, 1], [1, 1, 1, 1]]
    assert "No data: it has no reading" in page.text
    assert not any("1970" in word for word in page.words_in_charts())


def test_drawing_starts_no_replay(walks, monkeypatch):
    results = study(prepare([walks()], above="p80"), by_name(["evar-raptor"]), sweep_best=[2, 4])
    monkeypatch.setattr(Poller, "poll", lambda *_: pytest.fail("a replay was started"))
    verdict = decide(results)
    assert verdict.headline in Page(comparison_page(results, verdict)).text
    assert document(results, verdict)["k"] == 1


@pytest.fixture
def written(cli, as_csv, tmp_path):
    """Writes a report with the command. Gives its path, and the JSON."""

    def write(table, *words):
        outputs = ("--in-process", "--json", "--report", "r.html")
        return tmp_path / "r.html", cli("run", as_csv(table), *words, *outputs).json

    return write


def test_with_a_target_everything_is_shown_at_the_k_that_is_advised(written, restless):
    words = ("--policy", "evar-raptor", "--max-error", 0.6, "--above", "p80", "--k", 5)
    path, printed = written(restless, *words)
    k, text = printed["decision"]["k"], Page(path.read_text()).text
    assert printed["k"] == k < 5
    assert set(re.findall(r"\b[Aa]t k = (\d+)", text)) == {str(k)}
    assert 5 in [each["k"] for each in printed["results"][0]["sweep"]]


def test_a_close_up_shows_the_event_however_long_ago(written, walks):
    table = walks([0.1] * 3, steps=600)
    table.values[200:204, 1] = [60, 85, 95, 70]
    path, _ = written(table, "--policy", "sequential", "--above", 30, "--sweep-k", 1)
    page = Page(path.read_text())
    close_ups = [each for each in page.images("svg+xml") if b"90% interval" in each]
    assert "probe 1 the location with the largest error" in page.text
    for image in close_ups:
        labels = [each for each in ElementTree.fromstring(image).itertext() if each.isdecimal()]
        assert max(map(int, labels)) >= 80
    assert close_ups


def test_the_key_names_every_colour_of_the_polls(written, walks):
    html = written(walks(steps=400), "--policy", "evar-raptor", "--sweep-k", 1)[0].read_text()
    pixels = np.hstack([imread(io.BytesIO(strip)) for strip in Page(html).images("png")])[0]
    drawn = {to_hex(pixel) for pixel in pixels}
    assert len(drawn) > 1
    assert drawn <= set(re.findall(r'<i style="background: (#\w+)', html))


OVERPRINTED = """() => {
  const boxes = [...document.querySelectorAll("text")].map(each => each.getBoundingClientRect());
  const meet = (a, b) =>
    a.left < b.right && b.left < a.right && a.top < b.bottom - 2 && b.top < a.bottom - 2;
  const edge = document.documentElement.getBoundingClientRect().right;
  return boxes.some((a, i) => a.right > edge || boxes.slice(0, i).some(b => meet(a, b)));
}"""
CUT_OFF = """() => [...document.querySelectorAll("td, th, pre")].some(each =>
  each.getBoundingClientRect().right > innerWidth || each.scrollWidth > each.clientWidth + 1)"""


def test_on_a_phone_no_number_is_cut_off_and_no_label_overprints(written, walks):
    program = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    crowded = [word for k in (1, 18, 19) for word in ("--sweep-k", k)]
    path, _ = written(walks([1] * 20, steps=60), "--above", "p90", "--seeds", 1, *crowded)
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=program).new_page()
        tab.set_viewport_size({"width": 320, "height": 700})
        tab.goto(path.as_uri())
        assert not tab.evaluate(CUT_OFF)
        tab.set_viewport_size({"width": 1000, "height": 700})
        for number, image in enumerate(Page(path.read_text()).images("svg+xml")):
            path.with_suffix(".svg").write_bytes(image)
            tab.goto(path.with_suffix(".svg").as_uri())
            assert not tab.evaluate(OVERPRINTED), f"chart {number}"
