import re
import time
from datetime import datetime

import pytest
from playwright.sync_api import expect

from service.demo import NAME
from tests.service.dashboard.networks import (
    DEMO,
    PLACES,
    live_rounds,
    sleepers,
    ten_thousand,
    with_long_names,
    with_quantities,
    with_trouble,
    with_wrong_clocks,
)
from tests.support.api import Api, near_twenty, reading, rounds
from tests.support.processes import wait_until
from tests.support.service import Service

pytestmark = pytest.mark.slow

NOTHING_CUT = """all => all.every(name => {
    const holder = name.closest("button, p, h2");
    return Math.max(name.scrollWidth, holder.scrollWidth) <= holder.clientWidth;
})"""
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
    expect(page.locator("#history")).to_contain_text("had no value")
    expect(page.locator(".simulated, #quantities, #thresholds, .unit, .notice")).to_have_count(0)


def test_it_switches_between_quantities_and_says_which_is_in_trouble(service, api, visit):
    with_quantities(api)
    page = visit(service.url, network=api.name)
    expect(page.locator("#verdict")).to_contain_text("roof (moisture), shed are silent")
    expect(page.locator(".tab")).to_have_text(["temp°C1 in trouble", "moisturem³/m³2 in trouble"])
    expect(page.locator("#thresholds")).to_contain_text("temp: 1 location likely below 0°C")
    expect(page.locator("#map .sign")).to_have_count(1)
    page.get_by_role("button", name="1 likely below").click()
    expect(names(page)).to_have_text(["cellar"])
    expect(page.locator("td.chance")).to_have_text(">99%")
    page.go_back()

    page.locator("#verdict").get_by_role("button", name="roof").click()
    expect(page.locator("#history h2")).to_have_text("roofsilent")
    expect(page.locator(".facts")).to_contain_text(re.compile(r"Last reading0\.\d{3}m³/m³"))
    expect(page.locator("#thresholds")).to_contain_text("cellar")
    page.locator(".tab").first.click()
    expect(page.locator("#history h2")).to_have_text("roofok")


def test_each_location_has_the_digits_of_its_own_readings(service, api, visit):
    last = {"boiler": 80.4, "tank": 79.1, "probe": 0.43, "barometer": 1013.25}
    swing = {"boiler": 9.7, "tank": 11.3, "probe": 0.01, "barometer": 0.25}
    live_rounds(api, last, sensor=lambda n, step: round(last[n] + swing[n] * ((19 - step) % 3), 2))
    page = visit(service.url, network=api.name)
    for name in "probe", "barometer":
        page.locator("tr", has_text=name).click()
        expect(page.locator(".facts")).to_contain_text(f"Last reading{last[name]} ")
        estimate = page.locator("tr", has_text=name).locator(".estimate")
        expect(estimate).to_have_text(re.compile(r"\d\.\d\d$"))


def test_an_unusable_value_is_shown_with_its_cause(service, api, visit):
    api.configure(valid_range=[-40, 60], missing_values=[-999], k=7)
    live_rounds(api, PLACES)
    api.ask()
    api.report([reading("dock", 850.5), reading("roof", -999), reading("shed", "21,5")])
    api.report(reading("gate", None))
    page = visit(service.url, network=api.name)
    for name, cause in [
        ("dock", "Sent 850.5, which is above valid_range, whose highest is 60."),
        ("roof", "Sent −999, which is one of missing_values."),
        ("shed", "has a comma"),
        ("gate", "Gave no value when polled"),
    ]:
        page.locator("tr", has_text=name).click()
        expect(page.locator(".diagnosis")).to_contain_text(cause)


def test_sleepers_and_mixed_series_are_shown(service, api, visit):
    api.configure(step_seconds=3600)
    lines = [f"soil,location=p1,depth={depth} value=1" for depth in (10, 60, 10)]
    for age, line in zip((30, 20, 10), lines, strict=True):
        line += f" {round(time.time()) - age}"
        query = {"db": api.name, "precision": "s"}
        api.client.post("/write", content=line, params=query).raise_for_status()
    api.get("/wake", location="p1")
    page = visit(service.url, network=api.name)
    expect(page.locator("td.status")).to_have_text("asleep")
    expect(page.locator("#next")).to_contain_text("1 asleep; the next wakes at")
    expect(page.locator(".diagnosis")).to_contain_text("Sleeps until")
    page.get_by_role("link", name="See which").click()
    expect(page.get_by_text("tag depth")).to_be_visible()


