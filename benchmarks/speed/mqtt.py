"""Messages a second from Mosquitto into the service, beside a subscriber that only counts them."""

import socket
import sys
import time
from collections.abc import Callable

from benchmarks.harness import Options, benchmark
from benchmarks.speed.servers import Servers, start_servers
from tests.support.api import Api
from tests.support.mosquitto import Bridge, Mosquitto
from tests.support.processes import Process, wait_until

LOCATIONS = 100
PAYLOADS = {"number": "{}", "JSON": '{{"temperature": {}, "state": "on"}}'}
COUNTER = """
import sys
from paho.mqtt.client import CallbackAPIVersion, Client

port, topic, left = int(sys.argv[1]), sys.argv[2], int(sys.argv[3])

def count(*_):
    global left
    if not (left := left - 1):
        print("done", flush=True)

client = Client(CallbackAPIVersion.VERSION2)
client.on_message, client.on_subscribe = count, lambda *_: print("subscribed", flush=True)
client.connect("127.0.0.1", port)
client.subscribe(topic, 1)
client.loop_forever()
"""


def _packets(prefix: str, payload: str, qos: int, count: int) -> bytes:
    """A CONNECT and so many PUBLISHes, encoded beforehand so that publishing costs little CPU."""
    stream = [b"\x10\x0c\x00\x04MQTT\x04\x02\x00\x00\x00\x00"]
    for number in range(count):
        topic = f"{prefix}/plot-{number % LOCATIONS}/up".encode()
        packet_id = (number % 65535 + 1).to_bytes(2) if qos else b""
        text = payload.format(20 + number % 97 / 100).encode()
        body = len(topic).to_bytes(2) + topic + packet_id + text
        stream.append(bytes([0x30 | qos << 1, len(body)]) + body)
    return b"".join(stream)


def _rate(broker: Mosquitto, packets: bytes, count: int, done: Callable[[], bool]) -> float:
    with socket.create_connection(("127.0.0.1", broker.port)) as publisher:
        start = time.perf_counter()
        publisher.sendall(packets)
        wait_until(done, seconds=300)
        return count / (time.perf_counter() - start)


def _row(servers: Servers, broker: Mosquitto, kind: str, qos: int, count: int) -> list[str]:
    name, folder = f"{kind}{qos}", servers.folder
    command = [sys.executable, "-c", COUNTER, broker.port, f"counted/{name}/+/up", count]
    with Process(command, folder / f"{name}.log") as counter:
        wait_until(lambda: "subscribed" in counter.output)
        packets = _packets(f"counted/{name}", PAYLOADS[kind], qos, count)
        counted = _rate(broker, packets, count, lambda: "done" in counter.output)
    api, packets = Api(servers.client, name), _packets(name, PAYLOADS[kind], qos, count)
    api.configure()
    with Bridge(folder, broker.url, servers.service.url, name, "--topic", f"{name}/+/up"):
        stored = _rate(
            broker, packets, count, lambda: api.inspect()["readings"]["accepted"] == count
        )
    return [kind, str(qos), f"{stored:,.0f}", f"{stored / counted:.2f}"]


@benchmark
def mqtt(options: Options):
    yield "payload", "QoS", "stored a second", "× a subscriber that only counts"
    count = 1000 if options.quick else 100_000
    with (
        start_servers(options) as servers,
        Mosquitto(servers.folder, max_queued_messages=count, max_inflight_messages=1000) as broker,
    ):
        for kind in PAYLOADS:
            for qos in (1,) if options.quick else (0, 1):
                yield _row(servers, broker, kind, qos, count)
