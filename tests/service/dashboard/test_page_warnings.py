"""What the page says of crossings to come, of bands, and of shifts."""

import re
import time

import pytest
from playwright.sync_api import expect

from tests.service.dashboard.networks import (
    field,
    live_rounds,
    with_frost_ahead,
    with_nodes_that_report_on_change,
    with_shift,
)

pytestmark = pytest.mark.slow

WHEN = r"(at about \d\d:\d0|in about \d+\smin)"


@pytest.mark.parametrize("width", [1280, 360])
def test_it_leads_with_who_may_cross_and_when(service, api, visit, width):
    with_frost_ahead(api, warn_within_seconds=3 * 3600)
    warned = [name for name, row in api.estimates().items() if row["warning"]]
    page = visit(service.url, network=api.name, width=width)
    headline = page.locator("#thresholds strong")
    expect(headline).to_have_text(f"{len(warned)} locations may fall below 0°C within 3 h")
    expect(headline).to_be_in_viewport(ratio=1)
    expect(page.locator(".crossing")).to_contain_text(re.compile(rf"r2c0 {WHEN} \(>?\d+%\)"))
    expect(page).to_have_title(
        re.compile(rf"^r2c0 may fall below 0 °C {WHEN}, and so may \d+ more")
    )
    expect(page.locator("#thresholds .hint")).to_have_count(0)
    expect(page.locator("#map .sign.hollow")).to_have_count(len(warned))

    page.get_by_role("button", name=f"{len(warned)} may cross").click()
    expect(page.locator("tbody .name").first).to_have_text("r2c0")
    expect(page.locator("td.chance")).to_have_text([re.compile(rf"\d% {WHEN}$")] * len(warned))
    expect(page.locator("#next .why").first).to_have_text("May cross its threshold")
    expect(page.locator("#history .warning")).to_have_text(re.compile(f"below 0°C {WHEN}"))
    expect(page.locator("#history .key.forecast")).to_contain_text("from the sensors alone")
    chart = page.locator("#chart .u-over")
    chart.hover(position={"x": chart.bounding_box()["width"] - 2, "y": 50})
    expect(page.locator("#chart .tip")).to_have_text(re.compile(r"^Forecast .* \(.* to .*\) at"))
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_threshold_without_warnings_says_how_to_get_them(service, api, visit):
    api.configure(below=-30)
    field(api)
    page = visit(service.url, network=api.name)
    hint = page.locator("#thresholds .hint")
    expect(hint).to_contain_text(f"set warn_within_seconds with PUT /networks/{api.name}")
    api.configure(warn_within_seconds=7200)
    expect(page.locator("#thresholds strong")).to_have_text("None likely below −30 within 2 h")
    expect(hint).to_have_count(0)
    api.report({"location": "r0c0", "value": None})
    expect(page.locator("#thresholds strong")).to_have_text("None known to be below −30")
    expect(page.locator(".crossing")).to_contain_text(re.compile(r"\(<1% within 2\sh\)"))


@pytest.mark.parametrize("doubt", ["a likely crossing under warn_chance", "too few readings"])
def test_an_all_clear_covers_the_span_only_if_that_is_known(service, api, visit, doubt):
    if doubt == "too few readings":
        api.configure(below=-30, warn_within_seconds=3600)
        field(api, steps=2)
    else:
        with_frost_ahead(api, warn_within_seconds=3600, warn_chance=1)
        assert max(row["chance_below_within"] for row in api.estimates().values()) > 0.5
    page = visit(service.url, network=api.name)
    expect(page.locator("#thresholds strong")).to_have_text(re.compile(r"^None likely below \S+$"))
    expect(page.locator(".crossing")).to_contain_text(re.compile(r"% within 60\smin\)"))


def test_the_headline_gives_an_estimate_to_its_sensors_digits(service, api, visit):
    api.configure(below=412.5)
    live_rounds(api, ["well"], sensor=lambda name, step: round(412.31 + step % 3 / 50, 2))
    page = visit(service.url, network=api.name)
    expect(page.locator(".crossing")).to_contain_text(re.compile(r"well at 412\.3\d \("))