def test_the_list_says_when_each_sleeper_is_due_and_can_be_filtered_by_it(service, api, visit):
    sleepers(api)
    due = {name: datetime.fromisoformat(row["wake_at"]) for name, row in api.locations().items()}
    page = visit(service.url, network=api.name)
    expect(page.locator("tr", has_text="node-07")).to_contain_text(f"{due['node-07']:%H:%M}")
    page.get_by_role("button", name="25 asleep").click()
    expect(page.locator("td.status")).to_have_text(["asleep"] * 25)
    page.get_by_label("Order").select_option("Due first")
    asleep = [name for name in due if name not in ("node-03", "node-05")]
    expect(names(page)).to_have_text(sorted(asleep, key=due.get))


def test_a_node_that_sent_a_null_is_not_said_to_have_given_no_answer(service, api, visit):
    sleepers(api)
    page = visit(service.url, network=api.name, location="node-05")
    said = r"^Its last report, <?\d+\ss ago, had no value\. Sleeps until .*\d\d:00:00"
    expect(page.locator(".diagnosis")).to_have_text(re.compile(said))


def test_a_node_past_its_wake_up_does_not_pass_for_healthy(service, api, visit):
    sleepers(api)
    api.request("DELETE", "/locations", location="node-05").raise_for_status()
    assert api.locations()["node-03"]["status"] == "ok"
    page = visit(service.url, network=api.name)
    expect(page.locator("tbody tr").first).to_contain_text("node-03overdue")
    expect(page.locator("#verdict .headline")).to_have_text("1 of 26 locations is overdue")
    expect(page.locator(".diagnosis")).to_contain_text(re.compile("Was due at .* ago, and has not"))
    page.get_by_role("button", name="1 overdue").click()
    expect(names(page)).to_have_text(["node-03"])
    api.report(reading("node-03", 20.0))
    expect(page.locator("#verdict .headline")).to_have_text("All 26 locations are healthy")


def test_what_is_under_the_pointer_stays_there(service, api, visit):
    live_rounds(api, PLACES)
    page = visit(service.url, network=api.name)
    card = page.locator(".pick")
    card.hover()
    read = card.locator(".name").text_content()
    api.report(reading(read, near_twenty(read, 20)))
    expect(page.locator("#traffic .headline")).to_have_text("141 accepted")
    assert api.ask(preview=True) != [read]
    card.click()
    expect(page.locator("#history .name")).to_have_text(read)

    page.locator("tbody tr").first.hover()
    expect(card).not_to_contain_text(read)
    api.report(reading(PLACES[-1], None))
    expect(page.locator("tbody tr", has_text="silent")).to_have_count(1)
    expect(names(page)).to_have_text(sorted(PLACES))
    page.locator("#verdict").hover()
    expect(names(page).first).to_have_text(PLACES[-1])


def test_it_says_what_does_not_exist_and_back_undoes_each_choice(service, api, visit):
    live_rounds(api, PLACES)
    page = visit(service.url, network=api.name)
    page.locator("tr", has_text="roof").click()
    page.get_by_label("Find a location").press_sequentially("shed")
    expect(names(page)).to_have_text(["shed"])
    page.go_back()
    expect(names(page)).to_have_count(len(PLACES))
    expect(page.get_by_label("Find a location")).to_have_value("")
    expect(page.locator("#history .name")).to_have_text("roof")

    api.request("DELETE", "/locations", location="roof").raise_for_status()
    expect(page.locator(".notice")).to_contain_text("There is no location roof")
    expect(page.locator("#history")).to_have_count(0)
    page.go_back()
    expect(page.locator("#history .name")).to_have_text("attic")

    page.goto(f"{page.url}&quantity=wind")
    expect(page.get_by_role("alert")).to_contain_text("no quantity 'wind'")
    page.get_by_role("button", name="Start again").click()
    expect(page.locator("#verdict")).to_be_visible()
    api.client.delete(f"/networks/{api.name}").raise_for_status()
    expect(page.get_by_role("alert")).to_contain_text(f"There is no network {api.name}")
    expect(page.locator("pre")).to_have_count(0)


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
    api.configure(quantities={name: {"unit": name, "above": 1} for name in HOSTILE[-1::-7]})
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
        page.locator("tbody").get_by_text(name, exact=True).click()
        expect(page.locator("#history .name")).to_have_text(name)
    assert not overflows(page)
    expect(page.locator("main :is(img, script, i), .masthead i, #rejections b")).to_have_count(0)


def test_on_a_phone_a_link_or_a_tap_brings_up_the_chart_and_nothing_needs_a_hover(
    service, api, visit
):
    with_trouble(api)
    page = visit(service.url, network=api.name, location="attic", width=360)
    expect(page.locator("#chart canvas")).to_be_in_viewport(ratio=1)
    for target, name in ("tr", "cellar"), (".spots circle", "dock"), (".pick", "roof"):
        page.locator(target, has_text=name).tap()
        expect(page.locator("#history h2")).to_contain_text(name)
        expect(page.locator("#chart canvas")).to_be_in_viewport(ratio=1)
    expect(page.locator("#history")).to_contain_text(re.compile("score .*, EVAR "))
    page.get_by_text("What the statuses mean").tap()
    expect(page.get_by_text("Repeats one value while the others move")).to_be_visible()
    assert not overflows(page)
    assert names(page).evaluate_all(NOTHING_CUT)


