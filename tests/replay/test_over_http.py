import os
import shlex
import signal
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest

from replay.comparing.study import study
from replay.networks.remote import connect
from replay.playing.policies import by_name
from replay.playing.scenario import prepare
from scheduler import POLICIES
from tests.support.processes import ROOT, Process, wait_until
from tests.support.service import Service

KEY = "a-key-for-these-tests-only"
NAMES = ["Küche/1", "a:b{c}", "=1+1", "<b>x</b>", "007", "7"]
QUICKLY = ("--policy", "sequential", "--steps", 12)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("live"), api_key=KEY) as running:
        yield running


@pytest.fixture
def http(service):
    with service.client(headers={"Authorization": f"Bearer {KEY}"}) as client:
        yield client


@pytest.fixture
def at_service(service):
    return ("--url", service.url, "--api-key", KEY)


def replay_networks(http):
    return "replay-" in http.get("/networks").raise_for_status().text


def assert_alike_over_http(service, scenario, policies):
    with connect(service.url, KEY) as client:
        over_http = study(scenario, by_name(policies), 2, seeds=1, client=client).played
    for policy, (_, runs, _) in study(scenario, by_name(policies), 2, seeds=1).played.items():
        for served, direct in zip(over_http[policy].runs, runs, strict=True):
            np.testing.assert_array_equal(served.polled, direct.polled, err_msg=policy)
            assert served.series is not None
            for part in ("estimates", "series"):
                np.testing.assert_allclose(getattr(served, part), getattr(direct, part), rtol=1e-6)
            known = ~np.isnan(direct.chance)
            np.testing.assert_allclose(served.chance[known], direct.chance[known], atol=1e-6)
            np.testing.assert_array_equal(served.warning, direct.warning)


@pytest.mark.slow
def test_http_and_in_process_poll_and_estimate_alike(service, walks):
    table = walks(steps=80, missing=0.1, names=NAMES, start=-3000.0)
    table.values[20:60, 1] = np.nan
    assert_alike_over_http(service, prepare([table], risk=0.25, seed=3), POLICIES)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"history": True, "above": "p80", "below": 15},
        {"sparse": True},
        {"sleep": True},
        {"on_change": True, "loss": 0.1, "below": 15, "warn_within": 3},
        {"plan": 4},
    ],
)
def test_they_are_alike_under_every_option(service, two_quantities, options):
    tables = [table.head(60) for table in two_quantities.values()]
    assert_alike_over_http(service, prepare(tables, **options), ["evar-raptor", "evar-field"])


def test_a_series_from_before_the_history_is_not_measured(cli, at_service, as_csv, walks):
    table = walks(steps=12)
    table.values[:4, :5] = np.nan
    printed = cli("run", as_csv(table), *QUICKLY, *at_service, "--no-sparse", "--json").json
    assert printed["results"][0]["series_rmse"] is None


def test_a_live_service_keeps_its_own_networks_and_none_of_ours(cli, http, at_service):
    http.post("/observations", json={"location": "sim-A1", "value": 4.5}).raise_for_status()
    assert cli("run", "simulated", *QUICKLY, *at_service, "--json").json["transport"] == "http"
    assert not replay_networks(http)
    (kept,) = http.get("/locations").json()["locations"]
    assert (kept["value"], kept["readings"]) == (4.5, 1)


def test_a_forecast_is_replayed_though_its_times_are_in_the_future(cli, at_service, as_csv, walks):
    forecast = as_csv(walks(start=4_102_444_800.0))
    assert cli("run", forecast, *QUICKLY, *at_service, "--json").json["results"][0]["rmse"] > 0


def test_the_key_comes_from_the_environment_and_a_wrong_one_is_explained(cli, service, monkeypatch):
    refused = cli("run", "simulated", *QUICKLY, "--url", service.url, "--api-key", "wrong-key")
    assert refused.code == 1
    assert "RAPTOR_API_KEY" in refused.err
    assert "wrong-key" not in refused.err
    monkeypatch.setenv("RAPTOR_API_KEY", KEY)
    assert cli("run", "simulated", *QUICKLY, "--url", service.url).code == 0


def test_a_refused_location_leaves_no_network(cli, http, at_service, as_csv, walks):
    refused = cli("run", as_csv(walks([1, 1], names=["a", "b" * 201])), *at_service)
    assert refused.code == 1
    assert "200" in refused.err
    assert not replay_networks(http)


def test_history_warms_a_network_once_and_leaves_its_settings(cli, http, at_service, as_csv, walks):
    table = walks(steps=1000, missing=0.1)
    http.put("/networks/warm", json={"k": 3}).raise_for_status()
    command = ("load", as_csv(table), "--network", "warm", *at_service, "--json")
    first, again = cli(*command).json, cli(*command).json

    assert first["accepted"] == np.count_nonzero(~np.isnan(table.values))
    assert again["accepted"] == 0
    plan = http.get("/schedule", params={"network": "warm"}).json()
    assert (plan["phase"], len(plan["locations"])) == ("informed", 3)
    assert '"step_seconds":null' in http.get("/networks/warm").text


