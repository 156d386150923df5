import os
import shutil
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.api import Api
from tests.support.service import Service

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("dashboard")) as running:
        yield running


@pytest.fixture
def api(service):
    with service.client(timeout=120) as client:
        yield Api(client)


# Playwright runs an event loop while it is open, which would break other folders' asyncio.run.
@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Opens a page. The test fails if it asks another host, throws, or breaks its own policy."""
    pages, faults = [], []

    def open_page(url, path="/", *, width=1400, **query):
        phone = width < 600
        page = browser.new_page(
            viewport={"width": width, "height": 850},
            is_mobile=phone,
            has_touch=phone,
            locale="en-GB",
            timezone_id="UTC",
        )
        pages.append(page)

        def refuse(route):
            faults.append(f"asked for {route.request.url}")
            route.abort()

        def note_errors(message):
            if message.type == "error" and not message.text.startswith("Failed to load resource"):
                faults.append(message.text)

        page.route(lambda asked: not asked.startswith(f"{url}/"), refuse)
        page.on("console", note_errors)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: (faults.append("a script ran"), dialog.dismiss()))
        page.goto(f"{url}{path}?{urlencode(query)}")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []
