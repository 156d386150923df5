"""The examples in /docs, sent as that page sends them."""

import json
import re
import shutil

import pytest
import schemathesis
from playwright.sync_api import expect, sync_playwright

from tests.support.api import Api
from tests.support.proxy import under_prefix


def example_of(operation):
    """The body that the page fills in."""
    for media_type, content in operation.get("requestBody", {}).get("content", {}).items():
        if "example" in content:
            example = content["example"]
            return json.dumps(example) if media_type == "application/json" else example
    return None


def send(client, method, path, operation, **given):
    values = {"path": {}, "query": {}, "header": {}}
    for parameter in operation.get("parameters", []):
        name, schema = parameter["name"], parameter["schema"]
        value = given.get(name, schema.get("example", schema.get("default")))
        assert value is not None or not parameter.get("required"), f"{path} has no example {name}"
        if value not in (None, "", []):
            values[parameter["in"]][name] = value
    content = given.get("file") or example_of(operation)
    assert content or "requestBody" not in operation, f"{path} has no example body"
    path = path.format(**values["path"])
    return client.request(method, path, params=values["query"], content=content)


@pytest.fixture
def paths(operator):
    return operator.get("/openapi.json").json()["paths"]


@pytest.fixture
def default(operator):
    """The network that the examples name, after the first of them."""
    api = Api(operator, "default")
    api.report({"location": "dock", "value": 4.5})
    yield api
    operator.delete("/networks/default")


def test_every_example_works_as_sent_and_answers_as_described(operator, paths, make_key):
    document = schemathesis.openapi.from_dict(operator.get("/openapi.json").json())
    for path, operations in paths.items():
        for method, operation in operations.items():
            operator.delete("/networks/default")
            send(operator, "post", "/observations", paths["/observations"]["post"])
            given = {}  # what only the reader can supply
            if path == "/keys/{id}":
                given = {"id": make_key("default", "viewer")["id"]}
            elif (method, path) == ("put", "/backup"):
                given = {"file": operator.get("/backup").content, "replace": True}
            elif path == "/quantities":
                Api(operator, "default").configure(quantities={"battery": {}})
            elif path in ("/plan", "/wake"):
                send(operator, "put", "/networks/{name}", paths["/networks/{name}"]["put"])
            reply = send(operator, method, path, operation, **given)
            assert reply.is_success, (method, path, reply.text)
            document[path][method].validate_response(reply)
            if method != "get" and '"accepted"' in reply.text and "{" not in path:
                assert (reply.json()["accepted"], reply.json()["rejected"]) == (1, []), path
            assert "string" not in operator.get("/locations").text
    operator.delete("/networks/default")


def test_editing_an_example_changes_only_that(default, paths):
    before = default.configure(policy="sequential", valid_range=[0, 10])["settings"]
    example = json.loads(example_of(paths["/networks/{name}"]["put"]))
    assert default.configure(**example | {"k": 5})["settings"] == before | example | {"k": 5}

    default.put([{"location": name, "lat": 1, "enabled": False} for name in ("dock", "roof")])
    before = default.locations()
    default.put(json.loads(example_of(paths["/locations"]["put"]).replace("2", "3")))
    for name, row in default.locations().items():
        changed = {key for key in row if row[key] != before[name][key]} - {"sd", "gain_rate"}
        assert changed == ({"weight"} if name == "roof" else set())


@pytest.mark.slow
def test_the_pages_introduction_leads_to_a_plan_even_under_a_path_prefix(pair, api_key, operator):
    operator.delete("/networks/default")
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("chromium is not on PATH")
    with under_prefix(pair[0]) as url, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_page()
        page.route(lambda asked: not asked.startswith(f"{url}/"), lambda route: route.abort())
        page.goto(f"{url}/docs")
        page.get_by_role("button", name="Authorize").first.click()
        page.locator(".modal-ux input").fill(api_key)
        page.locator(".modal-ux button.authorize").click()
        page.locator(".modal-ux button.btn-done").click()
        steps = page.locator(".info ol code").all_text_contents()
        for step in [*steps, "DELETE /locations"]:
            method, path = step.split()
            block = page.locator(f".opblock-{method.lower()}:has([data-path='{path}'])")
            block.locator(".opblock-summary-control").click()
            block.get_by_role("button", name="Try it out").click()
            block.get_by_role("button", name="Execute").click()
            status = block.locator(".live-responses-table tbody .response-col_status")
            expect(status).to_have_text("200", timeout=30_000)
        plan = page.locator(".opblock[id$='-get_plan'] .live-responses-table")
        expect(plan).to_contain_text(re.compile(r'"steps".*"dock"', re.DOTALL))
    default = Api(operator, "default")
    assert default.inspect()["settings"]["k"] == 2
    assert list(default.locations()) == ["roof"]
    operator.delete("/networks/default")
