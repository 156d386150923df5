"""deploy/alerts.yml, as Prometheus's own promtool runs it on a real scrape."""

import json
import re
import subprocess

import pytest

from tests.service.dashboard.networks import with_quantities, with_trouble
from tests.support.api import Api
from tests.support.processes import ROOT
from tests.support.redis_servers import program

RULES = ROOT / "deploy" / "alerts.yml"


def promtool(*arguments, text=None):
    command = [program("promtool"), *arguments]
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def assert_firing(folder, series, firing, minutes=10):
    """`series` has values a minute apart, and `firing` the labels of the alerts after `minutes`."""
    expected = {
        "expr": 'count by (alertname, network, location, quantity) (ALERTS{alertstate="firing"})',
        "eval_time": f"{minutes}m",
        "exp_samples": [{"labels": f"{{{labels}}}", "value": 1} for labels in firing],
    }
    given = [{"series": name, "values": values} for name, values in series.items()]
    test = {"interval": "1m", "input_series": given, "promql_expr_test": [expected]}
    (folder / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
    promtool("test", "rules", folder / "test.yml")


def steady(text):
    """A scrape's samples, as series that keep their values."""
    samples = (line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#"))
    return {name: f"{value}x10" for name, value in samples}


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
    firing = [
        f'alertname="SensorSilent", network="{plain.name}", location="shed"',
        f'alertname="SensorStale", network="{plain.name}", location="porch"',
        f'alertname="SensorStuck", network="{plain.name}", location="cellar"',
        f'alertname="SensorSilent", network="{api.name}", location="shed"',
        f'alertname="SensorSilent", network="{api.name}", location="roof", quantity="moisture"',
        f'alertname="ThresholdLikelyCrossed", network="{api.name}", location="cellar", '
        'quantity="temp"',
    ]
    assert_firing(tmp_path, steady(text), firing)


def test_two_sensors_in_one_series_fire_an_alert(api, tmp_path):
    for sensor in "ab":
        message = {"topic": "t", "location": "dock", "payload": f'{{"id": "{sensor}", "t": 4}}'}
        api.request("POST", "/mqtt", json=[message]).raise_for_status()
    firing = [f'alertname="SensorsMixed", network="{api.name}"']
    text = api.request("GET", "/metrics").text
    assert_firing(tmp_path, steady(text), firing)


@pytest.mark.parametrize(
    ("scraped", "firing"), [("ab", []), ("a", ['alertname="NetworksUnwatched"'])]
)
def test_a_network_is_unwatched_only_if_no_scrape_covers_it(tmp_path, scraped, firing):
    series = {f'raptor_locations{{network="{name}", page="{name}"}}': "1x10" for name in scraped}
    series |= {"raptor_networks": "2x10", "raptor_networks_unreported": "1x10"}
    assert_firing(tmp_path, series, firing)


def test_thresholds_whose_estimates_are_not_scraped_fire_an_alert(api, tmp_path):
    api.configure(below=0)
    api.report({"location": "dock", "value": 4})
    firing = [f'alertname="ThresholdsUnwatched", network="{api.name}"']
    assert_firing(tmp_path, steady(api.request("GET", "/metrics").text), firing)


def test_an_outage_is_noticed_whatever_the_job_is_called(tmp_path):
    series = {'up{job="sensors"}': "1 0x9", 'raptor_redis_up{job="sensors"}': "1 stale"}
    assert_firing(tmp_path, series, ['alertname="ServiceAway"'])


@pytest.mark.parametrize("status", ["stale", "stuck"])
@pytest.mark.parametrize("is_back", [False, True])
def test_a_sensor_that_dies_in_a_frost_does_not_end_it(tmp_path, is_back, status):
    where = 'network="n", location="low"'
    series = {
        'raptor_estimates_unreported{network="n"}': "0x10",
        f"raptor_chance_below{{{where}}}": "1x3 0.2x7",
        f'raptor_location_unwell{{{where}, status="{status}"}}': "_ _ 1x5 "
        + ("stale" if is_back else "1x3"),
    }
    names = () if is_back else ("ThresholdLikelyCrossed", f"Sensor{status.title()}")
    assert_firing(tmp_path, series, [f'alertname="{name}", {where}' for name in names])


@pytest.mark.parametrize("stale", [1, 2])
def test_a_frost_does_not_end_while_the_scrape_cannot_name_every_dead_sensor(tmp_path, stale):
    series = {
        'raptor_estimates_unreported{network="n"}': "0x10",
        'raptor_chance_below{network="n", location="low"}': "1x3 0.2x7",
        'raptor_locations{network="n", status="stale"}': f"0 0 {stale}x8",
        'raptor_location_unwell{network="n", location="high", status="stale"}': "_ _ 1x8",
    }
    firing = ['alertname="SensorStale", network="n", location="high"']
    if stale > 1:
        firing.append('alertname="ThresholdLikelyCrossed", network="n", location="low"')
    assert_firing(tmp_path, series, firing)


def test_a_sensor_that_stays_suspect_for_an_hour_fires_an_alert(tmp_path):
    where = 'network="n", location="roof"'
    series = {"raptor_redis_up": "1x70"}
    series[f'raptor_location_unwell{{{where}, status="suspect"}}'] = "1x70"
    assert_firing(tmp_path, series, [], minutes=50)
    assert_firing(tmp_path, series, [f'alertname="SensorSuspect", {where}'], minutes=70)


def test_one_failed_replica_keeps_no_alert_from_resolving(tmp_path):
    series = {'up{job="raptor", instance="a"}': "1 0x9", 'up{job="raptor", instance="b"}': "1x10"}
    for instance, seen, chance in ("a", "0 stale", "1 stale"), ("b", "0x10", "1x3 0x7"):
        labels = f'{{job="raptor", instance="{instance}", network="n"}}'
        series |= {
            f"raptor_estimates_unreported{labels}": seen,
            f"raptor_chance_below{labels}": chance,
        }
    assert_firing(tmp_path, series, ['alertname="ServiceAway"'])


@pytest.mark.parametrize("is_unknown", [True, False])
def test_a_warning_goes_on_while_it_is_unknown_but_not_once_it_is_gone(tmp_path, is_unknown):
    where = 'network="n", location="low", quantity="temp"'
    series = {'raptor_estimates_unreported{network="n"}': "0x10"}
    series[f"raptor_warning{{{where}}}"] = "0 1 1 stale"
    if is_unknown:
        series[f"raptor_warning_unknown{{{where}}}"] = "_ _ _ 1x7"
    assert_firing(tmp_path, series, [f'alertname="CrossingExpected", {where}'] * is_unknown)


@pytest.mark.parametrize("is_searching", [True, False])
def test_a_shift_goes_on_through_a_slow_search_but_not_once_it_is_gone(tmp_path, is_searching):
    where = 'network="n", location="well", quantity="head"'
    series = {
        'raptor_estimates_unreported{network="n"}': "0x10",
        f"raptor_estimate{{{where}}}": "5x10",
        f'raptor_shift_size{{{where}, kind="step"}}': "-1 -1 stale",
        'raptor_shifts{network="n", quantity="head"}': "1 1 stale" if is_searching else "1 1 0x8",
    }
    assert_firing(tmp_path, series, [f'alertname="SensorShifted", {where}'] * is_searching)
