"""Messages a second from Mosquitto into the service, against a subscriber that only counts them.

python -m benchmarks.mqtt [--quick]
"""

import argparse
import socket
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from tests.support.api import Api
from tests.support.mosquitto import Bridge, Mosquitto
from tests.support.processes import Process, wait_until
from tests.support.service import Service

LOCATIONS = 100
PAYLOADS = {"number": "{}", "JSON": '{{"temperature": {}, "state": "on"}}'}
BARE = """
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


def packets(prefix: str, payload: str, qos: int, count: int) -> bytes:
    """CONNECT and the PUBLISHes, written out so that the publisher costs next to nothing."""
    stream = [b"\x10\x0c\x00\x04MQTT\x04\x02\x00\x00\x00\x00"]
    for number in range(count):
        topic = f"{prefix}/plot-{number % LOCATIONS}/up".encode()
        packet_id = (number % 65535 + 1).to_bytes(2) if qos else b""
        text = payload.format(20 + number % 97 / 100).encode()
        body = len(topic).to_bytes(2) + topic + packet_id + text
        stream.append(bytes([0x30 | qos << 1, len(body)]) + body)
    return b"".join(stream)


def timed(
    port: int, stream: bytes, reader: Process, done: Callable[[], bool]
) -> tuple[float, float]:
    """Seconds until the reader has every message, and the CPU seconds that it took."""
    process = psutil.Process(reader.pid)
    with socket.create_connection(("127.0.0.1", port)) as publisher:
        start, cpu = time.perf_counter(), sum(process.cpu_times()[:2])
        publisher.sendall(stream)
        while not done():
            time.sleep(0.05)
        return time.perf_counter() - start, sum(process.cpu_times()[:2]) - cpu


def row(folder: Path, broker: Mosquitto, service: Service, kind: str, qos: int, count: int) -> str:
    name = f"{kind}{qos}"
    command = [sys.executable, "-c", BARE, broker.port, f"bare/{name}/+/up", count]
    with Process(command, folder / f"{name}.log") as bare:
        wait_until(lambda: "subscribed" in bare.output)
        stream = packets(f"bare/{name}", PAYLOADS[kind], qos, count)
        bare_seconds, bare_cpu = timed(broker.port, stream, bare, lambda: "done" in bare.output)
    with (
        service.client() as client,
        Bridge(folder, broker.url, service.url, name, "--topic", f"{name}/+/up") as bridge,
    ):
        api = Api(client, name)
        api.configure()
        stream = packets(name, PAYLOADS[kind], qos, count)
        seconds, cpu = timed(
            broker.port, stream, bridge, lambda: api.inspect()["readings"]["accepted"] == count
        )
    return (
        f"| {kind} | {qos} | {count / bare_seconds:,.0f} | {count / seconds:,.0f} "
        f"| {bare_seconds / seconds:.2f} | {cpu / max(bare_cpu, 0.01):.1f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a short run, to show that it works")
    count = 5_000 if parser.parse_args().quick else 100_000
    print("| payload | QoS | bare subscriber | stored | ratio | ratio of CPU times |")
    print("|---|---|---|---|---|---|")
    with (
        tempfile.TemporaryDirectory() as folder,
        Mosquitto(Path(folder), max_queued_messages=count, max_inflight_messages=1000) as broker,
        Service(Path(folder)) as service,
    ):
        for kind in PAYLOADS:
            for qos in (0, 1):
                print(row(Path(folder), broker, service, kind, qos, count), flush=True)


if __name__ == "__main__":
    main()
