"""POST /observations, with what real devices send."""

import csv
import gzip
import io
import json
import math
import time
from datetime import UTC, datetime

import pytest

from tests.support.api import START, counts, near_twenty, reading, rounds

NAMES = list("ABCDEF")
NEXT = START + 30 * 60


@pytest.fixture
def warm(api):
    api.report(rounds(NAMES, 30))
    return api


def test_one_reading_or_an_array(api):
    assert api.report(reading("dock", 4.5)) == {
        "accepted": 1,
        "duplicate": 0,
        "late": 0,
        "rejected": [],
    }
    assert counts(api.report([reading("dock", 1), reading(7, 2) | {"rssi": -80}])) == (2, 0, 0, 0)
    assert {name: row["value"] for name, row in api.locations().items()} == {"dock": 1, "7": 2}


def test_a_resent_batch_changes_nothing(api):
    batch = [*rounds(NAMES, 5), reading("A", None, START + 900)]
    assert counts(api.report(batch)) == (31, 0, 0, 0)
    before = api.locations(), api.history(), api.estimates(at=NEXT)
    accepted, duplicate, late, rejected = counts(api.report(batch))
    assert (accepted, duplicate + late, rejected) == (0, 31, 0)
    assert (api.locations(), api.history(), api.estimates(at=NEXT)) == before


def test_a_buffered_reading_is_late_and_kept_once(warm):
    latest = warm.locations()["A"]
    for _ in range(3):
        assert counts(warm.report(reading("A", 11.0, START - 86_400))) == (0, 0, 1, 0)
    assert [row["value"] for row in warm.history(location="A")].count(11.0) == 1
    now = warm.locations()["A"]
    assert [now[key] for key in ("value", "time", "mean")] == [
        latest[key] for key in ("value", "time", "mean")
    ]


def test_a_batch_newest_first_gives_the_same_state(api, twin):
    api.report(rounds(NAMES, 20))
    assert counts(twin.report(rounds(NAMES, 20)[::-1])) == (120, 0, 0, 0)
    assert api.get("/locations") == twin.get("/locations")
    assert api.history() == twin.history()
    assert api.estimates(at=NEXT) == twin.estimates(at=NEXT)


def test_a_clock_far_ahead_is_rejected_and_does_no_harm(warm):
    reply = warm.post(reading("A", 20, "2106-02-07T06:28:15Z"))
    assert reply.status_code == 422
    reason = reply.json()["rejected"][0]["reason"]
    assert "ten minutes ahead" in reason
    assert str(datetime.now(UTC).year) in reason
    assert counts(warm.report(reading("A", 20, time.time()))) == (1, 0, 0, 0)


@pytest.mark.parametrize("known", [True, False])
def test_a_device_stuck_in_1970_does_not_hog_and_recovers(api, known):
    api.report(rounds(NAMES if known else NAMES[1:], 10))
    api.put(NAMES)
    asked = 0
    for step in range(10, 130):
        at = START + 60 * step
        names = api.ask(at=at)
        asked += "A" in names
        api.report([reading(n, near_twenty(n, step), 41 + step if n == "A" else at) for n in names])
    assert asked <= 1.5 * 120 / len(NAMES)
    row = api.locations(at=at + 60)["A"]
    if known:
        assert row["status"] == "silent"
        assert row["late_time"].startswith("1970")
        assert api.inspect()["late"][0]["stamped"].startswith("1970")
    else:
        assert row["time"].startswith("1970")
    assert counts(api.report(reading("A", 20, at + 60))) == (1, 0, 0, 0)
    assert api.locations(at=at + 60)["A"]["status"] == "ok"


@pytest.mark.parametrize(
    ("written", "says"),
    [
        (1767258000000, "looks like milliseconds; send seconds (1767258000)"),
        ("1767258000000", "looks like milliseconds"),
        (1767258000000000, "looks like microseconds"),
        (1767258000000000000, "looks like nanoseconds"),
        ("2026-10-25T02:30:00", "no UTC offset"),
        ("2026-10-25", "no UTC offset"),
        ("yesterday", "cannot be read"),
        ("", "cannot be read"),
        (True, "cannot be read"),
        ([1], "cannot be read"),
        (10**400, "cannot be read"),
        (-9e10, "out of range"),
        ("0001-01-01T00:00:00+05:00", "out of range"),
    ],
)
def test_bad_times_say_why(api, written, says):
    receipt = api.report([reading("A", 1, 1), reading("B", 1, written), reading("C", 1, written)])
    assert [each["index"] for each in receipt["rejected"]] == [1, 2]
    assert says in receipt["rejected"][0]["reason"]


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("2026-01-01T10:00:00+01:00", "2026-01-01T09:00:00Z"),
        ("2026-01-01t09:00:00z", "2026-01-01T09:00:00Z"),
        ("2026-01-01 09:00:00.250000999Z", "2026-01-01T09:00:00.250000Z"),
        (1767258000, "2026-01-01T09:00:00Z"),
        (0, "1970-01-01T00:00:00Z"),
        (-283996800, "1961-01-01T00:00:00Z"),
        ("1961-01-01T00:00:00Z", "1961-01-01T00:00:00Z"),
    ],
)
def test_good_times(api, written, kept):
    api.report(reading("A", 1, written))
    assert api.locations()["A"]["time"] == kept


