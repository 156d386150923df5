"""Sends the service's choices to LoRaWAN devices as downlinks. Run it once each step.

    python downlinks.py things-stack SERVER/api/v3/as/applications/APP/webhooks/HOOK --payload 01
    python downlinks.py chirpstack SERVER --payload '01{seconds:3}'
    python downlinks.py chirpstack SERVER --payload '02{seconds:3}{temp:2:0.1}'

A plain payload goes to each device on the schedule. One with {seconds:BYTES} or {minutes:BYTES}
sets a sleeping device's interval; write {seconds:2le} for the low byte first. One that also has
{QUANTITY:BYTES:RESOLUTION} answers each report of a watching device with its wake-up and bands.

The devices' answers come back through the webhook. The network server's key goes in
LORAWAN_API_KEY, and the service's in RAPTOR_API_KEY. It needs gateway.py beside it, and
nothing else but Python 3.11.
"""

import argparse
import base64
import json
import math
import os
import re
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from datetime import datetime
from pathlib import Path
from statistics import mean
from typing import Literal
from urllib.parse import quote

from gateway import Failed, Service, common_options, request

INTERVALS_AVERAGED = 4
"""Intervals are averaged, because the service may move one wake-up just to fill a step."""
DAY_SECONDS = 86_400
SECONDS_IN = {"seconds": 1, "minutes": 60}

Bands = dict[str, tuple[float, float, float]]
"""By quantity: a band's low end, its high end, and the reading that it follows."""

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


@dataclass
class Slot:
    """A place in a command for an interval, or for a band's two ends, counted in `unit`s."""

    name: str
    size: int
    order: Literal["big", "little"]
    unit: float

    def band(self, low: float, high: float, reading: float) -> bytes:
        """Rounds both ends inward, so that neither can pass a threshold.

        A device that measures in whole units then reports exactly when it would without rounding.
        """
        least, most = -(2 ** (8 * self.size - 1)), 2 ** (8 * self.size - 1) - 1
        # In floating point, 0.3 / 0.1 is a little under 3.
        low, high, count = (round(it / self.unit, 3) for it in (low, high, reading))
        sent_low, sent_high = math.ceil(max(low, least)), math.floor(min(high, most))
        # A device whose reading was cut out of its band would report again and again.
        is_cut_out = low <= count < sent_low or sent_high < count <= high
        if is_cut_out or sent_low > most:
            raise Failed(f"{self.name} reads {reading}; give its slot more bytes or a finer unit")
        ends = sent_low, sent_high
        return b"".join(end.to_bytes(self.size, self.order, signed=True) for end in ends)


class Template:
    """A command in hex, such as "01". It may have an interval, and then bands, in braces."""

    def __init__(self, text: str) -> None:
        self.parts = [self.part(each) for each in re.split(r"(\{.*?\})", text)]
        slots = [each for each in self.parts if isinstance(each, Slot)]
        intervals = [slot for slot in slots if slot.name in SECONDS_IN]
        if slots and len(intervals) != 1:
            raise ValueError(text)
        self.interval = intervals[0] if slots else None
        self.quantities = [slot.name for slot in slots if slot is not self.interval]

    @staticmethod
    def part(text: str) -> bytes | Slot:
        if not (found := re.fullmatch(r"\{(.+?):([1-4])(le)?(?::([\d.]+))?\}", text)):
            return bytes.fromhex(text)
        name, size, low_first, resolution = found.groups()
        if not (unit := SECONDS_IN.get(name) or float(resolution or 0)):
            raise ValueError(text)
        return Slot(name, int(size), "little" if low_first else "big", unit)

    def nearest(self, seconds: float) -> float:
        """The nearest interval that fits the slot. Never 0, which stops many devices for good."""
        assert self.interval
        unit, most = self.interval.unit, (1 << 8 * self.interval.size) - 1
        return unit * min(max(round(seconds / unit), 1), most)

    def fill(self, seconds: float = 0, bands: Bands | None = None) -> bytes:
        """A quantity that is not in `bands` gets the widest band that its slot can hold."""
        command = b""
        for part in self.parts:
            if isinstance(part, bytes):
                command += part
            elif part is self.interval:
                command += round(self.nearest(seconds) / part.unit).to_bytes(part.size, part.order)
            else:
                command += part.band(*(bands or {}).get(part.name, (-math.inf, math.inf, 0)))
        return command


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


