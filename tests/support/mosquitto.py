"""A real Mosquitto, a device that talks to it, and the bridge as a process."""

import getpass
import json
import os
import signal
import socket
import subprocess
import sys
import threading

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion

from tests.support.processes import ROOT, Process, free_port, wait_until
from tests.support.redis_servers import program


class Mosquitto(Process):
    """On loopback. `login` is a user and a password, and other keywords are its settings."""

    def __init__(self, folder, login=None, **settings):
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        lines = {"user": getpass.getuser(), "listener": f"{self.port} 127.0.0.1"}
        lines |= {"persistence": "true", "persistence_location": f"{folder}/"}
        if login:
            lines["password_file"] = folder / "passwords"
            command = [program("mosquitto_passwd"), "-b", "-c", lines["password_file"], *login]
            subprocess.run(command, check=True, capture_output=True)
        else:
            lines["allow_anonymous"] = "true"
        config = folder / "mosquitto.conf"
        config.write_text("".join(f"{name} {it}\n" for name, it in (lines | settings).items()))
        super().__init__([program("mosquitto"), "-c", config], folder / "mosquitto.log")

    def is_ready(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def lose_power(self):
        """Just after it has saved its state, and before it can send any client's will."""
        saved = self.log_path.with_name("mosquitto.db")
        saved.unlink(missing_ok=True)
        self.popen.send_signal(signal.SIGUSR1)
        wait_until(saved.exists)
        self.kill()


class Device:
    """Publishes at QoS 1, and hears what the bridge publishes."""

    def __init__(self, port, username=None, password=None, ca_file=None):
        self.heard = []
        self._port = port
        self._subscribed = threading.Event()
        self._client = client = Client(
            CallbackAPIVersion.VERSION2, protocol=MQTTProtocolVersion.MQTTv5
        )
        client.username_pw_set(username, password)
        if ca_file:
            client.tls_set(ca_file)
        client.reconnect_delay_set(0.05, 0.05)
        client.on_connect = lambda client, *_: client.subscribe(
            [("raptor/#", 1), ("homeassistant/#", 1)]
        )
        client.on_subscribe = lambda *_: self._subscribed.set()
        client.on_message = lambda _, __, message: self.heard.append(message)

    def publish(self, topic, payload, retain=False, qos=1):
        data = payload if isinstance(payload, bytes) else json.dumps(payload)
        wait_until(self._client.is_connected)
        self._client.publish(topic, data, qos=qos, retain=retain).wait_for_publish(30)

    def last(self, topic):
        return next((each.payload for each in self.heard[::-1] if each.topic == topic), None)

    def __enter__(self):
        wait_until(lambda: not self._client.connect("127.0.0.1", self._port), ignoring=OSError)
        self._client.loop_start()
        assert self._subscribed.wait(30)
        return self

    def __exit__(self, *_):
        self._client.disconnect()
        self._client.loop_stop()


class Bridge(Process):
    """Ready once it has subscribed. Keywords are environment variables."""

    def __init__(self, folder, broker_url, service_url, network, *options, **env):
        command = [sys.executable, "-m", "service.mqtt", "--broker", broker_url]
        command += ["--url", service_url, "--network", network, *options]
        own = {name: value for name, value in os.environ.items() if not name.startswith("RAPTOR_")}
        super().__init__(command, folder / "bridge.log", cwd=ROOT, env=own | env)

    @property
    def connections(self):
        return self.output.count("subscribed to") if self.log_path.exists() else 0

    def spawn(self):
        self._earlier = self.connections
        return super().spawn()

    def is_ready(self):
        return self.connections > self._earlier
