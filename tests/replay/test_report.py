import base64
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from replay.report import study_page
from replay.runner import Runner
from replay.study import conduct
from replay.verdict import verdict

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

    def words_in_charts(self):
        images = (base64.b64decode(address.partition(",")[2]) for address in self.addresses)
        return {text for image in images for text in ElementTree.fromstring(image).itertext()}


@pytest.fixture
def study(walks):
    table = replace(walks([1, 1, 1, 100], names=NAMES, missing=0.1), name="<iframe>", unit="<u>")
    return conduct(Runner(table), 1, ["evar-raptor"], sweep=[1, 2], keep_runs=True)


def test_the_page_is_self_contained_and_keeps_users_text_as_text(study):
    page = Page(study_page(study, locations=NAMES[:1]))

    assert verdict(study)[0] in page.text
    # Five charts, each wide and narrow.
    assert len(page.addresses) == 10
    assert all(address.startswith("data:image/svg+xml;") for address in page.addresses)
    assert not page.tags & {"script", "iframe", "u", "link"}
    assert NAMES[0] in page.text
    assert page.words_in_charts() >= {"$\\frac{$", "温度 計", '"><b>x'}


def test_by_default_the_worst_location_is_among_those_shown(study):
    assert f"{NAMES[3]} the location with the largest error" in Page(study_page(study)).text
