"""A gateway to copy: it asks which sensors to read, reads them, and reports.

    python gateway.py sensors.toml --url http://127.0.0.1:8000 --k 2 --every 60

Each reading is stamped with its time and written to disk before it is sent. It is removed once the
service has confirmed it, and the stamp makes sending it twice harmless. While the service is
unreachable, the gateway reads its sensors in turn.

Where reading is cheap and the uplink is what costs, set `"watches": true` on the locations. The
gateway then reads them in every step, but reports only at a wake-up or when one leaves its band.

To run on a small device, it uses only the standard library of Python 3.11, plus pymodbus 3.10 for
Modbus sensors. Where evar-raptor is installed, `service.client` makes a simpler gateway. If the
service has a key, put it in RAPTOR_API_KEY.
"""

import argparse
import email.utils
import http.client
import json
import logging
import math
import os
import random
import signal
import sqlite3
import threading
import time
import tomllib
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

log = logging.getLogger("gateway")

Sensor = Callable[[], float | dict[str, Any]]
"""Returns a reading, or readings by quantity. It raises if there is no answer."""

TIMEOUT_SECONDS = 10.0
LONGEST_BACK_OFF_SECONDS = 300.0
CLOCK_TOLERANCE_SECONDS = 30.0
MODBUS_TYPES = ("int16", "uint16", "int32", "uint32", "int64", "uint64", "float32", "float64")


def check_types(reader: Any) -> None:
    """Refuses a setting such as input = "false", which would count as true."""
    for field in fields(reader):
        value = getattr(reader, field.name)
        if type(value) is not field.type and (type(value), field.type) != (int, float):
            kind = getattr(field.type, "__name__", field.type)
            raise ValueError(f"{field.name} is {value!r}; write it as a TOML {kind}")


@dataclass
class Modbus:
    """One number in a Modbus TCP device. `register` counts from 0, so 40001 is 0."""

    host: str
    register: int
    port: int = 502
    unit: int = 1
    input: bool = False
    type: str = "int16"
    word_order: str = "big"
    scale: float = 1.0
    timeout: float = 2.0

    def __post_init__(self) -> None:
        check_types(self)
        import pymodbus
        from pymodbus.client import ModbusTcpClient

        if [int(part) for part in pymodbus.__version__.split(".")[:2]] < [3, 10]:
            raise ImportError(f"pymodbus {pymodbus.__version__} is too old; install 3.10 or later")
        # pymodbus takes any other word order for "big", and the readings would be nonsense.
        if self.word_order not in ("big", "little"):
            raise ValueError(
                f'word_order is {self.word_order!r}; write "big" for ABCD, or "little" for CDAB'
            )
        if self.type.lower() not in MODBUS_TYPES:
            raise ValueError(f"type is {self.type!r}; write one of {', '.join(MODBUS_TYPES)}")
        if not (0 <= self.register < 2**16 and 0 <= self.unit < 2**8):
            raise ValueError("register must be from 0 to 65535, and unit from 0 to 255")
        self.client: Any = ModbusTcpClient(
            self.host, port=self.port, timeout=self.timeout, retries=0
        )
        self.datatype = self.client.DATATYPE[self.type.upper()]

    def __call__(self) -> float:
        # Connect for each poll: many devices allow only one connection, and drop an idle one.
        with self.client as client:
            read = client.read_input_registers if self.input else client.read_holding_registers
            reply = read(self.register, count=self.datatype.value[1], device_id=self.unit)
        if reply.isError():
            raise OSError(f"Modbus exception {reply.exception_code}")
        number = client.convert_from_registers(reply.registers, self.datatype, self.word_order)
        return float(number) * self.scale


@dataclass
class Simulated:
    """Made-up readings, for trying the gateway without hardware."""

    mean: float = 20.0
    noise: float = 0.1

    def __post_init__(self) -> None:
        check_types(self)

    def __call__(self) -> float:
        return self.mean + math.sin(time.time() / 600) + random.gauss(0, self.noise)


READERS: dict[str, Callable[..., Sensor]] = {"modbus": Modbus, "simulated": Simulated}


def read(name: str, sensor: Sensor) -> Any:
    """The sensor's reading or readings, with None for each one that fails or is not finite."""
    try:
        answer = sensor()
        if isinstance(answer, dict):
            return {
                quantity: value if value is not None and math.isfinite(value) else None
                for quantity, value in answer.items()
            }
        if not math.isfinite(answer):
            raise ValueError(f"it reads {answer}")
    except Exception as error:  # one broken sensor or driver must not stop the others
        log.warning("no answer from %s: %s", name, error)
        return None
    return answer


def is_within(value: float, low: float, high: float) -> bool:
    """A band with `low` above `high` is an angle's, and runs clockwise across north."""
    return low <= value <= high if low <= high else value >= low or value <= high


