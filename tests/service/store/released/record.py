"""Records what this release stores: `python -m tests.service.store.released.record [LABEL]`.

Run it once for each new FORMAT, and with a label such as `bands` when a format gains something.
Earlier files are never recorded again.
"""

import json
import sys
import tempfile
import zipfile
from pathlib import Path

from service.store.scripts import FORMAT, MATHS
from tests.support.api import START, Api, near_twenty, reading, rounds
from tests.support.redis_servers import RedisServer
from tests.support.service import Service
from tests.support.watchers import STEP, Watchers

FOLDER = Path(__file__).parent
OPERATOR = {"Authorization": "Bearer operator"}
NAMES = ["Küche/1", "b", "c", "dead", "deleted"]
POLICIES = ["evar-field", "paper-raptor"]
AT = START + 86_400
WATCHED, WATCHERS, WATCHED_STEPS = "watched", ["w0", "w1", "w2", "w3"], 60


def shown(api):
    """What users can see of a network: the facts, and what the maths made of them."""
    kept = ("location", "value", "time", "readings", "hand_outs", "lat", "gateways", "weight")
    inspected = api.inspect()
    facts = {key: inspected[key] for key in ("settings", "readings", "rejections", "history_since")}
    facts["locations"] = [{key: row[key] for key in kept} for row in api.locations().values()]
    facts["history"] = api.history()
    if "damp" in inspected["settings"].get("quantities", ()):
        rows = api.locations(quantity="damp").values()
        facts["damp"] = api.history(quantity="damp")
        facts["sleepers"] = [[row["below"], row["wake_at"]] for row in rows]
    return {
        "facts": facts,
        "means": [row["mean"] for row in api.locations().values()],
        "estimates": [row["estimate"] for row in api.estimates(at=AT).values()],
        "next": api.ask(at=AT, gateway="g", preview=True),
    }


def shown_of_watchers(api):
    """The same for the network of watching nodes. Asking again for a wake-up records nothing."""
    at = START + (WATCHED_STEPS - 1) * STEP
    kept = "watches", "serviced_at", "deadband", "heartbeat_seconds", "enabled", "hand_outs"
    facts = {
        "settings": api.inspect()["settings"],
        "locations": [{key: row[key] for key in kept} for row in api.locations().values()],
        "wake-ups": [api.get("/wake", location=name, at=at) for name in WATCHERS],
    }
    rows = api.get("/series", location=WATCHERS, until=at)["series"]
    return {"facts": facts, "series": [row["estimate"] for row in rows]}


def set_up_watchers(api):
    api.configure(k=2, step_seconds=STEP, below=19.6, warn_within_seconds=600, warn_chance=0.2)
    api.put([{"location": name, "watches": True, "lat": 1, "lon": 2} for name in WATCHERS])
    api.put([{"location": "w0", "serviced_at": START}, {"location": "virtual", "enabled": False}])
    api.put([{"location": "fixed", "deadband": 0.5, "heartbeat_seconds": 3600}])


def commands(client):
    """Plain commands that rebuild every key, since snapshots differ between servers."""
    for key in sorted(client.keys()):
        match client.type(key):
            case b"hash":
                yield [
                    b"HSET",
                    key,
                    *(part for pair in client.hgetall(key).items() for part in pair),
                ]
            case b"list":
                yield [b"RPUSH", key, *client.lrange(key, 0, -1)]
            case b"set":
                yield [b"SADD", key, *sorted(client.smembers(key))]
            case b"zset":
                for member, score in client.zrange(key, 0, -1, withscores=True):
                    yield [b"ZADD", key, b"%r" % score, member]
            case b"string":
                yield [b"SET", key, client.get(key)]
            case b"stream":
                for entry, fields in client.xrange(key):
                    yield [b"XADD", key, entry, *(part for pair in fields.items() for part in pair)]
            case kind:
                raise NotImplementedError(kind)


