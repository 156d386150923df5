"""The requests in `exchanges.txt` still get the replies recorded there.

To record the replies again: RECORD_GOLDEN=1 pytest tests/service/golden
"""

import json
import os
import re
import time
from datetime import datetime
from pathlib import Path

from service.http.routes import ROUTES
from tests.support.service import Service

EXCHANGES = Path(__file__).with_name("exchanges.txt")
OPERATOR_KEY = "the-operators-key-for-golden-replies"
HEADERS = [
    "content-type",
    "cache-control",
    "content-disposition",
    "allow",
    "www-authenticate",
    "x-influxdb-version",
    "x-influxdb-build",
]
MODEL_FIGURES = ["estimate", "sd", "low", "high", "chance_above", "chance_below"]
MODEL_FIGURES += ["chance_above_within", "chance_below_within"]
NUMBER = r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?"
TEXT = r'"(?:[^"\\]|\\.)*"'


def test_replies_are_as_recorded(tmp_path):
    recorded = EXCHANGES.read_text()
    with Service(tmp_path, api_key=OPERATOR_KEY) as service, service.client() as client:
        remembered = {"operator": OPERATOR_KEY}
        blocks = [replay(client, block, remembered) for block in recorded.strip().split("\n\n")]
    found = "\n\n".join(blocks) + "\n"
    assert "NOT NAMED" not in found
    if os.environ.get("RECORD_GOLDEN"):
        EXCHANGES.write_text(found)
    else:
        assert found.splitlines() == recorded.splitlines()


def test_every_public_route_has_a_recorded_reply():
    sent = re.findall(r"^> (\w+) ([^?\s]+)", EXCHANGES.read_text(), re.MULTILINE)
    missing = [
        route.label
        for route in ROUTES
        if not route.path.startswith("/dashboard/")
        and not any(how == route.method and route.path_regex.match(path) for how, path in sent)
    ]
    assert missing == []


def replay(client, block, remembered):
    """The block, with today's reply in place of the recorded one."""
    if block.startswith("#"):
        return block
    script = [line for line in block.splitlines() if line.startswith(("> ", "+ ", "| ", "~ "))]

    def marked(mark):
        lines = [line[2:] for line in script if line[0] == mark]
        return [re.sub(r"\$(\w+)", lambda name: remembered[name[1]], line) for line in lines]

    method, url = marked(">")[0].split()
    headers = {"Authorization": f"Bearer {OPERATOR_KEY}"}
    headers |= dict(line.split(": ") for line in marked("+"))
    body = "\n".join(marked("|"))
    reply = client.request(
        method, url, headers=headers, content=remembered["zip"] if body == "<zip>" else body
    )
    if reply.headers.get("content-type") == "application/zip":
        remembered["zip"] = reply.content
    if (method, url) == ("POST", "/keys") and reply.is_success:
        remembered |= reply.json()
    lines = [str(reply.status_code)]
    lines += [f"{name}: {reply.headers[name]}" for name in HEADERS if name in reply.headers]
    lines = ["; ".join(lines), *steady_body(reply).splitlines()]
    lines += [f"NOT NAMED: {name}" for name in marked("~") if name not in reply.text]
    return "\n".join(script + lines)


def steady_body(reply):
    """The body as sent, with a placeholder for each part that is allowed to change."""
    kind, path = reply.headers.get("content-type", ""), reply.url.path
    if kind == "application/zip" or (path == "/metrics" and reply.is_success):
        return "<file>"
    text = re.sub(r"\d{4}-\d\d-\d\dT[\d:.]+Z", hide_the_present, reply.text)
    if kind.startswith("text/csv"):
        text = hide_csv_figures(text) if path == "/series" else text
        return text.replace("\r\n", "\\r\n")
    if path in ("/estimates", "/series", "/map", "/wake"):
        text = re.sub(rf'"({"|".join(MODEL_FIGURES)})":{NUMBER}', r'"\1":<number>', text)
    text = re.sub(rf'"(detail|reason|message|error|error_message)":({TEXT})', hide_message, text)
    text = re.sub(rf'"(id|key)":{TEXT}', r'"\1":<random>', text)
    if path.startswith("/keys/"):
        text = re.sub(rf'"deleted":{TEXT}', '"deleted":<random>', text)
    text = text.replace(reply.url.netloc.decode(), "<host>")
    # The last digits of a computed figure depend on the processor.
    text = re.sub(r"\d+\.\d{7,}(e-\d+)?", lambda figure: f"{float(figure[0]):.7g}", text)
    return text.replace("[{", "[\n  {").replace("},{", "},\n  {")


def hide_the_present(match):
    recent = abs(datetime.fromisoformat(match[0]).timestamp() - time.time()) < 3600
    return "<now>" if recent else match[0]


def hide_message(match):
    """Messages may be reworded. One word is a code, and InfluxDB 3's clients know two by heart."""
    text = json.loads(match[2])
    fixed = " " not in text or text.endswith(("line protocol occurred", "write_lp endpoint"))
    return match[0] if fixed else f'"{match[1]}":<message>'


def hide_csv_figures(text):
    header, *rows = [line.split(",") for line in text.split("\r\n")]
    rows = [
        [
            "<number>" if name in MODEL_FIGURES and re.fullmatch(NUMBER, cell) else cell
            for name, cell in zip(header, row, strict=False)
        ]
        for row in rows
    ]
    return "\r\n".join(",".join(row) for row in [header, *rows])
