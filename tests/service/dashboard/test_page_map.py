"""The map's surface, and reading it by mouse, touch and keyboard."""

import re

import pytest
from playwright.sync_api import expect

from tests.service.dashboard.networks import field

pytestmark = pytest.mark.slow

PIXEL_UNDER = """spot => {
    const canvas = document.getElementById("surface");
    const [whole, box] = [canvas, spot].map(each => each.getBoundingClientRect());
    const [x, y] = [box.x + box.width / 2 - whole.x, box.y + box.height / 2 - whole.y];
    return [...canvas.getContext("2d").getImageData(x, y, 1, 1).data];
}"""


def spot(page, name):
    return page.locator(".spots > *", has_text=name)


def read_out(page):
    """The estimate, lat and lon that the probe shows."""
    expect(page.locator("#readout")).to_contain_text("90% interval")
    text = page.locator("#readout").text_content().replace("−", "-")
    return [float(each) for each in re.findall(r"-?\d+\.?\d*", text)[:3]]


@pytest.mark.parametrize(
    "place",
    [
        pytest.param(lambda row, column: (100 * row, 100 * column), id="floor plan"),
        pytest.param(lambda row, column: (row - 40, (column + 358.5) % 360 - 180), id="across 180"),
    ],
)
def test_the_surface_lies_under_its_locations_and_reads_as_they_do(service, api, visit, place):
    field(api, place, change=lambda name, step: 5 * int(name[3]) - 3 * int(name[1]))
    estimates = api.estimates()
    page = visit(service.url, network=api.name)
    expect(page.locator("#surface")).to_be_visible()
    cell_size = (place(1, 0)[0] - place(0, 0)[0]) / 5
    for row, column in (0, 0), (2, 0), (0, 3):
        name = f"r{row}c{column}"
        own = [int(each) for each in re.findall(r"\d+", spot(page, name).get_attribute("fill"))]
        assert spot(page, name).evaluate(PIXEL_UNDER)[:3] == pytest.approx(own, abs=30)
        spot(page, name).hover()
        estimate, *position = read_out(page)
        assert estimate == pytest.approx(estimates[name]["estimate"], abs=1)
        assert position == pytest.approx(place(row, column), abs=cell_size)


def test_a_finger_and_the_arrow_keys_read_it_too(service, api, visit):
    field(api)
    page = visit(service.url, network=api.name, width=360)
    expect(page.locator("#readout")).to_contain_text("tap it")
    page.locator(".plan").tap()
    _, lat, lon = read_out(page)
    assert (lat, lon) == pytest.approx((1, 1.5), abs=0.15)
    page.locator(".plan").focus()
    for key in ["ArrowUp"] * 3 + ["ArrowLeft"] * 99:
        page.keyboard.press(key)
    _, north, west = read_out(page)
    assert lat < north < 1.6
    assert west < 0


def test_a_virtual_sensor_is_no_fault_and_the_surface_fades_far_from_real_ones(service, api, visit):
    field(api)
    api.put([{"location": "far barn", "lat": 1, "lon": 12, "enabled": False}])
    page = visit(service.url, network=api.name, location="far barn")
    expect(page.locator("#verdict .headline")).to_have_text("All 12 locations are healthy")
    expect(page.locator("#history h2")).to_have_text("far barnvirtual")
    expect(page.locator("#history")).to_contain_text("nothing is measured here")
    expect(page.locator("#chart canvas")).to_be_visible()
    expect(page.locator("#surface")).to_be_visible()
    near, far = (spot(page, name).evaluate(PIXEL_UNDER)[3] for name in ("r1c1", "far barn"))
    assert far < 50 < 100 < near
