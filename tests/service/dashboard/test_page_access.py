"""The page before it has a key, a network or a service."""

import os
import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.service.dashboard.networks import PLACES, live_rounds
from tests.support.api import Api, reading
from tests.support.processes import wait_until
from tests.support.proxy import under_prefix
from tests.support.redis_servers import RedisServer
from tests.support.service import Service

pytestmark = pytest.mark.slow

KEY = "a-key-for-the-dashboard-tests"


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    """It needs a key, starts each test empty, and has a Redis that keeps no log."""
    folder = tmp_path_factory.mktemp("locked")
    with (
        RedisServer(folder, appendonly="no") as redis,
        Service(folder, redis_url=redis.url, api_key=KEY) as service,
    ):
        yield service


@pytest.fixture
def operator(locked):
    with locked.client(headers={"Authorization": f"Bearer {KEY}"}) as client:
        yield client
        for name in client.get("/networks").json()["networks"]:
            client.delete(f"/networks/{name}")


def enter(page, key):
    page.get_by_label("Key").fill(key)
    page.keyboard.press("Enter")


def paste(command, folder):
    env = {"PATH": os.environ["PATH"], "RAPTOR_API_KEY": KEY}
    subprocess.run(["sh", "-c", command], env=env, cwd=folder, check=True, capture_output=True)


def test_it_asks_for_the_key_and_can_forget_it(locked, operator, visit):
    live_rounds(Api(operator, "plant"), PLACES)
    page = visit(locked.url)
    enter(page, "wröng 鍵")
    expect(page.get_by_role("alert")).to_contain_text("That key is not known")
    enter(page, f" {KEY} ")
    expect(page.locator("#verdict")).to_contain_text("All 7 locations are healthy")
    expect(page.locator(".notice")).to_contain_text("Redis forgets readings when it restarts")
    assert KEY not in page.url + page.content()
    page.reload()
    page.get_by_role("button", name="Forget key").click()
    expect(page.get_by_label("Key")).to_be_focused()
    assert "plant" not in page.content()


def test_a_viewer_key_shows_its_one_network_until_it_is_revoked(locked, operator, visit):
    for name in ("default", "theirs"):
        live_rounds(Api(operator, name), [f"{name} dock"])
    issued = operator.post("/keys", json={"network": "theirs", "role": "viewer"}).json()
    page = visit(locked.url, network="default")
    enter(page, issued["key"])
    page.get_by_role("button", name="Start again").click()
    expect(page.locator("tbody .name")).to_have_text(["theirs dock"])
    expect(page.get_by_label("Network").locator("option")).to_have_text(["theirs"])
    expect(page.locator("#chart canvas")).to_be_visible()

    operator.delete(f"/keys/{issued['id']}").raise_for_status()
    expect(page.get_by_label("Key")).to_be_visible()
    assert "theirs" not in page.content()


def test_the_empty_pages_commands_fill_it_even_under_a_prefix(locked, operator, visit, tmp_path):
    with under_prefix(locked) as url:
        page = visit(url)
        enter(page, KEY)
        expect(page.locator("#empty h1")).to_have_text("No network yet")
        commands = page.locator(".steps pre").all_text_contents()
        for command in commands:
            assert url in command
            paste(command, tmp_path)
            expect(page.locator("#first-readings pre")).to_have_text(commands)
        expect(page.locator("#traffic .headline")).to_have_text("3 accepted")
        expect(page.locator("td.estimate")).to_have_text([re.compile(r"\d")] * 3)
        expect(page.locator("#first-readings pre")).to_have_text(commands)

        page.locator("tr", has_text="roof").click()
        page.reload()
        expect(page.locator(".facts")).to_contain_text("Last reading1.2 ")
        expect(page.locator("#chart canvas")).to_be_visible()
        assert page.url == f"{url}/?network=default&location=roof"
        page.close()


def test_the_address_keeps_its_meaning_when_another_network_appears(locked, operator, visit):
    Api(operator, "plant").report(reading("roof", 1.5))
    page = visit(locked.url)
    enter(page, KEY)
    page.locator("tr", has_text="roof").click()
    Api(operator, "default").report(reading("roof", 99.5))
    page.reload()
    expect(page.get_by_label("Network").locator("option")).to_have_count(2)
    expect(page.locator(".facts")).to_contain_text("Last reading1.5 ")


def test_names_in_those_commands_are_inert_in_a_shell(service, api, visit, tmp_path):
    names = ["'; touch made; '", "$(touch made) \\' \"`touch made`\n"]
    api.name += names[0]
    api.put(names)
    page = visit(service.url, network=api.name)
    paste(page.locator(".steps pre").last.text_content(), tmp_path)
    assert {name: row["value"] for name, row in api.locations().items()} == dict(
        zip(names, [4.5, 1.2], strict=True)
    )
    assert list(tmp_path.iterdir()) == []


def test_the_first_message_to_an_empty_service_shows_why_it_was_rejected(locked, operator, visit):
    page = visit(locked.url, width=360)
    enter(page, KEY)
    expect(page.locator("#empty h1")).to_have_text("No network yet")
    (rejected,) = Api(operator, "plant").post({"place": "dock", "value": 1}).json()["rejected"]
    expect(page.get_by_text(rejected["reason"])).to_be_in_viewport()
    expect(page.locator("#empty")).to_contain_text("plant has no locations yet")


def test_it_says_when_the_service_hangs_or_is_away_and_recovers_by_itself(service, api, visit):
    live_rounds(api, PLACES)
    page = visit(service.url, network=api.name)
    expect(page.locator("#pulse")).to_have_text("Live")
    with service.stalled():
        # The request itself is not given up for 30 s.
        expect(page.get_by_role("alert")).to_contain_text("Not live", timeout=20_000)
    expect(page.locator("#pulse")).to_have_text("Live")

    service.stop()
    try:
        expect(page.get_by_role("alert")).to_contain_text("Not live")
        expect(page.locator("#pulse")).to_have_text("Offline")
        expect(page.locator("tbody tr")).to_have_count(len(PLACES))
    finally:
        service.start()
    api.put(["annex"])
    expect(page.locator("tbody tr")).to_have_count(len(PLACES) + 1)
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_network_that_is_still_loading_is_not_called_missing(service, api, browser):
    live_rounds(api, PLACES)
    page, held = browser.new_page(), []
    page.route("**/dashboard/summary?*", lambda route: held.append(route))
    page.goto(f"{service.url}/?network={api.name}")
    wait_until(lambda: page.wait_for_timeout(50) or held)
    page.evaluate("dispatchEvent(new Event('resize')), new Promise(requestAnimationFrame)")
    assert page.get_by_text("No network yet").count() == 0
    held[0].continue_()
    expect(page.locator("#pulse")).to_have_text("Live")
    page.close()
