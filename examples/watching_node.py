"""A watching node over MQTT: it measures often, but turns its radio on only when it has news.

    python watching_node.py sensors.toml roof --network orchard --every 60

It reports at its wake-up, or as soon as a reading leaves its band, and the answer brings the next
wake-up and bands. Set `"watches": true` on the location, and run the bridge:

    raptor-mqtt --network orchard --topic 'orchard/+/up' --wake

It needs paho-mqtt 2, and gateway.py beside it, whose `Promise` decides when to report. The password
for --username goes in RAPTOR_MQTT_PASSWORD.
"""

import argparse
import json
import os
import queue
import time
from pathlib import Path
from typing import Any

from gateway import LONGEST_BACK_OFF_SECONDS, Promise, as_report, load_sensors, read
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion


def exchange(report: dict[str, Any], options: argparse.Namespace) -> Any:
    """Connects, sends the report, and returns the bridge's answer. Raises OSError if none comes."""
    answers: queue.Queue[bytes] = queue.Queue()
    refusals = []
    up = f"{options.network}/{options.location}/up"
    down = f"raptor/{options.network}/wake/{options.location}"

    def on_connect(_client: Any, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        if reason.is_failure:
            refusals.append(reason)
        else:
            radio.subscribe(down, qos=1)

    # Each connection is a clean session, so no answer to an earlier report is waiting in it.
    radio: Any = Client(CallbackAPIVersion.VERSION2)
    radio.username_pw_set(options.username, os.environ.get("RAPTOR_MQTT_PASSWORD"))
    radio.on_connect = on_connect
    radio.on_subscribe = lambda *_: radio.publish(up, json.dumps(report), qos=1)
    radio.on_message = lambda _, __, message: answers.put(message.payload)
    try:
        radio.connect(options.host, options.port)
        radio.loop_start()
        return json.loads(answers.get(timeout=options.timeout))
    except queue.Empty:
        if refusals:
            raise ConnectionError(f"{refusals[0]}; check --username and its password") from None
        raise TimeoutError(f"does raptor-mqtt --wake read {up}? If so, see its log") from None
    finally:
        radio.disconnect()
        radio.loop_stop()


def report_until_answered(measured: Any, options: argparse.Namespace) -> Promise:
    # Each repeat has the same time, so the service stores it once and gives the same answer.
    report, pause = as_report(measured, time.time()), options.timeout
    while True:
        try:
            answer = exchange(report, options)
            break
        except OSError as error:
            broker = f"{options.host}:{options.port}"
            print(f"no answer from {broker} ({error}); trying again in {pause:g} s", flush=True)
        time.sleep(pause)
        pause = min(2 * pause, LONGEST_BACK_OFF_SECONDS)
    print(f"reported {measured}, and was told {answer}", flush=True)
    if "bands" not in answer:
        print('with no bands it only sleeps; set "watches": true on its location', flush=True)
    return Promise(measured, answer)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sensors", type=Path, help="a file like sensors.toml")
    parser.add_argument("location", help="which of its locations this node is")
    parser.add_argument("--network", default="default")
    parser.add_argument("--host", default="127.0.0.1", help="the broker's address")
    parser.add_argument("--port", type=int, default=1883)
    parser.add_argument("--username", help="for the broker")
    parser.add_argument("--every", type=float, default=60.0, help="seconds between measurements")
    parser.add_argument("--timeout", type=float, default=5.0, help="seconds to wait for an answer")
    options = parser.parse_args()
    try:
        sensor = load_sensors(options.sensors)[options.location]
    except KeyError:
        parser.error(f"{options.sensors} has no table [{options.location}]")
    except (OSError, ValueError, ImportError) as error:
        parser.error(f"{options.sensors}: {error}")

    promise = None
    while True:
        measured = read(options.location, sensor)
        if promise is None or promise.calls_for(measured):
            promise = report_until_answered(measured, options)
        time.sleep(max(min(options.every, promise.due - time.monotonic()), 0))


if __name__ == "__main__":
    main()
