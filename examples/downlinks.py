"""Sends LoRaWAN downlinks that say "measure now" or "report this often". Run it once each step.

    python downlinks.py things-stack SERVER/api/v3/as/applications/APP/webhooks/HOOK --payload 01
    python downlinks.py chirpstack SERVER --payload '01{seconds:3}'

A plain payload goes to each device on the schedule. One with {seconds:BYTES} or {minutes:BYTES}
sets a sleeping device's interval; write {seconds:2le} for the low byte first.

The devices' answers come back through the webhook. The network server's key goes in
LORAWAN_API_KEY, and the service's in RAPTOR_API_KEY. It needs gateway.py beside it, and
nothing else but Python 3.11.
"""

import argparse
import base64
import json
import os
import re
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from datetime import datetime
from pathlib import Path
from statistics import mean
from urllib.parse import quote

from gateway import Failed, Service, common_options, request

INTERVALS_AVERAGED = 4
"""Intervals are averaged, because the service may move one wake-up just to fill a step."""
DAY_SECONDS = 86_400

# Both functions below replace the device's downlink queue. A sleeping device would otherwise
# collect a request each step, and spend its battery answering them all.

Calls = list[tuple[str, str, object]]
"""Requests to the LoRaWAN network server, each as a method, a path and a body."""


def things_stack(device: str, port: int, payload: str) -> Calls:
    downlink = {"f_port": port, "frm_payload": payload, "priority": "NORMAL"}
    return [("POST", f"/devices/{device}/down/replace", {"downlinks": [downlink]})]


def chirpstack(device: str, port: int, payload: str) -> Calls:
    # The queue is cleared by a separate request, since ChirpStack before 4.15 ignores `flushQueue`.
    queue = f"/api/devices/{device}/queue"
    item = {"fPort": port, "data": payload}
    return [("DELETE", queue, None), ("POST", queue, {"queueItem": item})]


SERVERS = {"things-stack": things_stack, "chirpstack": chirpstack}


class Template:
    """A command in hex, such as "01". It may have a slot for an interval: "01{seconds:3}"."""

    def __init__(self, text: str) -> None:
        pattern = r"([^{]*)(?:\{(seconds|minutes):([1-4])(le)?\}(.*))?"
        if not (found := re.fullmatch(pattern, text)):
            raise ValueError(text)
        before, unit, size, self.low_first, after = found.groups("")
        self.before, self.after = bytes.fromhex(before), bytes.fromhex(after)
        self.unit, self.size = 60 if unit == "minutes" else 1, int(size or 0)

    def nearest(self, seconds: float) -> int:
        """The nearest interval that fits the slot. Never 0, which stops many devices for good."""
        return self.unit * min(max(round(seconds / self.unit), 1), (1 << 8 * self.size) - 1)

    def fill(self, seconds: int = 0) -> bytes:
        count = (seconds // self.unit).to_bytes(self.size, "little" if self.low_first else "big")
        return self.before + count + self.after


@dataclass
class Device:
    """What is remembered of a sleeping device from one run to the next."""

    reported: float | None = None
    """The time of its last report."""
    wanted: list[float] = field(default_factory=list)
    """The last few intervals that the service asked for."""
    sent: list[float] = field(default_factory=list)
    """The times of its downlinks in the last 24 hours."""
    queued: bool = False
    """Whether a downlink is waiting. If so, the next report still comes at the old interval."""


def unix(stamp: str) -> float:
    return datetime.fromisoformat(stamp.replace("Z", "+00:00")).timestamp()


def polls(service: Service, options: argparse.Namespace) -> Iterator[tuple[str, bytes]]:
    picks = service.call("GET", "/schedule", "locations", gateway=options.name, k=options.k)
    for pick in picks:
        yield pick["location"], options.payload.fill()


def intervals(service: Service, options: argparse.Namespace) -> Iterator[tuple[str, bytes]]:
    """A command for each device that has just reported at an interval far from the wanted one."""
    path = options.memory or Path(f"{quote(options.network, safe='')}.downlinks")
    saved = json.loads(path.read_text()) if path.exists() else {}

    def save() -> None:
        draft = path.with_name(path.name + ".new")
        draft.write_text(json.dumps(saved | {name: asdict(it) for name, it in devices.items()}))
        draft.replace(path)

    rows = [
        row
        for row in service.call("GET", "/locations", "locations")
        if row["enabled"] and row["time"] and options.name in (row["gateways"] or [options.name])
    ]
    url = f"{service.url.rstrip('/')}/networks/{quote(service.network, safe='')}"
    settings = request("GET", url, service.key)[0]["settings"]
    devices = {row["location"]: Device(**saved.get(row["location"], {})) for row in rows}
    # Devices often miss their wake-ups, and the service then offers those steps to others. So the
    # wanted intervals can add up to more than k reports a step; stretch them to fit.
    reports_a_second = sum(1 / mean(each.wanted) for each in devices.values() if each.wanted)
    stretch = max(reports_a_second * (settings["step_seconds"] or 0) / settings["k"], 1)

    for row in rows:
        name, device = row["location"], devices[row["location"]]
        if unix(row["time"]) == device.reported:
            continue
        before, device.reported = device.reported, unix(row["time"])
        wake_at = unix(service.call("GET", "/wake", "wake_at", location=name))
        device.wanted = [*device.wanted, max(wake_at - device.reported, 1)][-INTERVALS_AVERAGED:]
        device.sent = [at for at in device.sent if at > time.time() - DAY_SECONDS]
        queued, device.queued = device.queued, False
        if before is None or queued or len(device.sent) >= options.allowance:
            continue
        wanted = options.payload.nearest(stretch * mean(device.wanted))
        real = device.reported - before
        if max(wanted, real) > (1 + options.change) * min(wanted, real):
            device.sent.append(time.time())
            device.queued = True
            save()  # before sending, so that a crash cannot lead to more than the allowance
            yield name, options.payload.fill(wanted)
    save()


def main() -> None:
    parser = common_options(__doc__)
    parser.add_argument("server", choices=SERVERS)
    parser.add_argument("server_url", help="the webhook's API address, or ChirpStack's REST API")
    parser.add_argument("--payload", type=Template, required=True, help="the command, in hex")
    parser.add_argument("--port", type=int, default=1, help="the LoRaWAN FPort; default: 1")
    group = parser.add_argument_group("for intervals")
    group.add_argument(
        "--change",
        type=float,
        default=0.25,
        help="the smallest relative change worth sending; default: 0.25",
    )
    group.add_argument(
        "--allowance",
        type=int,
        default=10,
        help="the most downlinks to one device in 24 hours; default: 10",
    )
    group.add_argument("--memory", type=Path, help="its state file; default: ./NETWORK.downlinks")
    options = parser.parse_args()
    if not (key := os.environ.get("LORAWAN_API_KEY")):
        parser.error("set LORAWAN_API_KEY to a key that may queue downlinks")

    service = Service(options.url, options.network, os.environ.get("RAPTOR_API_KEY"))
    failures = []
    try:
        for device, command in (intervals if options.payload.size else polls)(service, options):
            payload = base64.b64encode(command).decode()
            calls = SERVERS[options.server](quote(device, safe=""), options.port, payload)
            try:
                for method, path, body in calls:
                    request(method, options.server_url.rstrip("/") + path, key, body)
                print(f"queued for {device}")
            except Failed as failure:
                failures.append(f"not queued for {device}: {failure}")
    except Failed as failure:
        failures.append(f"no schedule: {failure}")
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
