"""The container files, read by the real Compose and run as plain processes."""

import getpass
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx
import pytest
import redis

from tests.support.image import Image, stages
from tests.support.installs import outside_environment, run
from tests.support.mosquitto import Device
from tests.support.processes import ROOT, Process, free_port, wait_until
from tests.support.redis_servers import program
from tests.support.relay import Relay
from tests.support.service import Service, answers

SECRETS = {"RAPTOR_API_KEY": "0123456789abcdef" * 3, "REDIS_PASSWORD": "fedcba9876543210" * 3}
MQTT_PASSWORD = "0f1e2d3c" * 6
KEYED = {"Authorization": f"Bearer {SECRETS['RAPTOR_API_KEY']}"}


def compose(*words, secrets=SECRETS):
    command = [program("docker-compose"), "--env-file", os.devnull, *words]
    env = {"PATH": os.environ["PATH"], **secrets}
    return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services():
    secrets = SECRETS | {"MQTT_PASSWORD": MQTT_PASSWORD}
    config = compose("--profile", "*", "config", "--format", "json", secrets=secrets)
    assert (config.returncode, config.stderr) == (0, "")
    return json.loads(config.stdout)["services"]


def passes(check, **options):
    return subprocess.run(check, shell=True, capture_output=True, **options).returncode == 0


def test_up_starts_the_service_and_redis():
    assert sorted(compose("config", "--services").stdout.split()) == ["redis", "service"]


@pytest.mark.parametrize("missing", SECRETS)
def test_each_secret_is_required(missing):
    refusal = compose("config", secrets=SECRETS | {missing: ""})
    assert refusal.returncode != 0
    assert f"{missing} is missing" in refusal.stderr


def test_containers_are_confined_and_redis_is_unpublished(services):
    for name, service in services.items():
        assert (service["read_only"], service["cap_drop"]) == (True, ["ALL"]), name
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", [])), name
        if "build" in service:
            assert dict(stages()[service["build"]["target"]])["USER"] == "10001:10001"
    assert "ports" not in services["redis"]
    assert services["redis"]["volumes"][0]["type"] == "volume"


@pytest.fixture
def composed_redis(services, tmp_path):
    """Compose's Redis command and health check, moved to a free port. Yields the service's URL."""
    port = free_port()
    name, *options = services["redis"]["command"]
    command = [program(name), *options, "--bind", "127.0.0.1", "--port", port]
    cli = program("redis-cli")
    check = services["redis"]["healthcheck"]["test"][1].replace("redis-cli", f"{cli} -p {port}")
    env = outside_environment(**services["redis"]["environment"])
    with Process(command, tmp_path / "redis.log", cwd=tmp_path):
        wait_until(lambda: passes(check, env=env))
        with (
            redis.from_url(f"redis://127.0.0.1:{port}") as stranger,
            pytest.raises(redis.AuthenticationError),
        ):
            stranger.ping()
        url = services["service"]["environment"]["RAPTOR_REDIS_URL"]
        yield url.replace("@redis:6379", f"@127.0.0.1:{port}")


@pytest.mark.slow
def test_the_proxy_routes_around_replicas_that_fail(composed_redis, services, tmp_path):
    port = free_port()
    env = {"PROXY_PORT": str(port)}
    original = ROOT / "deploy/haproxy.cfg"
    run(program("haproxy"), "-c", "-f", original, env=env)
    settings = {"redis_url": composed_redis, "api_key": SECRETS["RAPTOR_API_KEY"]}
    # On a connection that it has kept open, the proxy passes a hang-up on, instead of a 503.
    headers = KEYED | {"Connection": "close"}
    with (
        Service(tmp_path, **settings) as one,
        Service(tmp_path, **settings) as two,
        Relay(two.port) as lossy,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=30) as client,
    ):
        # Without Docker's name server, the replicas are listed by address.
        listed = "\n".join(f"server r{p} 127.0.0.1:{p} check" for p in (one.port, lossy.port))
        config = re.sub("server-template .*", listed, original.read_text())
        (tmp_path / "proxy.cfg").write_text(config.replace('bind ":', 'bind "127.0.0.1:'))
        with Process([program("haproxy"), "-f", tmp_path / "proxy.cfg"], tmp_path / "log", env=env):
            health_check = services["proxy"]["healthcheck"]["test"][1].split()[-1]
            wait_until(lambda: answers(health_check.replace("8080", str(port))))

            def report():
                return client.post("/observations", json={"location": "dock", "value": 1})

            assert [report().status_code for _ in range(6)] == [200] * 6
            one.kill()
            assert [report().status_code for _ in range(6)] == [200] * 6
            assert client.get("/locations").json()["locations"][0]["readings"] == 12

            def refusal(cause):
                """While a replica is going down, the proxy may also pass its hang-up on."""
                return wait_until(
                    lambda: cause in (reply := report()).text and reply,
                    ignoring=httpx.RemoteProtocolError,
                )

            lossy.lose_replies = True
            cut_off = refusal("a replica failed")
            two.kill()
            for reply in (cut_off, refusal("no replica is up")):
                assert (reply.status_code, reply.headers["Retry-After"]) == (503, "1")
                assert "try again" in reply.json()["detail"]


