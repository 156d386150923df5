"""A newcomer's routes from the last commit to a schedule, each outside this checkout."""

import json
import shutil
import signal
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.support.installs import outside_environment, run
from tests.support.processes import ROOT, Process, free_port, wait_until
from tests.support.redis_servers import program
from tests.support.service import Service, answers

pytestmark = pytest.mark.installs

PYTHON = Path(sys.executable).resolve()
# A user's machine may have no compiler.
NO_COMPILER = {"CC": "false", "CXX": "false"}


@pytest.fixture
def clone(tmp_path):
    run("git", "clone", "--quiet", ROOT, tmp_path / "clone")
    return tmp_path / "clone"


def assert_the_loop_works(url):
    def curl(path, *options):
        return json.loads(run(program("curl"), "--fail-with-body", "-sS", url + path, *options))

    curl("/locations", "-X", "PUT", "--json", '["dock", "roof", "cellar"]')
    assert [pick["location"] for pick in curl("/schedule?k=2")["locations"]] == ["dock", "roof"]
    readings = '[{"location": "dock", "value": 4.5}, {"location": "roof", "value": 1.2}]'
    assert curl("/observations", "--json", readings)["accepted"] == 2
    assert all(answers(url + page) for page in ("/", "/docs", "/openapi.json"))


def test_make_run_needs_only_python_and_make(clone, tmp_path):
    bare = tmp_path / "bin"
    bare.mkdir()
    (bare / "python3").symlink_to(PYTHON)
    for name in ("make", "touch", "echo", "uname"):
        (bare / name).symlink_to(shutil.which(name))
    env = outside_environment(PATH=str(bare), XDG_CACHE_HOME=str(tmp_path / "cache"), **NO_COMPILER)
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [bare / "make", "run", f"ARGS=--port {port}"]
    with Process(command, tmp_path / "log", cwd=clone, env=env) as make:
        wait_until(lambda: make.popen.poll() is not None or answers(f"{url}/readyz"), seconds=1200)
        assert make.popen.poll() is None, make.output
        assert_the_loop_works(url)
        make.signal_group(signal.SIGINT)
        make.popen.wait(60)
    assert "installing Valkey" in make.output
    assert "Traceback" not in make.output
    assert not (clone / ".venv/bin/pytest").exists()
    assert run("git", "status", "--porcelain", cwd=clone) == ""


def test_pip_installs_both_commands_from_a_git_url(clone, tmp_path):
    outside = {"env": outside_environment(**NO_COMPILER), "cwd": tmp_path}
    run(PYTHON, "-m", "venv", "env", **outside)
    run(tmp_path / "env/bin/pip", "install", "--no-compile", f"git+{clone.as_uri()}", **outside)
    shutil.rmtree(clone)
    assert_both_commands_work(tmp_path, outside)


def test_a_wheel_works_with_the_oldest_libraries_that_it_allows(clone, tmp_path):
    outside = {"env": outside_environment(**NO_COMPILER), "cwd": tmp_path}
    uv = find_uv_bin()
    run(uv, "venv", "--python", PYTHON, "env", **outside)
    run(uv, "build", "--wheel", "--out-dir", "dist", clone, **outside)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    install = [uv, "pip", "install", "--python", "env", "--only-binary", ":all:"]
    run(*install, "--resolution", "lowest-direct", "-r", clone / "pyproject.toml", **outside)
    run(*install, "--no-deps", wheel, **outside)
    assert_both_commands_work(tmp_path, outside)

    # The readers of files lean on the most libraries. Old ones may warn of newer neighbours.
    run(*install, "pytest", "hypothesis", "openpyxl", **outside)
    tests = ["-m", "pytest", "-m", "not slow", "-W", "ignore", "tests/replay/tables"]
    run(tmp_path / "env/bin/python", *tests, env=outside["env"], cwd=ROOT)


@pytest.mark.parametrize("python", ["3.11", "3.13"])
@pytest.mark.parametrize("processor", ["aarch64", "x86_64"])
@pytest.mark.parametrize("system", ["apple-darwin", "manylinux_2_28"])
def test_every_pinned_library_has_a_wheel(python, processor, system):
    command = (
        "pip compile pyproject.toml --constraints constraints.txt --only-binary :all: "
        f"--python-version {python} --python-platform {processor}-{system}"
    )
    env = outside_environment(MACOSX_DEPLOYMENT_TARGET="14.0")
    assert "netcdf4==" in run(find_uv_bin(), *command.split(), cwd=ROOT, env=env)


def assert_both_commands_work(tmp_path, outside):
    commands = tmp_path / "env/bin"
    service = Service(tmp_path, program=[commands / "raptor-service"])
    service.popen_options = outside
    with service:
        assert_the_loop_works(service.url)
    replay = "run simulated --steps 40 --json --report report.html"
    results = json.loads(run(commands / "raptor-replay", *replay.split(), **outside))["results"]
    assert {"evar-raptor", "sequential"} <= {result["policy"] for result in results}
    assert "evar-raptor" in (tmp_path / "report.html").read_text()
