import re

import pytest
from playwright.sync_api import expect

from tests.service.dashboard.networks import PLACES, live_rounds, ten_thousand, with_trouble
from tests.support.api import reading, rounds

HOSTILE = [
    "<img src=x onerror=alert(1)>",
    "</title></svg><script>alert(1)</script>",
    "\"'&amp;${x}`",
    "__proto__",
    "../../x?y=1#z&location=dock",
    "\u202eKüche/1",
    "007",
    "W" * 200,
]


def names(page):
    return page.locator("tbody .name")


def overflows(page):
    return page.evaluate("document.documentElement.scrollWidth") > page.viewport_size["width"]


def test_it_says_what_is_wrong_and_why_each_pick_is_next(service, api, visit):
    with_trouble(api)
    page = visit(service.url, network=api.name)
    expect(page.locator("#verdict")).to_contain_text("4 of 9 locations need attention")
    expect(page.locator("#verdict")).to_contain_text("shed is silent. cellar is stuck.")
    expect(page).to_have_title(f"(4) {api.name} · evar-raptor")
    expect(page.locator("#phase")).to_contain_text(re.compile(r"Informed.*[67] of 8 warmed up"))
    expect(page.locator(".pick")).to_have_count(3)
    expect(page.locator(".pick", has_text="roof")).to_contain_text("To check a wild reading")
    expect(page.locator(".pick", has_text="porch")).to_contain_text("Overdue")
    expect(page.locator(".spots circle")).to_have_count(len(PLACES))
    expect(page.locator("#map")).to_contain_text("2 without a position")
    expect(page.locator("tr", has_text="dock").locator(".timeline line")).to_have_count(14)
    expect(page.locator("#history")).to_contain_text("No answer for 10 min")
    expect(page.locator(".simulated")).to_have_count(0)


def test_a_location_picked_on_the_map_is_charted_and_can_be_linked_to(service, api, visit):
    with_trouble(api)
    page = visit(service.url, network=api.name)
    page.locator(".spots circle", has_text="cellar").click()
    expect(page.locator("#history")).to_contain_text("Keeps reading 20.3")
    page.reload()
    expect(page.locator("#history h2")).to_contain_text("cellar")
    page.locator("#chart .u-over").hover()
    expect(page.locator("#chart .tip")).to_contain_text(re.compile(r"20\.31? at "))


def test_it_follows_readings_without_taking_the_focus_or_recording_a_hand_out(service, api, visit):
    live_rounds(api, PLACES)
    page = visit(service.url, network=api.name)
    expect(page.locator("#verdict")).to_contain_text("All 7 locations are healthy")
    page.get_by_label("Find a location").press_sequentially("o")
    expect(names(page)).to_have_text(["dock", "porch", "roof"])

    api.report([reading("roof", None), reading("dock", "21,5")])
    expect(names(page)).to_have_text(["roof", "dock", "porch"])
    page.keyboard.type("c")
    expect(names(page)).to_have_text(["dock"])
    page.get_by_role("link", name="1 rejected").click()
    expect(page.get_by_text("has a comma")).to_be_visible()
    assert api.inspect()["hand_outs"] == 0


@pytest.mark.parametrize("width", [1400, 360])
def test_hostile_names_stay_text(service, api, visit, width):
    api.name = f"<i>{api.name}</i>/'\"&#?"
    api.put(
        [
            {"location": name, "lat": n, "lon": n, "gateways": [HOSTILE[0], HOSTILE[-1]]}
            for n, name in enumerate(HOSTILE)
        ]
    )
    live_rounds(api, HOSTILE)
    api.report([reading(HOSTILE[0], None), reading(HOSTILE[-1], None)])
    api.post([reading(name, "<b>x</b>") for name in HOSTILE])
    page = visit(service.url, network=api.name, width=width)
    expect(names(page)).to_have_count(len(HOSTILE))
    assert sorted(names(page).all_text_contents()) == sorted(HOSTILE)
    page.locator("#rejections summary").click()
    for name in HOSTILE:
        page.locator("tbody").get_by_title(name, exact=True).click()
        expect(page.locator("#history .name")).to_have_text(name)
    assert not overflows(page)
    expect(page.locator("main :is(img, script, i), .masthead i, #rejections b")).to_have_count(0)