def test_a_node_that_reports_on_change_shows_its_rule_and_its_band(service, api, visit):
    with_nodes_that_report_on_change(api)
    page = visit(service.url, network=api.name, location="dock")
    expect(page.locator("#history h2")).to_have_text("dockwatching")
    expect(page.locator("#history .hint")).to_contain_text("It watches")
    expect(page.locator("#history .key.band")).to_be_visible()
    page.locator("tr", has_text="roof").click()
    expect(page.locator("#history .hint")).to_contain_text(
        re.compile(r"deadband of 0\.5°C.*heartbeat, at least every 2\sh")
    )
    expect(page.locator("#history .key.band")).to_be_visible()
    page.locator("tr", has_text="shed").click()
    expect(page.locator("#history :is(.hint, .key.band)")).to_have_count(0)


def test_it_speaks_of_polling_only_once_a_gateway_has_asked(service, api, visit):
    field(api)
    page = visit(service.url, network=api.name)
    expect(page.locator("#next")).to_contain_text("No gateway has asked for a schedule")
    expect(page.locator("#phase .detail")).to_have_text("12 of 12 warmed up.")
    api.get("/schedule")
    expect(page.locator("#phase .detail")).to_contain_text("Polling by score")
    expect(page.locator("#next")).not_to_contain_text("No gateway")


def test_an_unsure_forecast_does_not_flatten_the_readings(service, api, visit):
    field(api, steps=3)
    page = visit(service.url, network=api.name)

    def value_range(doubt):
        history = {
            "at": 60,
            "line": {"readings": [[0, 1], [60, 2]], "estimate": 2, "above": None, "below": None},
            "unbelieved_times": [],
            "estimates": [[0, 1, 1, 1], [60, 2, 2, 2]],
            "forecast": [[120, 2, 2 - doubt, 2 + doubt]],
            "bands": [],
        }
        script = """async (history) => {
            const main = document.querySelector("script[type=module]").src;
            const { historyChart } = await import(new URL("views/chart.js", main));
            return historyChart(history, {}).range;
        }"""
        return page.evaluate(script, history)

    low, high = value_range(doubt=1.5)
    assert low < 0.5 < 3.5 < high
    low, high = value_range(doubt=500)
    assert -2 < low < high < 5


def test_a_shift_is_named_and_charted_until_the_sensor_is_serviced(service, api, visit):
    with_shift(api)
    page = visit(service.url, network=api.name)
    expect(page.locator("#verdict")).to_contain_text("r1c1 has shifted against the others")
    said = r"^r1c1 has read 1\.[456]°C higher than expected since about .*\d\d:\d\d"
    expect(page.locator("#shifts li")).to_have_text(re.compile(said))
    expect(page.locator("#shifts")).to_contain_text(re.compile("real local change.*serviced_at"))
    page.locator("#comparison .u-over").hover()
    expect(page.locator("#comparison .tip")).to_contain_text(" against ")
    api.put([{"location": "r1c1", "serviced_at": time.time()}])
    expect(page.locator("#verdict .headline")).to_have_text("All 12 locations are healthy")
    expect(page.locator("#shifts")).to_have_count(0)


def test_the_page_stays_live_while_the_shifts_and_the_map_do_not_come(service, api, visit):
    with_shift(api)
    page, held = visit(service.url, "/healthz"), []
    page.route(re.compile("/dashboard/(shifts|surface)"), lambda route: held.append(route))
    page.goto(f"{service.url}/?network={api.name}")
    expect(page.locator(".spots circle")).to_have_count(12)
    api.report({"location": "r0c0", "value": None})
    expect(page.locator("#verdict")).to_contain_text("r0c0 is silent")
    expect(page.locator("#shifts, #surface")).to_have_count(0)
    assert len(held) == 2
    for route in held:
        route.continue_()
    expect(page.locator("#shifts, #surface")).to_have_count(2)
