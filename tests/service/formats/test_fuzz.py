"""Whatever comes, a decoder raises nothing and gives items that the journal can hold."""

import contextlib
import json

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st
from influxdb_client import Point

from service.errors import Unreadable
from service.formats import chirpstack, influx, mqtt, senml, things_stack
from service.formats.fields import choose_fields
from service.formats.messages import BadItem, WantedQuantity, WireSettings
from service.formats.origins.claims import find_claims
from service.formats.origins.records import Claim
from service.formats.origins.register import OriginRegister

NOW = 1_800_000_000.0
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=250)

words = st.sampled_from(["value", "location", "lat", "lon", "a", "a.value", "n", "name", "a/", ""])
words |= st.sampled_from(["id", "from", "nan"])
words |= st.sampled_from(["type", "channel", "unit", "time", "values", "2024-05-01", "deviceInfo"])
scalars = st.none() | st.booleans() | st.integers() | st.floats() | words | st.text(max_size=4)
scalars |= st.sampled_from([10**400, 1_700_000_000, "1e999", "21.5", "x" * 300])
trees = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(words, inner), max_leaves=8
)
chosen = st.none() | words.filter(bool)
wanted = st.builds(WantedQuantity, words, st.tuples(words) | st.just(()))
quantities = st.lists(wanted, min_size=1, max_size=2, unique_by=lambda each: each.name).map(tuple)
any_settings = st.builds(WireSettings, chosen | st.just("location,a"), quantities, st.just(()))
pieces = st.sampled_from(
    [b"a,location=b ", b"value=1", b' s="', b"lat=1,lon=2", b" 1700000000", b"\xff", b"9" * 30]
    + [bytes([each]) for each in b'a,= "\\\n\r\t\x00#i-.']
)
noise = st.lists(pieces, max_size=20).map(b"".join)


def check(messages, chosen):
    batch = choose_fields(messages, chosen)
    assert len(batch.items) == len(batch.body_indexes)
    for item in batch.items:
        if isinstance(item, BadItem):
            assert 0 < len(item.reason.encode()) < 5000
        else:
            assert 0 < len(item["location"]) <= 200
    assert all(abs(lat) <= 90 for lat, _ in batch.positions.values())
    register = OriginRegister()
    for claim, _ in find_claims(batch, chosen, register):
        journalled = msgspec.json.decode(msgspec.json.encode(claim), type=Claim)
        register.admit(journalled, lambda _: None)
    assert msgspec.json.decode(msgspec.json.encode(register), type=OriginRegister) == register
    return batch


@seeded
@given(noise | st.binary(), any_settings, st.sampled_from(["ns", "s", "h"]))
def test_line_protocol_noise(body, chosen, precision):
    check(influx.decode(body, chosen, NOW, precision), chosen)


@seeded
@given(noise)
def test_noise_never_costs_the_good_lines_around_it(body):
    good = b"air,location=good value=1\n"
    batch = check(influx.decode(good + body + b"\n" + good, WireSettings(), NOW), WireSettings())
    assert batch.items.count({"location": "good", "value": 1, "time": None}) == 2


# Line protocol has no way to write a control character or a last backslash in a name.
names = st.text(st.sampled_from(' ,="#é') | st.characters(categories=["L", "N"]), min_size=1)
notes = st.text(st.sampled_from('\n"\\= ,a'))
# The parser rejects numbers closer to zero than 2.2e-308.
finite = st.floats(allow_nan=False, allow_infinity=False, allow_subnormal=False)
finite |= st.integers(-(2**63), 2**63 - 1)


@seeded
@given(st.lists(st.tuples(names, finite, notes, st.integers(10**9, int(NOW))), max_size=4))
def test_what_influxdbs_client_writes_is_read_back(rows):
    points = [
        Point("air").tag("location", name).field("value", value).field("note", note).time(at, "s")
        for name, value, note, at in rows
    ]
    body = "\n".join(point.to_line_protocol() for point in points).encode()
    assert check(influx.decode(body, WireSettings(), NOW, "s"), WireSettings()).items == [
        {"location": name, "value": value, "time": at} for name, value, _, at in rows
    ]


labels = st.sampled_from(["bn", "bt", "bu", "bv", "bs", "bver", "n", "u", "v", "s", "t", "vs"])
plausible = st.fixed_dictionaries({"n": words, "v": scalars}, optional={"u": words, "bn": words})


@seeded
@given(st.lists(plausible | st.dictionaries(labels, trees, max_size=4) | trees), any_settings)
def test_senml_noise(pack, chosen):
    check(senml.decode(json.dumps(pack).encode(), chosen, NOW), chosen)


@seeded
@given(st.dictionaries(words, trees) | trees, words | scalars, any_settings)
def test_lorawan_noise(payload, device, chosen):
    up = {"end_device_ids": {"device_id": device}, "uplink_message": {"decoded_payload": payload}}
    event = {"deviceInfo": {"devEui": device}, "object": payload}
    for module, body in ((things_stack, up), (chirpstack, event)):
        with contextlib.suppress(Unreadable):
            check(module.decode(json.dumps(body).encode(), chosen, NOW), chosen)


@seeded
@given(trees.map(json.dumps) | st.text(), words, any_settings)
def test_mqtt_noise(payload, subtopic, chosen):
    body = msgspec.json.encode([mqtt.Publication("a/b", payload, "b", subtopic, NOW)])
    check(mqtt.decode(body, chosen, NOW), chosen)