@pytest.mark.parametrize("width", [1120, 360])
def test_names_that_differ_in_one_letter_are_shown_whole(service, api, visit, width):
    euis = [f"eui-70b3d57ed005a1b{n}" for n in range(4)]
    euis += [f"north-field-irrigation-block-{n}-soil-moisture-probe-at-thirty-cm" for n in "12"]
    api.configure(k=6, above=1, below=0)
    api.put([{"location": name, "lat": n, "lon": 0} for n, name in enumerate(euis)])
    api.report([reading(name, None) for name in euis])
    page = visit(service.url, network=api.name, width=width)
    expect(page.locator(".pick .name")).to_have_count(6)
    assert page.locator("main .name").evaluate_all(NOTHING_CUT)
    assert page.locator("#locations").evaluate("panel => panel.scrollWidth <= panel.clientWidth")
    assert not overflows(page)
    assert {f"\u2068{name}\u2069 · silent" for name in euis[:4]} == set(
        page.locator("#map text").all_text_contents()
    )


def test_long_names_leave_the_newest_readings_in_view_at_any_width(service, api, visit):
    with_long_names(api)
    page = visit(service.url, network=api.name, width=1280)
    expect(page.locator(".timeline")).to_have_count(3)
    for width in 1280, 1210, 1120, 770, 700, 360:
        page.set_viewport_size({"width": width, "height": 850})
        assert page.locator(".scrolls").evaluate("box => box.scrollWidth <= box.clientWidth"), width
        assert page.locator(".timeline").first.bounding_box()["width"] > 90, width