def test_on_a_phone_nothing_is_cut_off_and_a_tap_brings_up_the_chart(service, api, visit):
    with_trouble(api)
    page = visit(service.url, network=api.name, width=360)
    page.locator("tr", has_text="cellar").tap()
    expect(page.locator("#history h2")).to_contain_text("cellar")
    expect(page.locator("#chart canvas")).to_be_in_viewport()
    assert not overflows(page)
    assert names(page).evaluate_all("all => all.every(e => e.scrollWidth <= e.clientWidth)")


def test_history_from_years_ago_without_positions(service, api, visit):
    api.report(rounds(PLACES, 30))
    page = visit(service.url, network=api.name)
    expect(page.locator("#verdict")).to_contain_text(re.compile(r"No new reading for \d+\syears"))
    expect(page.locator("th.polls")).to_contain_text("14 Nov 2023, 22:42:20")
    expect(page.locator("#map")).to_contain_text("Give locations a lat and lon")
    page.get_by_role("button", name="Show the network as it was then").click()
    expect(page.locator(".notice")).to_contain_text("Not the present")
    expect(page.locator("#verdict")).to_contain_text("All 7 locations are healthy")


def test_a_reset_clock_is_named_as_the_cause(service, api, visit):
    live_rounds(api, PLACES)
    assert api.ask(among="roof") == ["roof"]
    api.report([reading("roof", 20.0, 41)])
    page = visit(service.url, network=api.name, location="roof")
    expect(page.locator("#history")).to_contain_text("1 Jan 1970, 00:00:41: check its clock")


def test_gateways_can_be_switched(service, api, visit):
    api.put([{"location": f"{side} mast", "gateways": [side]} for side in ("north", "south")])
    page = visit(service.url, network=api.name)
    expect(page.locator(".pick .name")).to_have_text(["north mast"])
    page.get_by_label("Gateway").select_option("south")
    expect(page.locator(".pick .name")).to_have_text(["south mast"])


def test_ten_thousand_locations_make_a_small_page(service, api, visit):
    stations = ten_thousand(api)
    page = visit(service.url, network=api.name)
    expect(page.locator("#verdict")).to_contain_text("1 of 10,000 locations needs attention")
    expect(names(page)).to_have_text([stations[-1], *stations[:24]])
    assert page.locator("*").count() < 5000
    page.get_by_role("button", name="Next", exact=True).click()
    expect(names(page)).to_have_text(stations[24:49])
    page.get_by_label("Find a location").fill("07777")
    expect(names(page)).to_have_text(["station-07777"])


def test_figures_show_the_digits_that_matter(service, visit):
    cases = [
        (20.314, 0.9, "20.3"),
        (101325.0237, 0.02, "101325.024"),
        (2.0381e-8, 2e-10, "2.038e−8"),
        (-0.001, 1, "0.0"),
        (-1234.4, 90, "−1234"),
        (1e300, 0.5, "1.00e+300"),
        (4.5, None, "4.50"),
        (0, 1e-12, "0"),
        (None, 1, "–"),
    ]
    shown = visit(service.url).evaluate(
        """async (cases) => {
            const { figure } = await import("./static/js/format.js");
            return cases.map(([value, resolution]) => figure(value, resolution));
        }""",
        [list(case) for case in cases],
    )
    assert shown == [text for _, _, text in cases]


def test_the_policy_would_stop_markup_even_if_the_page_let_it_in(service, browser):
    page = browser.new_page()
    page.goto(service.url)
    with pytest.raises(Exception, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<img src=x>'")
    page.close()


def test_the_api_reference_works_with_no_other_host(service, visit):
    page = visit(service.url, "/docs")
    page.locator(".opblock-summary", has_text="/healthz").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"status": "ok"')