def test_bad_values_are_rejected_by_index(api):
    bad = ["NaN", "Infinity", "-Infinity", "1e999", '"nan"', "true", "[1]", '""', "{}", '"1_0"']
    items = [f'{{"location": "bad", "value": {value}}}' for value in [*bad, "9" * 400]]
    items += ['{"location": "bad"}', '{"value": 1}', '{"location": null, "value": 1}', "5", "null"]
    body = f'[{{"location": "A", "value": 1}}, {", ".join(items)}, {{"location": "B", "value": 2}}]'
    receipt = api.request("POST", "/observations", content=body).raise_for_status().json()
    assert receipt["accepted"] == 2
    assert [each["index"] for each in receipt["rejected"]] == list(range(1, len(items) + 1))
    assert list(api.locations()) == ["A", "B"]


def test_numbers_as_text_and_zero(api):
    receipt = api.report([reading("A", "21.5"), reading("B", "21,5"), reading("C", 0)])
    assert "comma" in receipt["rejected"][0]["reason"]
    assert {name: row["value"] for name, row in api.locations().items()} == {"A": 21.5, "C": 0}


def test_nothing_usable_is_422_and_creates_only_a_page_with_the_reason(api):
    assert counts(api.report([])) == (0, 0, 0, 0)
    assert api.name not in api.client.get("/networks").json()["networks"]
    reply = api.post([reading("A", "warm")])
    assert (reply.status_code, counts(reply.json())) == (422, (0, 0, 0, 1))
    assert "warm" in reply.json()["detail"]
    page = api.inspect()
    assert (page["locations"], "warm" in page["rejections"][0]["reason"]) == (0, True)


def test_a_rejected_reading_moves_nothing_but_is_shown(warm):
    before = warm.locations()
    assert warm.post(reading("A", "warm")).status_code == 422
    assert warm.locations() == before
    assert [(r["location"], "warm" in r["reason"]) for r in warm.inspect()["rejections"]] == [
        ("A", True)
    ]


def test_an_unusable_answer_is_a_miss(warm):
    (asked,) = warm.ask()
    warm.post(reading(asked, "ERR"))
    assert warm.locations()[asked]["status"] == "silent"
    assert warm.ask() != [asked]


@pytest.mark.parametrize("wild", [85, -127, -999, 1e300])
def test_one_wild_reading_is_doubted_and_repolled(warm, wild):
    warm.report(reading("A", wild, NEXT))
    assert warm.locations()["A"]["status"] == "suspect"
    assert all(18 < row["estimate"] < 22 for row in warm.estimates(at=NEXT).values())
    assert warm.ask(at=NEXT + 60, preview=True) == ["A"]
    warm.poll(20, first=31)
    for row in warm.locations().values():
        assert row["status"] == "ok"
        assert math.isfinite(row["gain_rate"])
        assert row["sd"] < 2


def test_a_wild_reading_is_doubted_after_a_short_constant_history(api):
    api.report([each | {"value": 20} for each in rounds(NAMES, 2)])
    api.report(reading("A", -999, START + 120))
    assert api.locations()["A"]["status"] == "suspect"
    assert api.estimates(at=START + 120)["A"]["estimate"] == pytest.approx(20)


@pytest.mark.parametrize("setting", [{"missing_values": [-999]}, {"valid_range": [-40, 60]}])
def test_a_missing_value_code_is_no_answer(warm, setting):
    before = warm.locations()["A"]
    warm.configure(**setting)
    assert counts(warm.report(reading("A", -999, NEXT))) == (1, 0, 0, 0)
    assert warm.locations()["A"] == before | {"status": "silent"}


def test_a_jump_that_stays_is_believed(warm):
    warm.report([reading("A", 60, NEXT), reading("A", 60.1, NEXT + 60)])
    row = warm.locations(at=NEXT + 60)["A"]
    assert (row["status"], row["mean"]) == ("ok", 60.1)
    assert warm.estimates(at=NEXT + 60)["A"]["estimate"] == pytest.approx(60, abs=1)


def test_a_frozen_sensor_is_stuck_but_dry_gauges_are_not(api, twin):
    api.put(NAMES)
    lists = api.poll(200, lambda n, step: 20.31 if n == "A" else near_twenty(n, step), k=2)
    assert api.locations()["A"]["status"] == "stuck"
    assert any("A" in names for names in lists[-20:])
    twin.report([each | {"value": 0} for each in rounds(NAMES, 60)])
    assert {row["status"] for row in twin.locations(at=START + 3600).values()} == {"ok"}