def live_a_little(api, first):
    """Every kind of event."""
    api.put([*NAMES, {"location": "b", "lat": 1.5, "gateways": ["g"], "weight": 2}])
    api.poll(20, lambda n, s: None if n == "dead" else near_twenty(n, s), first=first, gateway="g")
    api.report([reading("b", 3.0, START - 10**6 - first), reading("c", "bad")])
    api.report(reading("c", 20.0, START + 60 * first + 1199), headers={"Idempotency-Key": "once"})
    api.request("DELETE", "/locations", location="deleted").raise_for_status()
    if FORMAT > 1:
        use_what_format_2_added(api, START + 60 * first + 1199)
    line = f"air,location=b temperature=20.5 {START + 60 * first + 1199}"
    query = {"bucket": api.name, "precision": "s"}
    api.client.post("/api/v2/write", params=query, content=line).raise_for_status()


def use_what_format_2_added(api, at):
    api.configure(
        step_seconds=60, value_field="temperature", quantities={"damp": {"unit": "%", "above": 80}}
    )
    api.put([{"location": "c", "below": {"damp": 10}}])
    api.report([{"location": name, "values": {"damp": 50, "typo": 1}, "time": at} for name in "bc"])
    api.request("PUT", "/observations", json=reading("c", 19.5, at - 1)).raise_for_status()
    api.request("GET", "/wake", location="c", at=at).raise_for_status()
    api.request(
        "DELETE", "/observations", location="b", since=START, until=START + 600
    ).raise_for_status()
    api.request("DELETE", "/quantities", quantity="typo").raise_for_status()


def fill(client):
    for policy in POLICIES:
        api = Api(client, policy)
        api.configure(policy=policy, k=2, risk=0.5, valid_range=[-50, None], missing_values=[-9])
        api.report(rounds(NAMES, 1100 if policy == "evar-field" else 10, first=-1100))
        live_a_little(api, 0)
        api.estimates(at=AT)


def record(folder, name):
    watchers = Watchers(WATCHERS)
    with RedisServer(folder) as server, server.client() as stored:
        options = {"redis_url": server.url, "api_key": "operator"}
        # Stopping writes checkpoints; the second service then leaves a journal after them.
        with Service(folder, **options) as service, service.client(headers=OPERATOR) as client:
            fill(client)
            set_up_watchers(Api(client, WATCHED))
            watchers.run([Api(client, WATCHED)], WATCHED_STEPS - 10)
        with Service(folder, **options) as service, service.client(headers=OPERATOR) as client:
            apis = [Api(client, policy) for policy in POLICIES]
            for api in apis:
                live_a_little(api, 20)
            key = client.post("/keys", json={"network": POLICIES[0], "role": "viewer"}).json()[
                "key"
            ]
            expected = {"maths": MATHS, "key": key, "networks": {a.name: shown(a) for a in apis}}
            watchers.run([watched := Api(client, WATCHED)], 10)
            expected[WATCHED] = shown_of_watchers(watched) | {"sent": watchers.log}
            rebuild = [[part.decode("latin-1") for part in each] for each in commands(stored)]
            backup = apis[0].request("GET", "/backup").raise_for_status().content
            watched_backup = watched.request("GET", "/backup").raise_for_status().content
    with zipfile.ZipFile(FOLDER / f"format-{name}.zip", "x", zipfile.ZIP_LZMA) as archive:
        archive.writestr("redis.json", json.dumps(rebuild))
        archive.writestr("expected.json", json.dumps(expected))
        archive.writestr("backup.zip", backup)
        archive.writestr("watched.zip", watched_backup)


def record_data_folder(folder):
    """What the built-in Redis leaves behind."""
    with Service(folder) as service, service.client() as client:
        api = Api(client, "orchard")
        api.report(rounds(NAMES, 10, first=-10))
        live_a_little(api, 0)
        expected = {"maths": MATHS, "networks": {api.name: shown(api)}}
    with zipfile.ZipFile(FOLDER / f"folder-{FORMAT}.zip", "x", zipfile.ZIP_LZMA) as archive:
        archive.writestr("expected.json", json.dumps(expected))
        for file in service.data_dir.rglob("*"):
            if file.is_file() and file.suffix != ".log":
                archive.write(file, file.relative_to(folder))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record(Path(scratch), "-".join([str(FORMAT), *sys.argv[1:]]))
        if not sys.argv[1:]:  # a data folder holds the same keys, so one for each format is enough
            record_data_folder(Path(scratch))
