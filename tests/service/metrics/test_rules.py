"""deploy/alerts.yml, as Prometheus's own promtool runs it on a real scrape."""

import json
import re
import subprocess

from tests.service.dashboard.networks import with_quantities, with_trouble
from tests.support.api import Api
from tests.support.processes import ROOT
from tests.support.redis_servers import program

RULES = ROOT / "deploy" / "alerts.yml"


def promtool(*arguments, text=None):
    command = [program("promtool"), *arguments]
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_rules_name_real_metrics_which_pass_prometheuss_lint(api):
    with_quantities(api)
    text = api.client.get("/metrics").text
    with_estimates = api.request("GET", "/metrics", estimates=True).text
    for each in text, with_estimates:
        promtool("check", "metrics", text=each)
    for name in re.findall(r"raptor_\w+", RULES.read_text()):
        assert re.search(rf"\b{name}\b", text + with_estimates)


def test_they_fire_for_the_right_locations(api, tmp_path):
    plain = Api(api.client)
    with_trouble(plain)
    with_quantities(api)
    text = plain.request("GET", "/metrics").text + api.request("GET", "/metrics").text
    text += api.request("GET", "/metrics", estimates=True).text
    samples = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
    firing = [
        f'alertname="SensorSilent", network="{plain.name}", location="shed"',
        f'alertname="SensorStale", network="{plain.name}", location="porch"',
        f'alertname="SensorSilent", network="{api.name}", location="shed"',
        f'alertname="SensorSilent", network="{api.name}", location="roof", quantity="moisture"',
        f'alertname="ThresholdLikelyCrossed", network="{api.name}", location="cellar", '
        'quantity="temp"',
    ]
    expected = {
        "expr": 'count by (alertname, network, location, quantity) (ALERTS{alertstate="firing"})',
        "eval_time": "1m",
        "exp_samples": [{"labels": f"{{{labels}}}", "value": 1} for labels in firing],
    }
    series = [{"series": name, "values": f"{value} {value}"} for name, value in samples]
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [expected]}
    (tmp_path / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
    promtool("test", "rules", tmp_path / "test.yml")