class Promise:
    """When a location must report next, given what it `reported` and the reply of GET /wake."""

    def __init__(self, reported: Any, reply: dict[str, Any]) -> None:
        self.due = time.monotonic() + reply["sleep_seconds"]
        self.bands = reply.get("bands", {})
        self.reported = self.by_quantity(reported)

    def calls_for(self, answer: Any) -> bool:
        """Whether this result of `read` must be reported."""
        values = self.by_quantity(answer)
        return (
            time.monotonic() >= self.due
            # Silence would say that a failed probe is within its band, or a mended one still dead.
            or values.keys() != self.reported.keys()
            or not all(is_within(values[q], **self.bands[q]) for q in values.keys() & self.bands)
        )

    def by_quantity(self, answer: Any) -> dict[str, float]:
        """The values that were read. A plain one belongs to the first quantity."""
        values = answer if isinstance(answer, dict) else {next(iter(self.bands), ""): answer}
        return {quantity: value for quantity, value in values.items() if value is not None}


def as_report(answer: Any, stamp: float) -> dict[str, Any]:
    return {"values" if isinstance(answer, dict) else "value": answer, "time": stamp}


class Failed(Exception):
    """A request that did not succeed. `status` is None if no reply came."""

    def __init__(self, cause: object, status: int | None = None, retry_after: float = 0) -> None:
        super().__init__(cause)
        self.status, self.retry_after = status, retry_after


def request(method: str, url: str, key: str | None, body: object = None) -> tuple[Any, str | None]:
    """Sends `body` as JSON. Returns the reply's JSON, or None, and its Date header."""
    data = None if body is None else json.dumps(body).encode()
    sent = urllib.request.Request(url, data, {"Content-Type": "application/json"}, method=method)
    if key:
        sent.add_unredirected_header("Authorization", f"Bearer {key}")
    try:
        try:
            reply = urllib.request.urlopen(sent, timeout=TIMEOUT_SECONDS)
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            text = reply.read().decode(errors="replace")
        # A 422 that lists rejections is a receipt: sending those readings again would not help.
        if reply.status < 300 or (reply.status == 422 and '"rejected":' in text):
            return json.loads(text or "null"), reply.headers["Date"]
    except (OSError, http.client.HTTPException, ValueError) as error:
        raise Failed(error) from None
    wait = reply.headers.get("Retry-After", "")
    raise Failed(f"{reply.status} {text[:300]}", reply.status, int(wait) if wait.isdigit() else 0)


@dataclass
class Service:
    """One network of the service."""

    url: str
    network: str
    key: str | None
    clock_offset: float = 0.0
    """Seconds to add to this machine's clock to get the service's. 0 unless they differ a lot."""

    def call(self, method: str, path: str, expect: str, body: object = None, **query: Any) -> Any:
        """Returns the field `expect` of the reply."""
        return self.reply(method, path, expect, body, **query)[expect]

    def reply(self, method: str, path: str, expect: str, body: object = None, **query: Any) -> Any:
        """Fails without the field `expect`: a Wi-Fi login page or a wrong URL can answer 200."""
        given = {name: value for name, value in query.items() if value} | {"network": self.network}
        url = f"{self.url.rstrip('/')}{path}?{urllib.parse.urlencode(given)}"
        reply, date = request(method, url, self.key, body)
        if not isinstance(reply, dict) or expect not in reply:
            raise Failed(f"{self.url} does not answer like evar-raptor; check --url")
        with suppress(ValueError):  # a proxy may drop or garble the header
            offset = email.utils.parsedate_to_datetime(date or "").timestamp() - time.time()
            self.clock_offset = offset if abs(offset) > CLOCK_TOLERANCE_SECONDS else 0.0
        return reply


class Buffer:
    """An SQLite file of the readings not yet delivered, and each location's minimum interval."""

    def __init__(self, path: Path, limit: int) -> None:
        self.limit = limit
        self.db = sqlite3.connect(path, isolation_level=None)
        self.db.execute("CREATE TABLE IF NOT EXISTS waiting (id INTEGER PRIMARY KEY, reading TEXT)")
        self.db.execute("CREATE TABLE IF NOT EXISTS rests (id INTEGER PRIMARY KEY, seconds TEXT)")

    def add(self, reading: dict[str, Any]) -> None:
        added = self.db.execute("INSERT INTO waiting (reading) VALUES (?)", [json.dumps(reading)])
        if self.remove_through((added.lastrowid or 0) - self.limit):
            log.error("the buffer is full, so its oldest reading is lost; raise --buffer-limit")

    def oldest(self, count: int) -> dict[int, dict[str, Any]]:
        rows = self.db.execute("SELECT id, reading FROM waiting ORDER BY id LIMIT ?", [count])
        return {number: json.loads(reading) for number, reading in rows}

    def remove_through(self, number: int) -> int:
        return self.db.execute("DELETE FROM waiting WHERE id <= ?", [number]).rowcount

    def keep_min_intervals(self, seconds: dict[str, float | None]) -> None:
        self.db.execute("REPLACE INTO rests VALUES (1, ?)", [json.dumps(seconds)])

    def min_intervals(self) -> dict[str, float | None]:
        """Each location's `min_interval_seconds` as last fetched, or None if it is disabled."""
        row = self.db.execute("SELECT seconds FROM rests").fetchone()
        return dict(json.loads(row[0])) if row else {}

    def close(self) -> None:
        self.db.close()