def test_stuck_is_told_from_local_drought_and_from_coarse_neighbours(api, twin):
    api.report(
        [each | {"value": 0} if each["location"] < "C" else each for each in rounds(NAMES, 40)]
    )
    assert {row["status"] for row in api.locations(at=START + 2400).values()} == {"ok"}
    twin.report(
        [
            reading(name, round(10 * math.sin(step / 46)) / 2 if name > "A" else 2.31, 300 * step)
            for step in range(576)
            for name in NAMES
        ]
    )
    assert [
        name for name, row in twin.locations(at=300 * 576).items() if row["status"] != "ok"
    ] == ["A"]


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e-2, 101325)])
def test_units_do_not_change_schedules(api, twin, scale, offset):
    api.put(NAMES)
    twin.put(NAMES)
    scaled = twin.poll(40, lambda name, step: offset + scale * near_twenty(name, step), k=2)
    assert scaled == api.poll(40, k=2)


@pytest.mark.parametrize(
    "headers",
    [{}, {"Content-Type": "application/x-www-form-urlencoded"}, {"Content-Type": "text/plain"}],
)
@pytest.mark.parametrize("bom", [b"", b"\xef\xbb\xbf"])
def test_any_content_type_and_gzip(api, headers, bom):
    body = bom + json.dumps(reading("A", 1)).encode()
    plain = api.request("POST", "/observations", content=body, headers=headers)
    headers = headers | {"Content-Encoding": "gzip"}
    packed = api.request("POST", "/observations", content=gzip.compress(body), headers=headers)
    assert counts(plain.json()) == counts(packed.json()) == (1, 0, 0, 0)


def test_the_size_limit_is_on_unpacked_bytes(api):
    bomb = gzip.compress(b" " * 20_000_000)
    reply = api.request("POST", "/observations", content=bomb, headers={"Content-Encoding": "gzip"})
    assert reply.status_code == 413


@pytest.mark.parametrize("body", [b"", b"{", b"location=A&value=1", b"\xff\xfe", b"[" * 9999])
def test_an_unreadable_body_is_400(api, body):
    reply = api.request("POST", "/observations", content=body)
    assert reply.status_code == 400
    assert "JSON" in reply.json()["detail"]


def test_ten_thousand_readings_in_a_request(api, elsewhere):
    assert counts(api.report(rounds([f"n{i}" for i in range(100)], 100))) == (10_000, 0, 0, 0)
    assert {row["readings"] for row in elsewhere.locations().values()} == {100}


def test_names_stay_text(api):
    names = ["Küche/1", "a:b{c}", "=1+1", "<b>x</b>", "007", "7", 'a,"b"\n', " x ", "é" * 200]
    api.report([reading(name, 1) for name in names])
    assert list(api.locations()) == names
    assert api.ask(k=1, among="a:b{c}") == ["a:b{c}"]
    text = api.request("GET", "/observations", format="csv").text
    exported = [row["location"] for row in csv.DictReader(io.StringIO(text))]
    assert exported == [f"'{name}" if name == "=1+1" else name for name in names]
    assert api.post(reading("é" * 201, 1)).status_code == 422


def test_null_never_blocks_a_value_for_the_same_time(api):
    assert counts(api.report(reading("A", None, START))) == (1, 0, 0, 0)
    assert counts(api.report(reading("A", 5, START))) == (1, 0, 0, 0)
    assert counts(api.post(reading("A", 6, START)).json()) == (0, 0, 0, 1)
    assert api.locations()["A"]["value"] == 5


def test_untimed_readings_apply_in_order_even_after_a_fast_clock(api):
    api.report(reading("A", 0, time.time() + 300))
    body = [reading("A", value) for value in (3, 1, 1, 2)]
    assert counts(api.report(body)) == counts(api.report(body)) == (4, 0, 0, 0)
    assert [row["value"] for row in api.history()] == [0, 3, 1, 1, 2, 3, 1, 1, 2]


def test_untimed_readings_export_with_times_of_their_own(api, twin):
    api.report([reading("A", value) for value in range(1000)])
    assert counts(twin.report(api.history())) == (1000, 0, 0, 0)
    assert twin.history() == api.history()


def test_an_idempotency_key_makes_a_retry_safe_on_any_replica(api, elsewhere):
    key = {"Idempotency-Key": "round-1"}
    assert counts(api.report([reading("A", 1)], headers=key)) == (1, 0, 0, 0)
    assert counts(elsewhere.report([reading("A", 1)], headers=key)) == (0, 1, 0, 0)
    assert counts(api.report([reading("A", 2)], headers=key)) == (1, 0, 0, 0)
    assert api.locations()["A"]["readings"] == 2