@pytest.mark.slow
def test_the_mqtt_profile_takes_a_reading(services, composed_redis, tmp_path):
    port = free_port()

    def moved(text):
        """To this folder and a free port. Compose prints $ as $$."""
        text = re.sub("/tmp/|/mosquitto/(config|data)/", f"{tmp_path}/", text)
        return text.replace("listener 1883", f"listener {port} 127.0.0.1").replace("$$", "$")

    config = moved((ROOT / "deploy/mosquitto.conf").read_text())
    (tmp_path / "mosquitto.conf").write_text(f"user {getpass.getuser()}\n{config}")
    command = [moved(word) for word in services["mosquitto"]["command"]]
    env = {"PATH": os.pathsep.join([str(Path(program("mosquitto")).parent), os.environ["PATH"]])}
    assert (
        "put a password" in subprocess.run(command, env=env, capture_output=True, text=True).stderr
    )

    with (
        Process(command, tmp_path / "broker.log", env=env | services["mosquitto"]["environment"]),
        Service(tmp_path, redis_url=composed_redis, api_key=SECRETS["RAPTOR_API_KEY"]) as service,
        service.client(headers=KEYED) as client,
        Device(port, "raptor", MQTT_PASSWORD) as device,
    ):
        options = " ".join(services["mqtt"]["command"]).replace("http://service:8000", service.url)
        options = options.replace("mosquitto:1883", f"127.0.0.1:{port}").split()
        bridge = [sys.executable, "-m", "service.mqtt", *options]
        with Process(
            bridge, tmp_path / "bridge.log", cwd=ROOT, env=services["mqtt"]["environment"]
        ):
            wait_until(lambda: device.last("raptor/default/status") == b"online")
            device.publish("sensors/dock/up", 4.5)
            wait_until(lambda: device.last("raptor/default/estimate/dock"))
        assert client.get("/locations").json()["locations"][0]["value"] == 4.5


@pytest.fixture
def build():
    """Builds a target in a folder that the image's user can read, and only read."""
    with tempfile.TemporaryDirectory() as root:
        os.chmod(root, 0o755)

        def build(target):
            Path(root, target).mkdir(mode=0o755)
            return Image(target, Path(root, target))

        yield build


@pytest.mark.installs
def test_the_images_install_start_and_replay(services, composed_redis, build, tmp_path):
    image = build(services["service"]["build"]["target"])
    libraries = {path.name for path in image.opt.glob("raptor/lib/*/site-packages/*")}
    assert "numpy" in libraries
    assert not libraries & {"pandas", "pyarrow", "xarray", "matplotlib", "netCDF4", "pip"}

    bridge = dict(stages()["mqtt"])
    assert bridge["COPY"] == dict(stages()["service"])["COPY"]
    assert "--topic" in run(*json.loads(bridge["ENTRYPOINT"]), "--help", **image.container())

    port = free_port()
    url = f"http://127.0.0.1:{port}"
    here = {"RAPTOR_HOST": "127.0.0.1", "RAPTOR_PORT": str(port), "RAPTOR_WORKERS": "2"}
    environment = services["service"]["environment"] | here | {"RAPTOR_REDIS_URL": composed_redis}
    container = image.container(**environment)
    health_check = image.settings["HEALTHCHECK"].partition(" CMD ")[2]
    assert not passes(health_check, **container)
    with Process(image.entrypoint, tmp_path / "service.log", **container) as service:
        wait_until(lambda: service.popen.poll() is not None or passes(health_check, **container))
        assert service.popen.poll() is None, service.output
        assert httpx.get(f"{url}/networks").status_code == 401
        for page in ("/", "/docs", "/metrics"):
            assert httpx.get(url + page, headers=KEYED).status_code == 200

        replay = build(services["replay"]["build"]["target"])
        words = [word.replace("http://service:8000", url) for word in services["replay"]["command"]]
        with tempfile.TemporaryDirectory() as home:
            os.chmod(home, 0o777)
            options = replay.container(**services["replay"]["environment"], HOME=home)
            assert "round robin" in run(*replay.entrypoint, *words, "--steps", "40", **options)
        assert service.stop() == 0
    assert "WARNING" not in service.output.upper()
    assert not any(secret in service.output for secret in SECRETS.values())