class Sleepers:
    """This gateway's devices that have reported, and the file that remembers them."""

    def __init__(self, service: Service, options: argparse.Namespace) -> None:
        self.path = options.memory or Path(f"{quote(options.network, safe='')}.downlinks")
        self.saved = json.loads(self.path.read_text()) if self.path.exists() else {}
        self.rows = {
            row["location"]: row
            for row in service.call("GET", "/locations", "locations")
            if row["enabled"] and row["time"]
            if options.name in (row["gateways"] or [options.name])
        }
        self.devices = {name: Device(**self.saved.get(name, {})) for name in self.rows}

    def new_reports(self) -> Iterator[tuple[str, Device, float]]:
        """Each device that has reported since the last run, and the time of that report."""
        for name, device in self.devices.items():
            if (reported := unix(self.rows[name]["time"])) != device.reported:
                device.sent = [at for at in device.sent if at > time.time() - DAY_SECONDS]
                yield name, device, reported
                device.reported = reported
        self.save()

    def count_downlink(self, device: Device) -> None:
        """Call this before sending, so that a crash cannot lead to more than the allowance."""
        device.sent.append(time.time())
        self.save()

    def save(self) -> None:
        draft = self.path.with_name(self.path.name + ".new")
        draft.write_text(json.dumps(self.saved | {n: asdict(it) for n, it in self.devices.items()}))
        draft.replace(self.path)


def intervals(service: Service, options: argparse.Namespace) -> Iterator[tuple[str, bytes]]:
    """A command for each device that has just reported at an interval far from the wanted one."""
    sleepers = Sleepers(service, options)
    url = f"{service.url.rstrip('/')}/networks/{quote(service.network, safe='')}"
    settings = request("GET", url, service.key)[0]["settings"]
    # Devices often miss their wake-ups, and the service then offers those steps to others. So the
    # wanted intervals can add up to more than k reports a step; stretch them to fit.
    reports_a_second = sum(1 / mean(it.wanted) for it in sleepers.devices.values() if it.wanted)
    stretch = max(reports_a_second * (settings["step_seconds"] or 0) / settings["k"], 1)

    for name, device, reported in sleepers.new_reports():
        wake_at = unix(service.call("GET", "/wake", "wake_at", location=name))
        device.wanted = [*device.wanted, max(wake_at - reported, 1)][-INTERVALS_AVERAGED:]
        queued, device.queued = device.queued, False
        if device.reported is None or queued or len(device.sent) >= options.allowance:
            continue
        wanted = options.payload.nearest(stretch * mean(device.wanted))
        real = reported - device.reported
        if max(wanted, real) > (1 + options.change) * min(wanted, real):
            device.queued = True
            sleepers.count_downlink(device)
            yield name, options.payload.fill(wanted)


def answers(service: Service, options: argparse.Namespace) -> Iterator[tuple[str, bytes]]:
    """The wake-up and the bands for each watching device that has just reported."""
    sleepers, failures = Sleepers(service, options), []
    readings = {
        (row["location"], quantity): row["value"]
        for quantity in options.payload.quantities
        for row in service.call("GET", "/locations", "locations", quantity=quantity)
    }
    for name, device, reported in sleepers.new_reports():
        try:
            # The service relies on the bands that it gives, so ask only if they can be sent.
            if not sleepers.rows[name]["watches"]:
                raise Failed("it is given no bands; set its `watches`")
            if len(device.sent) >= options.allowance:
                raise Failed("it has had its --allowance; lower k")
            wake = service.reply("GET", "/wake", "bands", location=name)
            if unsent := wake["bands"].keys() - options.payload.quantities:
                raise Failed(f"--payload has no slot for the bands of {sorted(unsent)}; add one")
            bands = {q: (b["low"], b["high"], readings[name, q]) for q, b in wake["bands"].items()}
            command = options.payload.fill(unix(wake["wake_at"]) - reported, bands)
        except Failed as failure:
            failures.append(f"not queued for {name}: {failure}")
            continue
        sleepers.count_downlink(device)
        yield name, command
    if failures:
        raise Failed("\n".join(failures))


def main() -> None:
    parser = common_options(__doc__)
    parser.add_argument("server", choices=SERVERS)
    parser.add_argument("server_url", help="the webhook's API address, or ChirpStack's REST API")
    parser.add_argument("--payload", type=Template, required=True, help="the command, in hex")
    parser.add_argument("--port", type=int, default=1, help="the LoRaWAN FPort; default: 1")
    group = parser.add_argument_group("for intervals and bands")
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
    template, failures = options.payload, []
    if template.quantities:
        commands = answers
    elif template.interval:
        commands = intervals
    else:
        commands = polls
    try:
        for device, command in commands(service, options):
            payload = base64.b64encode(command).decode()
            calls = SERVERS[options.server](quote(device, safe=""), options.port, payload)
            try:
                for method, path, body in calls:
                    request(method, options.server_url.rstrip("/") + path, key, body)
                print(f"queued for {device}")
            except Failed as failure:
                failures.append(f"not queued for {device}: {failure}")
    except Failed as failure:
        failures.append(str(failure))
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