class Gateway:
    """Call `step` once for each round of polling."""

    def __init__(
        self, service: Service, sensors: dict[str, Sensor], buffer: Buffer, name: str, k: int | None
    ) -> None:
        self.service, self.sensors, self.buffer = service, sensors, buffer
        self.name, self.k = name, k
        self.registered = False
        self.batch_size = 1000
        self.back_off = self.next_try = 0.0
        # For `in_turn`: how many locations to read, and when each was last reported.
        self.usual_k = k or 1
        self.polled_at = dict.fromkeys(sensors, -math.inf)
        # The locations that watch; the reports that await their bands; and the bands in force.
        self.watchers: set[str] = set()
        self.unanswered: dict[str, Any] = {}
        self.promises: dict[str, Promise] = {}

    def step(self) -> None:
        chosen = self.attempt(self.ask)
        for location in self.in_turn() if chosen is None else chosen:
            self.poll(location)
        for location in self.rested(self.promises):
            answer = read(location, self.sensors[location])
            if self.promises[location].calls_for(answer):
                self.keep(location, answer)
        self.attempt(self.report)

    def ask(self) -> list[str]:
        """The locations to report now: those on the schedule, and watchers that have no bands."""
        if not self.registered:
            self.register()
        self.report()  # send the backlog first, so that the schedule takes it into account
        picks = self.schedule() if self.sensors.keys() - self.watchers else []
        self.back_off = 0.0
        polled = [location for location in picks if location not in self.watchers]
        return polled + self.rested(sorted(self.watchers - self.promises.keys()))

    def schedule(self) -> list[str]:
        picks = self.service.call("GET", "/schedule", "locations", gateway=self.name, k=self.k)
        self.usual_k = max(self.usual_k, len(picks))
        if unknown := [pick["location"] for pick in picks if pick["location"] not in self.sensors]:
            log.warning("skipping %s: not in the sensors file; set their `gateways`", unknown)
        return [pick["location"] for pick in picks if pick["location"] in self.sensors]

    def register(self) -> None:
        """Adds the locations to the network, and notes which watch and how long each must rest."""
        self.service.call("PUT", "/locations", "updated", [*self.sensors])
        rows = self.service.call("GET", "/locations", "locations")
        own = {row["location"]: row for row in rows if row["location"] in self.sensors}
        if self.name:
            reach = [
                {"location": location, "gateways": sorted({*row["gateways"], self.name})}
                for location, row in own.items()
            ]
            self.service.call("PUT", "/locations", "updated", reach)
        self.buffer.keep_min_intervals(
            {n: row["min_interval_seconds"] if row["enabled"] else None for n, row in own.items()}
        )
        self.watchers = {n for n, row in own.items() if row["watches"]}
        active = {n for n in self.watchers if own[n]["enabled"]}
        self.promises = {n: it for n, it in self.promises.items() if n in active}
        self.unanswered = {n: it for n, it in self.unanswered.items() if n in active}
        self.registered = True

    def rested(self, locations: Iterable[str]) -> list[str]:
        """Those of the locations that are enabled, and are past their `min_interval_seconds`."""
        now, intervals = time.monotonic(), self.buffer.min_intervals()
        return [
            location
            for location in locations
            if (least := intervals.get(location, 0.0)) is not None
            and now - self.polled_at[location] >= least
        ]

    def in_turn(self) -> list[str]:
        """The locations to read while the service is unreachable: those read longest ago."""
        allowed = self.rested(it for it in self.sensors if it not in self.promises)
        return sorted(allowed, key=self.polled_at.__getitem__)[: self.usual_k]

    def poll(self, location: str) -> None:
        self.keep(location, read(location, self.sensors[location]))

    def keep(self, location: str, answer: Any) -> None:
        """Puts a reading in the buffer. That ends the location's bands, if it has any."""
        self.polled_at[location] = time.monotonic()
        stamp = time.time() + self.service.clock_offset
        self.buffer.add({"location": location, **as_report(answer, stamp)})
        if location in self.watchers:
            self.promises.pop(location, None)
            self.unanswered[location] = answer
        log.info("read %s: %s", location, answer)

    def report(self) -> None:
        """Sends the buffer, and then gets new bands for each watcher that has reported."""
        self.send_buffer()
        for location in list(self.unanswered):
            reply = self.service.reply("GET", "/wake", "sleep_seconds", location=location)
            self.promises[location] = Promise(self.unanswered.pop(location), reply)
            self.registered &= "bands" in reply  # without them, `watches` has been turned off

    def send_buffer(self) -> None:
        """Sends the readings, oldest first. It halves the batch size if the service asks."""
        while batch := self.buffer.oldest(self.batch_size):
            readings = list(batch.values())
            try:
                rejected = self.service.call("POST", "/observations", "rejected", readings)
            except Failed as failure:
                if failure.status != 413 or len(batch) == 1:
                    raise
                self.batch_size = len(batch) // 2
                continue
            for each in rejected:
                log.error("rejected %s: %s", readings[each["index"]], each["reason"])
            self.buffer.remove_through(max(batch))

    def attempt(self, exchange: Callable[[], list[str] | None]) -> list[str] | None:
        """Runs `exchange`. Returns None if it fails, or if an earlier failure is too recent."""
        if time.monotonic() < self.next_try:
            return None
        try:
            return exchange()
        except Failed as failure:
            self.registered = False  # the service may come back without this network
            self.back_off = min(max(2 * self.back_off, 1.0), LONGEST_BACK_OFF_SECONDS)
            # The random factor keeps gateways from all coming back in the same instant.
            wait = max(failure.retry_after, self.back_off * random.uniform(0.5, 1))
            self.next_try = time.monotonic() + wait
            log.warning("the service failed (%s); next try in %.1f s or more", failure, wait)
            return None


