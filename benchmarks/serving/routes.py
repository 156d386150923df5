"""Every route and wire format, on small and large networks."""

import json

from benchmarks.serving import load
from benchmarks.serving.bench import Bench, K, gets, posts, readings, table

MANY = 16
LARGEST_FIELD = 10_000


def run(bench: Bench, sizes: list[int]) -> None:
    with bench.yardstick("floor") as floor:
        floors = [load.send(floor.url, posts("f", 12, 1), bench.seconds, n).rate for n in (1, MANY)]
    cells: dict[str, list[str]] = {}
    for size in sizes:
        for label, rates in _measure(bench, size).items():
            ratios = (
                f"{rate / empty:.2g}" if rate else "none finished"
                for rate, empty in zip(rates, floors, strict=True)
            )
            cells.setdefault(label, []).append(" / ".join(ratios))
    table(
        f"Rate as a share of the floor's for one reading ({floors[0]:,.0f} a second on one "
        f"connection, {floors[1]:,.0f} on {MANY}): one connection / {MANY}. "
        f"Rows marked * stop at N = {LARGEST_FIELD:,}",
        ["request", *(f"N = {size:,}" for size in sizes)],
        [[label, *row] for label, row in cells.items()],
    )


def _measure(bench: Bench, size: int) -> dict[str, list[float]]:
    def rates(requests: list[load.Request]) -> list[float]:
        return [load.send(bench.service.url, requests, bench.seconds, n).rate for n in (1, MANY)]

    def rounds(prefix: str) -> list[float]:
        return [bench.rounds_counted(prefix, 1, n).rate for n in (1, MANY)]

    field_size = min(size, LARGEST_FIELD)
    field = bench.network(f"field{size}-0", field_size, policy="evar-field")
    bench.client.get("/estimates", params={"network": field}).raise_for_status()
    found = {
        "`GET /estimates` *": rates(gets(f"/estimates?network={field}")),
        "rounds under `evar-field` *": rounds(field[:-1]),
    }
    name = bench.network(f"wide{size}-0", size, value_field="value")
    at = f"network={name}"
    put = json.dumps([{"location": "n1", "weight": 2}]).encode()
    found |= {
        "`GET /schedule?preview=true`": rates(gets(f"/schedule?{at}&k={K}&preview=true")),
        "rounds": rounds(name[:-1]),
        "`GET /locations`": rates(gets(f"/locations?{at}")),
        "`GET /observations`, a page of 100": rates(gets(f"/observations?{at}&limit=100")),
        "`GET /networks/{name}`": rates(gets(f"/networks/{name}")),
        "`GET /metrics`": rates(gets("/metrics")),
        "`PUT /locations`, one": rates([("PUT", f"/locations?{at}", put)]),
    }
    for label, (requests, each) in _writes(name, size).items():
        found[label] = [bench.send_counted(name, requests, each, n).rate for n in (1, MANY)]
    for network in (field, name):
        bench.client.delete(f"/networks/{network}").raise_for_status()
    return found


def _writes(network: str, size: int) -> dict[str, tuple[list[load.Request], int]]:
    def each_as(path: str, each: int, encode) -> tuple[list[load.Request], int]:
        batches = (readings(size, each, each * number) for number in range(50))
        return [("POST", path, encode(batch).encode()) for batch in batches], each

    def lines(batch: list[dict]) -> str:
        return "\n".join(f"air,location={each['location']} value={each['value']}" for each in batch)

    def five(batch: list[dict]) -> str:
        names = "value", "b", "c", "d", "e"
        return json.dumps(
            [
                {"location": it["location"], "values": dict.fromkeys(names, it["value"])}
                for it in batch
            ]
        )

    def senml(batch: list[dict]) -> str:
        return json.dumps([{"n": each["location"], "v": each["value"]} for each in batch])

    def things_stack(batch: list[dict]) -> str:
        uplink = {"f_port": 1, "decoded_payload": {"value": batch[0]["value"]}}
        ids = {"device_id": batch[0]["location"]}
        return json.dumps({"end_device_ids": ids, "uplink_message": uplink})

    def chirpstack(batch: list[dict]) -> str:
        device = {"devEui": batch[0]["location"], "deviceName": batch[0]["location"]}
        return json.dumps(
            {"deviceInfo": device, "fPort": 1, "object": {"value": batch[0]["value"]}}
        )

    at = f"network={network}"
    return {
        "`POST /observations`, one reading": (posts(network, min(size, 1000), 1), 1),
        "`POST /observations`, 1,000": (posts(network, size, 1000), 1000),
        "line protocol, one line": each_as(f"/api/v2/write?bucket={network}", 1, lines),
        "line protocol, 1,000": each_as(f"/api/v2/write?bucket={network}", 1000, lines),
        "SenML, one record": each_as(f"/senml?{at}", 1, senml),
        "The Things Stack uplink": each_as(f"/webhooks/things-stack?{at}", 1, things_stack),
        "ChirpStack uplink": each_as(f"/webhooks/chirpstack?{at}", 1, chirpstack),
        # Last, since they give the network more quantities.
        "`POST /observations`, one of five values": each_as(f"/observations?{at}", 1, five),
        "`POST /observations`, 1,000 of five values": each_as(f"/observations?{at}", 1000, five),
    }
