"""What the page says of thresholds. It never gives an all-clear that it cannot know."""

import re
import sys

import pytest
from playwright.sync_api import expect

from tests.service.dashboard.networks import PLACES, live_rounds, orchard, with_quantities
from tests.support.api import Api, reading, rounds
from tests.support.service import Service

pytestmark = pytest.mark.slow

FROZEN = {f"row-{number}": -2 - number for number in range(6)}


def names(page):
    return page.locator("tbody .name")


def test_the_nearest_is_named_when_every_chance_is_zero(service, api, visit):
    orchard(api, {"hilltop": 90, "slope": 70, "hollow": 50, "barn": 80})
    api.configure(above=200)
    page = visit(service.url, network=api.name)
    expect(page.locator(".crossing")).to_contain_text(["Nearest: hilltop", "Nearest: hollow"])
    expect(page.locator(".crossing").last).to_contain_text(re.compile(r"at \d\d\.\d°C \(<1%\)"))


def test_the_coldest_are_named_and_listed_first_when_every_chance_is_one(service, api, visit):
    orchard(api, {"hilltop": 50, "dip": -40, "slope": -50, "hollow": -70, "ditch": -60})
    page = visit(service.url, network=api.name)
    expect(page.locator(".crossing .name")).to_have_text(["hollow", "ditch", "slope"])
    expect(names(page).last).to_have_text("hilltop")


def test_while_estimates_catch_up_the_number_beyond_is_unknown_and_not_zero(visit, tmp_path):
    learning = tmp_path / "learning"
    learning.touch()
    program = [sys.executable, "-m", "tests.service.dashboard.slow_learner", learning]
    with Service(tmp_path, program=program) as service, service.client() as client:
        orchard(Api(client, "orchard"), FROZEN)
        page = visit(service.url, network="orchard", status="below")
        expect(page.locator(".notice")).to_contain_text("Estimates are catching up")
        expect(page.locator(".chip.below")).to_have_text("likely below: unknown")
        expect(page.locator("#thresholds")).to_contain_text("Not known yet")
        expect(page.locator("#locations .nothing")).to_contain_text("Not known until")
        expect(page).to_have_title(re.compile("^Thresholds unknown"))
        learning.unlink()
        expect(page.locator(".chip.below")).to_have_text("6 likely below")
        expect(names(page)).to_have_count(6)
        page.close()


def test_there_is_no_all_clear_while_a_location_has_no_current_reading(service, api, visit):
    orchard(api, dict.fromkeys(PLACES, 10))
    api.put([{"location": "retired", "enabled": False}])
    page = visit(service.url, network=api.name)
    expect(page.locator(".crossing strong")).to_have_text("None likely below 0°C")
    api.put(["unread"])
    expect(page.locator("#verdict .headline")).to_have_text("1 of 9 locations not read yet")
    api.report(reading("shed", None))
    expect(page.locator(".crossing strong")).to_have_text("None known to be below 0°C")
    expect(page.locator(".crossing")).to_contain_text("Unsure of 2 locations")


def test_there_is_no_all_clear_once_readings_have_stopped(service, api, visit):
    api.configure(below=0)
    api.report(rounds(PLACES, 30))
    page = visit(service.url, network=api.name)
    expect(page.locator(".crossing")).to_contain_text("Unsure of 7 locations")
    expect(page).to_have_title(re.compile(r"^No reading for \d+\syears"))
    page.get_by_role("button", name="Show the network as it was then").click()
    expect(page.locator(".crossing strong")).to_have_text("None likely below 0")
    expect(page).to_have_title(re.compile("^Not the present"))


def test_a_filter_is_dropped_for_a_quantity_that_has_no_such_threshold(service, api, visit):
    with_quantities(api)
    page = visit(service.url, network=api.name)
    page.get_by_role("button", name="1 likely below").click()
    expect(names(page)).to_have_text(["cellar"])
    page.locator(".tab", has_text="moisture").click()
    expect(names(page)).to_have_count(len(PLACES))
    expect(page.locator("#locations .chip[aria-pressed=true]")).to_have_text("7 all")
    page.go_back()
    expect(names(page)).to_have_text(["cellar"])

    page.get_by_label("Find a location").fill("roof")
    empty = page.locator("#locations .nothing")
    expect(empty).to_contain_text("No location with “roof” in its name is likely below")
    empty.get_by_role("button", name="Show all").click()
    expect(names(page)).to_have_count(len(PLACES))


@pytest.mark.parametrize("panel", ["#thresholds", "#verdict"])
def test_on_a_phone_a_tap_on_more_brings_up_the_whole_list(service, api, visit, panel):
    orchard(api, FROZEN | {"hilltop": 10})
    api.report([reading(name, None) for name in FROZEN])
    page = visit(service.url, network=api.name, find="hill", width=360)
    page.locator(panel).get_by_role("button", name="3 more").tap()
    expect(names(page)).to_have_count(len(FROZEN))
    expect(names(page).nth(2)).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize("width", [1280, 360])
def test_a_frost_and_an_outage_show_while_scrolled_down_and_in_the_title(
    service, api, visit, width
):
    levels = {f"row-{number}": 5 for number in range(25)}
    orchard(api, levels)
    page = visit(service.url, network=api.name, width=width)
    page.locator(".meanings").evaluate("element => element.scrollIntoView()")
    expect(page).to_have_title(f"{api.name} · evar-raptor")
    expect(page.locator("#thresholds")).not_to_be_in_viewport()

    api.configure(below=10)
    expect(page).to_have_title(f"25 likely below 10 °C · {api.name} · evar-raptor")
    expect(page.get_by_text("25 likely below 10 °C")).to_be_in_viewport(ratio=1)
    expect(page.locator("link[rel=icon]")).to_have_attribute("href", "static/alarm.svg")
    with service.stalled():
        expect(page).to_have_title(re.compile("^Not live since"))
        expect(page.get_by_text("Not live since")).to_be_in_viewport(ratio=1)


def test_an_answer_that_the_page_cannot_show_does_not_pass_for_live(service, api, browser):
    live_rounds(api, PLACES)
    page = browser.new_page()
    page.goto(f"{service.url}/?network={api.name}&location=dock")
    expect(page.locator("#pulse")).to_have_text("Live")
    page.route("**/dashboard/summary?*", lambda route: route.fulfill(json={"upgraded": True}))
    expect(page.get_by_role("alert")).to_contain_text("try reloading")
    expect(page.locator("#pulse")).to_have_text("Offline")
    page.close()