def load_sensors(path: Path) -> dict[str, Sensor]:
    """Reads a TOML file with a table for each location, or for each location and quantity."""
    sensors = {}
    for location, table in tomllib.loads(path.read_text("utf-8-sig")).items():
        if table and isinstance(table, dict) and all(isinstance(t, dict) for t in table.values()):
            sensors[location] = several_quantities(location, table)
        else:
            sensors[location] = reader(location, table)
    if not sensors:
        raise ValueError("it names no location; add a table for each")
    return sensors


def several_quantities(location: str, tables: dict[str, Any]) -> Sensor:
    probes = {name: reader(f"{location}.{name}", table) for name, table in tables.items()}
    return lambda: {name: read(f"{location}.{name}", probe) for name, probe in probes.items()}


def reader(name: str, settings: Any) -> Sensor:
    try:
        return READERS[settings.pop("reader")](**settings)
    except ValueError as error:
        raise ValueError(f"in [{name}], {error}") from None
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError(
            f"[{name}] has a wrong or missing setting ({error}); "
            f"give it a reader, one of {[*READERS]}, and that reader's settings"
        ) from None


def common_options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--url", default="http://127.0.0.1:8000", help="the service's address")
    parser.add_argument("--network", default="default")
    parser.add_argument("--name", default="", help="this gateway's name, if it is one of several")
    parser.add_argument("--k", type=int, help="sensors to read each step; default: the network's")
    return parser


def main() -> None:
    parser = common_options(__doc__)
    parser.add_argument("sensors", type=Path, help="a file like sensors.toml")
    parser.add_argument("--every", type=float, default=60.0, help="seconds per step; default: 60")
    parser.add_argument("--steps", type=int, default=math.inf, help="stop after this many steps")
    parser.add_argument(
        "--buffer", type=Path, help="the buffer's file; default: ./NETWORK-NAME.buffer"
    )
    parser.add_argument("--buffer-limit", type=int, default=1_000_000, help="most readings to keep")
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    try:
        sensors = load_sensors(options.sensors)
    except (OSError, ValueError, ImportError) as error:
        parser.error(f"{options.sensors}: {error}")

    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    service = Service(options.url, options.network, os.environ.get("RAPTOR_API_KEY"))
    # Each network has its own file, so that a backlog is never sent to the wrong one.
    stem = urllib.parse.quote(f"{options.network}-{options.name or 'gateway'}", safe="")
    with closing(Buffer(options.buffer or Path(f"{stem}.buffer"), options.buffer_limit)) as buffer:
        gateway = Gateway(service, sensors, buffer, options.name, options.k)
        due, steps = time.monotonic(), 0
        while steps < options.steps and not stopping.wait(max(due - time.monotonic(), 0)):
            gateway.step()
            # After a delay, skip the missed steps instead of running them all at once.
            due, steps = max(due + options.every, time.monotonic()), steps + 1


if __name__ == "__main__":
    main()
