"""Every route and wire format, on small and large networks."""

import json
from collections.abc import Iterator

from benchmarks.harness import Options, benchmark
from benchmarks.speed import wrk
from benchmarks.speed.servers import App, Servers, start_servers
from benchmarks.speed.traffic import gets, posts, previews, readings

COLUMNS = {
    "N = 12, one connection": (12, 1),
    "N = 12": (12, 16),
    "N = 1,000": (1000, 16),
    "N = 100,000": (100_000, 16),
}
"""Each column's number of locations, and of connections."""
LARGEST_FIELD = 10_000


@benchmark
def routes(options: Options):
    titles = list(COLUMNS)[: 1 if options.quick else None]
    yield "request", *titles
    rows: dict[str, list[str]] = {}
    for size, connections in map(COLUMNS.get, titles):
        with start_servers(options) as servers:
            with App("empty_app", servers) as empty:
                yardstick = wrk.send(
                    empty.url, posts("any", 12, 1), servers.seconds, connections
                ).rate
            for label, result in _every_route(servers, size, connections):
                rows.setdefault(label, []).append(f"{result.rate / yardstick:.2g}")
    for label, shares in rows.items():
        yield label, *shares


def _every_route(servers: Servers, size: int, connections: int) -> Iterator[tuple[str, wrk.Result]]:
    field = servers.network("field0", min(size, LARGEST_FIELD), policy="evar-field")
    servers.get("/estimates", network=field)  # The model learns before the clock starts.
    yield "`GET /estimates`‡", servers.send(gets(f"/estimates?network={field}"), connections)
    yield "rounds under `evar-field`‡", servers.rounds("field", 1, connections)
    servers.client.delete(f"/networks/{field}").raise_for_status()

    name = servers.network("default0", size, value_field="value")
    yield "a preview", servers.send(previews(name), connections)
    yield "rounds", servers.rounds("default", 1, connections)
    weight = json.dumps([{"location": "n1", "weight": 2}]).encode()
    for label, requests in {
        "`GET /locations`": gets(f"/locations?network={name}"),
        "`GET /observations`, a page of 100": gets(f"/observations?network={name}&limit=100"),
        "`GET /networks/{name}`": gets(f"/networks/{name}"),
        "`GET /metrics`": gets("/metrics"),
        "`PUT /locations`, one": [("PUT", f"/locations?network={name}", weight)],
    }.items():
        yield label, servers.send(requests, connections)
    for label, (requests, batch_size) in _writes(name, size).items():
        yield label, servers.write(name, requests, batch_size, connections)


def _writes(network: str, size: int) -> dict[str, tuple[list[wrk.Request], int]]:
    """The requests for each way of writing, and how many readings a request holds."""

    def encoded(path: str, batch_size: int, encode) -> tuple[list[wrk.Request], int]:
        batches = (readings(size, batch_size, batch_size * number) for number in range(50))
        return [("POST", path, encode(batch).encode()) for batch in batches], batch_size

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

    query = f"network={network}"
    return {
        "`POST /observations`, one reading": (posts(network, min(size, 1000), 1), 1),
        "`POST /observations`, 1,000": (posts(network, size, 1000), 1000),
        "line protocol, one line": encoded(f"/api/v2/write?bucket={network}", 1, lines),
        "line protocol, 1,000": encoded(f"/api/v2/write?bucket={network}", 1000, lines),
        "SenML, one record": encoded(f"/senml?{query}", 1, senml),
        "The Things Stack uplink": encoded(f"/webhooks/things-stack?{query}", 1, things_stack),
        "ChirpStack uplink": encoded(f"/webhooks/chirpstack?{query}", 1, chirpstack),
        # These come last, since they add quantities to the network.
        "`POST /observations`, one of five values": encoded(f"/observations?{query}", 1, five),
        "`POST /observations`, 1,000 of five values": encoded(f"/observations?{query}", 1000, five),
    }
