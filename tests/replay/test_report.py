import base64
import io
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.image import imread

from replay.comparing.comparison import compare_quantities
from replay.comparing.verdict import decide
from replay.playing.policies import by_name
from replay.playing.runner import Runner
from replay.playing.scenario import prepare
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
    runner = Runner(prepare([table]), by_name(["evar-raptor"]), 1)
    comparisons = compare_quantities(runner, sweep=[1, 2], **questions)
    verdict = decide(comparisons)
    return Page(comparison_page(comparisons, verdict, locations)), verdict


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
    assert {"target 0.6", str(verdict.k), "round robin"} <= page.words_in_charts()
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
