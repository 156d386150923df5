import os
import signal
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import loky
import pandas as pd
import psutil
import pytest

from replay.comparing.study import study
from replay.errors import ReplayError
from replay.evaluation import compare
from replay.playing.policies import DEADBAND, by_name
from replay.playing.scenario import prepare
from replay.playing.workers import Workers, choose_jobs
from scheduler import Policy
from tests.support.processes import ROOT, Process, wait_until

pytestmark = pytest.mark.slow

UNGUARDED_SCRIPT = """
import os
from replay.datasets import load
from replay.evaluation import compare
from scheduler import Policy

print("started")
main = os.getpid()

class Stalest(Policy):
    def scores(self, context):
        assert os.getpid() != main
        return context.idle

print(compare(load("simulated").head(60), [Stalest()], jobs=2).loc["rmse"].index.tolist())
"""


def test_no_figure_and_no_poll_depends_on_the_number_of_jobs(cli, as_csv, restless, tmp_path):
    def outputs(jobs):
        words = ("--max-error", 0.6, "--above", "p80", "--sweep-k", 1, "--trace", "trace.csv")
        printed = cli("run", as_csv(restless), "--in-process", "--json", "--jobs", jobs, *words)
        return printed.json, (tmp_path / "trace.csv").read_text()

    assert outputs(1) == outputs(3)


@pytest.mark.parametrize("jobs", [1, 2])
def test_one_bar_counts_every_step_of_every_replay(walks, jobs):
    shown = []
    scenario, policies = prepare([walks()]), by_name(["evar-raptor"])
    results = study(scenario, policies, sweep=[3], jobs=jobs, bar=lambda *both: shown.append(both))
    # Beside polls, the fixed width's figures need no replay.
    replayed = results.frame[results.frame["policy"] != DEADBAND]
    steps = 120 * replayed.groupby(["policy", "k"]).ngroups
    assert shown == sorted(shown)
    assert shown[-1] == (steps, steps)


@pytest.mark.parametrize("how", [["script.py"], ["-c", UNGUARDED_SCRIPT]], ids=["file", "no file"])
def test_a_script_or_a_notebook_needs_no_main_guard(tmp_path, how):
    (tmp_path / "script.py").write_text(UNGUARDED_SCRIPT)
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    finished = subprocess.run(
        [sys.executable, *how], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert (finished.stdout, finished.stderr) == ("started\n['Stalest', 'sequential']\n", "")


def test_what_goes_wrong_in_a_worker_is_raised_here(walks):
    lock = threading.Lock()

    class Failing(Policy):
        def scores(self, context):
            return 1 / 0

    class Dying(Policy):
        def scores(self, context):
            os._exit(1)

    class Locked(Policy):
        def scores(self, context):
            with lock:
                return context.idle

    with pytest.raises(ZeroDivisionError):
        compare(walks(), [Failing()], jobs=2)
    for policy in (Dying(), Locked()):
        with pytest.raises(ReplayError, match="jobs=1"):
            compare(walks(), [policy], jobs=2)
    assert isinstance(compare(walks(), [Locked()], jobs=1), pd.DataFrame)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("how", ["Ctrl-C at the start", "Ctrl-C", "terminate", "kill"])
def test_stopping_leaves_no_worker_and_no_file(as_csv, walks, tmp_path, how):
    (tmp_path / "endless.py").write_text(
        "import time\n"
        "from scheduler import Policy\n"
        "class Endless(Policy):\n"
        "    def scores(self, context):\n"
        "        print('polling', flush=True)\n"
        "        time.sleep(3600)\n"
    )
    (tmp_path / "out").mkdir()
    words = ["--in-process", "--policy", "endless:Endless", "--jobs", 2, "--report", "out/r.html"]
    command = [sys.executable, "-m", "replay", "run", as_csv(walks()), *words]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    replay = Process(command, tmp_path / "log", env=environment, cwd=tmp_path)
    replay.is_ready = lambda: ("Running" if "start" in how else "polling") in replay.output
    with replay:
        workers = psutil.Process(replay.pid).children(recursive=True)
        assert len(workers) >= 2
        if "Ctrl-C" in how:
            replay.signal_group(signal.SIGINT)
        else:
            getattr(replay.popen, how)()
        code = replay.popen.wait(60)
        wait_until(lambda: not any(map(is_alive, workers)), seconds=30)
    if how != "kill":
        assert code == (143 if how == "terminate" else 130)
        assert replay.output.endswith("Stopped.\n")
        assert "Traceback" not in replay.output
        assert not list((tmp_path / "out").iterdir())


@pytest.mark.parametrize(("gigabytes", "jobs"), [(0.1, 1), (2.2, 3), (100, 8)])
def test_by_default_there_are_no_more_workers_than_fit_in_memory(
    monkeypatch, walks, gigabytes, jobs
):
    monkeypatch.setattr(loky, "cpu_count", lambda: 64)
    monkeypatch.setattr(
        psutil, "virtual_memory", lambda: SimpleNamespace(available=gigabytes * 1e9)
    )
    assert choose_jobs([walks([1] * 1000, steps=1000)], None) == jobs


def test_no_thread_of_the_pool_outlives_it(monkeypatch):
    """One that was still releasing locks at exit would leave a warning after "Stopped."."""
    feed = loky.backend.queues.Queue._feed

    def feed_and_linger(*arguments):
        feed(*arguments)
        time.sleep(0.2)

    monkeypatch.setattr(loky.backend.queues.Queue, "_feed", staticmethod(feed_and_linger))
    before = set(threading.enumerate())
    with Workers(jobs=2) as workers:
        assert workers.results([workers.start(sum, range(4))]) == [6]
    assert set(threading.enumerate()) <= before