def test_history_from_the_future_is_loaded_only_once_moved(cli, http, at_service, as_csv, walks):
    command = ("load", as_csv(walks(start=4_102_444_800.0)), "--network", "ahead", *at_service)
    assert "--end-now" in cli(*command).err
    assert http.get("/networks/ahead").status_code == 404
    assert cli(*command, "--end-now").code == 0
    estimates = http.get("/estimates", params={"network": "ahead"}).json()["locations"]
    assert all(0 <= each["age_seconds"] < 600 for each in estimates)


def test_history_with_no_clock_is_refused(cli, at_service, tmp_path):
    (tmp_path / "rows.csv").write_text("a,b\n1.5,2.5\n2.1,3.4\n1.2,0.3\n")
    refused = cli("load", "rows.csv", "--date-format", "steps", "--network", "rows", *at_service)
    assert "has no times" in refused.err


def slow_replay(folder, *words, **environment):
    """A replay that would take a week, once it has begun to poll."""
    command = [sys.executable, "-m", "replay", "run", "simulated", "--speed", 1, *words]
    (folder / "tmp").mkdir()
    environment = os.environ | environment | {"TMPDIR": str(folder / "tmp")}
    replay = Process(command, folder / "replay.log", env=environment, cwd=ROOT)
    replay.is_ready = lambda: "Running evar-raptor" in replay.output
    return replay


def descendants(pid):
    listed = [file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/children")]
    children = [int(child) for child in " ".join(listed).split()]
    return children + [each for child in children for each in descendants(child)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("number", "output"), [(signal.SIGINT, "--report"), (signal.SIGTERM, "--trace")]
)
def test_a_stop_signal_leaves_no_network_and_no_file(http, at_service, tmp_path, number, output):
    with slow_replay(tmp_path, *at_service, output, tmp_path / "tmp/output") as replay:
        assert replay_networks(http)
        replay.popen.send_signal(number)
        assert replay.popen.wait(60) == 128 + number
    assert not replay_networks(http)
    assert "Traceback" not in replay.output
    assert not list((tmp_path / "tmp").iterdir())


@pytest.mark.slow
@pytest.mark.skipif(not Path("/proc/thread-self/children").exists(), reason="needs Linux's /proc")
@pytest.mark.parametrize("how", ["Ctrl-C", "terminate"])
def test_the_temporary_service_ignores_the_users_settings_and_leaves_nothing(tmp_path, how):
    # Either variable would stop the service from starting, if it saw them.
    theirs = {"RAPTOR_REDIS_URL": f"unix://{tmp_path}/absent.sock", "RAPTOR_WORKERS": "none"}
    with slow_replay(tmp_path, **theirs) as replay:
        started = descendants(replay.pid)
        assert len(started) >= 2, "expected a service and its Redis"
        if how == "Ctrl-C":
            replay.signal_group(signal.SIGINT)
        else:
            replay.popen.terminate()
        assert replay.popen.wait(60) in (130, 143)
        wait_until(lambda: not any(Path(f"/proc/{pid}").exists() for pid in started), seconds=10)
    assert replay.output.endswith("Stopped.\n")
    assert not list((tmp_path / "tmp").iterdir())


def test_load_sends_every_reading_at_its_own_time(cli, http, at_service, tmp_path):
    rng = np.random.default_rng(0)
    times = 1_700_000_000 + rng.exponential(3600, 414).cumsum().astype(int) + np.arange(414)
    places = rng.choice(["a", "b", "c"], 414)
    samples = sorted(zip(times.tolist(), places, rng.normal(20, 3, 414).round(2), strict=True))
    lines = [f"{datetime.fromtimestamp(at, UTC)},{name},{value}" for at, name, value in samples]
    (tmp_path / "samples.csv").write_text("\n".join(["time,location,value", *lines]))

    assert (
        cli("load", "samples.csv", "--network", "own", *at_service, "--json").json["accepted"]
        == 414
    )
    kept = http.get("/observations", params={"network": "own"}).json()["observations"]
    assert [
        (datetime.fromisoformat(each["time"]).timestamp(), each["location"], each["value"])
        for each in kept
    ] == samples


@pytest.mark.slow
def test_a_report_over_http_decides_alike_and_its_request_works(
    cli, http, at_service, as_csv, restless, tmp_path
):
    command = ("run", as_csv(restless), "--max-error", 0.6, "--policy", "evar-raptor", "--json")
    served = cli(*command, *at_service, "--report", "r.html").json
    assert served["verdict"] == cli(*command, "--in-process").json["verdict"]
    page = (tmp_path / "r.html").read_text()
    assert served["verdict"][0] in page
    assert "through the HTTP service" in page

    key = ["-H", f"Authorization: Bearer {KEY}", "--fail", "--noproxy", "*"]
    subprocess.run([*shlex.split(served["decision"]["request"]), *key], check=True)
    settings = http.get("/networks/default").json()["settings"]
    assert settings.items() >= served["decision"]["settings"].items()


def test_load_keeps_quantities_apart(cli, http, at_service, long_csv):
    def load(*options):
        return cli("load", long_csv, *options, "--network", "both", *at_service, "--json").json

    assert (
        load("--value-column", "temp", "--value-column", "damp", "--steps", 50)["accepted"] == 300
    )
    load("--value-column", "damp")
    for quantity, readings in {"temp": 6 * 50, "damp": 5 * 120}.items():
        query = {"network": "both", "quantity": quantity}
        assert len(http.get("/observations", params=query).json()["observations"]) == readings