def test_the_chosen_location_is_marked_on_a_crowded_map(service, api, visit):
    wells = [f"well-{number:04}" for number in range(2000)]
    # Many lie close together, so that most share their point of the map's grid with others.
    api.put([{"location": name, "lat": n // 50, "lon": n % 50} for n, name in enumerate(wells)])
    api.put([{"location": wells[-1], "lat": 300, "lon": 300}, "unplaced"])
    live_rounds(api, wells, steps=1)
    page = visit(service.url, network=api.name, location="well-1234")
    expect(page.locator("#map text")).to_have_text(["well-1234"])
    expect(page.locator("#map .ring.chosen")).to_be_visible()
    page.goto(page.url.replace("well-1234", "unplaced"))
    expect(page.locator("#map")).to_contain_text("unplaced has no position")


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


def test_wrong_clocks_are_named_even_where_the_status_is_ok(service, api, visit):
    with_wrong_clocks(api)
    page = visit(service.url, network=api.name)
    page.locator(".notice.clock").get_by_role("link").click()
    expect(page.locator("#clocks li")).to_contain_text(["dock: ", "roof: ", "gate: "])
    for name, fault in ("dock", "seems stuck"), ("roof", "been reset"), ("gate", "runs ahead"):
        page.locator("tr", has_text=name).click()
        expect(page.locator(".diagnosis")).to_contain_text(fault)
    page.get_by_role("link", name="rejected").click()
    expect(page.locator("#rejections li", has_text="dock")).to_be_in_viewport()


def test_readings_that_lost_their_times_in_a_broker_are_named(service, api, visit):
    live_rounds(api, PLACES)
    message = {"topic": "store/dock/up", "location": "dock", "waited": True}
    backlog = [message | {"payload": f"20.{n}", "time": time.time() - 3 + n} for n in range(3)]
    api.request("POST", "/mqtt", json=backlog).raise_for_status()
    page = visit(service.url, network=api.name)
    page.locator(".notice", has_text="older than they look").get_by_role("link").click()
    expect(page.get_by_text("dock: 3 readings taken since")).to_be_in_viewport()


def test_a_max_age_that_k_cannot_meet_is_shown_with_the_k_that_would(service, api, visit):
    api.configure(k=4, step_seconds=3600)
    api.put([{"location": f"row-{number}", "max_age_seconds": 3600} for number in range(32)])
    page = visit(service.url, network=api.name)
    expect(page.locator(".notice")).to_contain_text(re.compile("longer than you asked.*k.*32"))
    api.configure(k=32)
    expect(page.locator(".notice")).to_have_count(0)


def test_an_interval_across_north_is_drawn_as_one_narrow_band_and_says_so(service, visit):
    line = {"status": "ok", "above": None, "below": None, "value": 12, "estimate": 2}
    line |= {"low": 350, "high": 14, "readings": [[0, 348], [20, 12]]}
    estimates = [[0, 348, 348, 348], [10, 359, 347, 11], [20, 12, 12, 12], [30, 2, 350, 14]]
    drawn, words = visit(service.url).evaluate(
        """async (history) => {
            const { historyChart } = await import("./static/js/views/chart.js");
            const { interval } = await import("./static/js/views/parts.js");
            const words = interval(history.line).map((part) => part.textContent ?? part).join("");
            const { past, bands, range } = historyChart(history, { isAngle: true });
            return [{ past, bands, range }, words];
        }""",
        {"line": line, "estimates": estimates, "at": 30, "unbelieved_times": []}
        | {"forecast": [], "bands": [[0, 20, 349, 5]]},
    )
    assert words == "350 to 14 across north"
    unrolled = [[0, -12, -12, -12], [10, -1, -13, 11], [20, 12, 12, 12], [30, 2, -10, 14]]
    assert drawn["past"] == [[pytest.approx(each) for each in unrolled]]
    assert drawn["bands"] == [pytest.approx([0, 20, -11, 5])]
    assert drawn["range"] == pytest.approx([-14, 15], abs=1)


def test_a_north_wind_is_shown_as_an_angle(service, api, visit):
    api.configure(kind="angle")
    live_rounds(api, PLACES, 60, lambda n, step: round(40 * (near_twenty(n, step) - 20)) % 360)
    page = visit(service.url, network=api.name, location="dock")
    expect(page.locator(".colour-key").first).to_have_text(re.compile(r"^0\s*360$"))
    expect(page.locator("tbody")).to_contain_text("across north")
    expect(page.locator("#history canvas")).to_be_visible()
    for row in api.estimates().values():
        assert 0 <= row["estimate"] < 45 or 315 < row["estimate"] < 360


@pytest.mark.parametrize("name", [".", ".."])
def test_a_network_may_be_named_like_a_folder(tmp_path, visit, name):
    with Service(tmp_path) as service, service.client() as client:
        Api(client, name).report(reading("dock", 4.5))
        expect(names(visit(service.url, network=name))).to_have_text(["dock"])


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
    cases = [  # a location's readings; an estimate; how that and the last reading are shown
        ([20.1, 20.4, 20.3], 20.314, "20.3", "20.3"),
        ([0.43], 0.4312, "0.43", "0.43"),
        ([0.41, 65535, 0.43, 0.42], 0.4312, "0.43", "0.42"),
        ([990, 1020.5, 1013.25], 1013.249, "1013.25", "1013.25"),
        ([101325.012, 101325.031], 101325.0237, "101325.024", "101325.031"),
        ([20.899999618530273, 21.299999237060547], 21.23456, "21.23", "21.30"),
        ([2.03e-8, 2.05e-8], 2.0381e-8, "2.04e−8", "2.05e−8"),
        ([3.2, 1.5], -0.001, "0.0", "1.5"),
        ([-1100, -1300], -1234.4, "−1234", "−1300"),
        ([0, 1, 0], 0.4, "0.4", "0"),
        ([0, 0], 0.034, "0.03", "0"),
        ([1e300], 1e300, "1.00e+300", "1.00e+300"),
        ([12345678901], None, "–", "12345678901"),
    ]
    shown = visit(service.url).evaluate(
        """async (cases) => {
            const { asSent, figure, placeOf } = await import("./static/js/format.js");
            return cases.map(([readings, estimate]) => {
                const place = placeOf(readings);
                return [figure(estimate, place), asSent(readings.at(-1), place)];
            });
        }""",
        [list(case) for case in cases],
    )
    assert shown == [list(case[2:]) for case in cases]


def test_a_newcomer_sees_the_simulated_network_and_its_first_fault(visit, tmp_path):
    with Service(tmp_path, program=DEMO) as service, service.client() as client:
        wait_until(lambda: f"{service.url}/?network={NAME}" in service.output)
        Api(client, "default").put(["dock"])
        page = visit(service.url)
        expect(page.locator(".simulated")).to_have_text("Simulated")
        expect(page.locator(".spots circle")).to_have_count(24)
        expect(page.locator("#surface, .chip.watching, .chip.virtual")).to_have_count(3)
        expect(page.locator("#shifts")).to_contain_text("Orchard (temperature) has read")
        expect(page.locator("#thresholds")).to_contain_text("may fall below 0°C within 15 s")
        expect(page.locator(".tab .name")).to_have_text(["temperature", "humidity"])
        expect(page.locator("#verdict")).to_contain_text("Pump House is silent", timeout=60_000)
        expect(page.locator("#thresholds")).to_contain_text("locations likely below 0°C")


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
