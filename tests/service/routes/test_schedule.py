"""GET /schedule and GET /estimates, as gateways use them."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from scheduler import POLICIES, Network
from tests.support.api import START, Api, near_twenty, reading, rounds
from tests.support.service import Service

NAMES = [f"s{number:02}" for number in range(12)]


def test_the_first_loop(api):
    api.put(["dock", "roof", "cellar"])
    first = api.get("/schedule", k=2, at="2026-01-01T10:00:00+01:00")
    unread = {"score": None, "evar": None, "reason": "warm-up", "age_seconds": None}
    assert first == {
        "network": api.name,
        "policy": "evar-raptor",
        "phase": "sequential",
        "at": "2026-01-01T09:00:00Z",
        "locations": [{"location": "dock"} | unread, {"location": "roof"} | unread],
    }
    api.report([reading("dock", 4.5), reading("roof", 1.2)])
    assert api.ask(k=2)[0] == "cellar"
    assert sorted(api.ask(k=10**30, preview=True)) == ["cellar", "dock", "roof"]


def test_an_unescaped_plus_in_a_time(api):
    api.put(NAMES)
    reply = api.client.get(f"/schedule?network={api.name}&at=2026-01-01T10:00:00.5+01:00")
    assert reply.json()["at"] == "2026-01-01T09:00:00.500000Z"


@pytest.mark.parametrize("path", ["/schedule", "/estimates", "/locations", "/observations"])
def test_a_read_creates_nothing(api, path):
    reply = api.request("GET", path)
    assert reply.status_code == 404
    assert "PUT /locations" in reply.json()["detail"]
    assert api.name not in api.client.get("/networks").json()["networks"]
    api.configure(k=2)
    assert api.request("GET", path).status_code == 404


@pytest.mark.parametrize(
    ("query", "says"),
    [
        ({"kappa": 6}, "the known ones are: network, at, k, gateway, among, preview"),
        ({"k": 0}, "k: "),
        ({"k": "two"}, "k: "),
        ({"k": [1, 2]}, "twice"),
        ({"at": 1767258000000}, "milliseconds"),
        ({"at": "nan"}, "cannot be read"),
        ({"at": "2106-01-01T00:00:00Z"}, "preview"),
        ({"preview": "maybe"}, "preview: "),
    ],
)
def test_a_bad_query_is_422_and_hands_out_nothing(api, query, says):
    api.put(NAMES)
    reply = api.request("GET", "/schedule", **query)
    assert reply.status_code == 422
    assert says in reply.json()["detail"]
    assert api.inspect()["hand_outs"] == 0


def test_a_preview_records_nothing_and_may_look_ahead(api):
    api.report(rounds(NAMES, 10))
    assert len(api.ask(k=3, preview=True, at=time.time() + 86_400)) == 3
    previewed = api.ask(k=3, preview=True, at=START + 600)
    assert api.inspect()["hand_outs"] == 0
    assert api.ask(k=3, at=START + 600) == previewed


@pytest.mark.parametrize("policy", POLICIES)
def test_two_replicas_in_turn_give_the_bare_schedulers_answers(api, elsewhere, policy):
    api.configure(policy=policy, k=3, seed=4)
    api.put(NAMES)
    bare = Network(NAMES, policy=policy, k=3, seed=4)
    for step in range(120):
        at = START + 60 * step
        names = bare.schedule(at).locations
        assert (api, elsewhere)[step % 3 == 0].poll(1, first=step) == [names]
        bare.observe_many(names, [near_twenty(name, step) for name in names], [at] * 3)
    for replica in (api, elsewhere):
        served = [row["estimate"] for row in replica.estimates(at=at).values()]
        assert served == bare.estimates(at).estimate.tolist()


@pytest.mark.parametrize("answer", [..., None])
def test_a_dead_sensor_is_backed_off_and_found_again(api, answer):
    api.put(NAMES[:6])
    lists = api.poll(150, lambda n, step: answer if n == "s00" else near_twenty(n, step), k=2)
    assert sum("s00" in names for names in lists) <= 0.1 * 300
    assert api.locations()["s00"]["status"] == "silent"
    api.poll(40, first=150, k=2)
    assert api.locations()["s00"]["status"] == "ok"


@pytest.mark.parametrize("policy", ["evar-raptor", "evar-field", "random"])
def test_gateways_that_ask_at_once_share_no_location(api, elsewhere, policy):
    names = [f"n{number}" for number in range(64)]
    api.configure(policy=policy, k=4)
    api.report(rounds(names, 8))
    with ThreadPoolExecutor(16) as pool:
        for step in range(8, 18):
            at = START + 60 * step

            def ask(gateway, at=at):
                return (api, elsewhere)[gateway % 2].ask(gateway=f"g{gateway}", at=at)

            handed = [name for given in pool.map(ask, range(16)) for name in given]
            assert sorted(handed) == sorted(names)
            api.report(rounds(names, 1, first=step))


def test_min_interval_holds_when_gateways_ask_at_once(api, elsewhere):
    api.put([{"location": name, "min_interval_seconds": 3600} for name in NAMES[:5]])
    with ThreadPoolExecutor(12) as pool:
        lists = pool.map(lambda g: (api, elsewhere)[g % 2].ask(k=2, gateway=f"g{g}"), range(12))
    assert sorted(name for given in lists for name in given) == NAMES[:5]


def test_a_retry_gets_the_same_list_and_counts_once(api, elsewhere):
    api.report(rounds(NAMES, 10))
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda n: (api, elsewhere)[n % 2].get("/schedule", k=3), range(8)))
    assert all(reply == replies[0] for reply in replies)
    assert api.inspect()["hand_outs"] == 3
    assert {row["status"] for row in api.locations().values()} == {"stale"}  # and none silent


def test_a_resent_batch_does_not_end_the_round(api):
    batch = [*rounds(NAMES, 10), reading("s00", None, START + 570)]
    api.report(batch)
    given = api.ask(k=12, at=START + 600)
    api.report(batch)
    assert api.ask(k=12, at=START + 601) == given
    assert api.inspect()["hand_outs"] == 12


def test_on_the_datas_clock_an_awaited_location_is_not_silent(api):
    api.put(NAMES)
    api.poll(20, k=2)
    api.ask(k=2, at=START + 20 * 60)
    assert {row["status"] for row in api.locations().values()} == {"ok"}
    assert "silent" in {row["status"] for row in api.locations(at=START + 3600).values()}


def test_reach_and_among_are_honoured(api):
    api.put([{"location": name, "gateways": ["north"]} for name in NAMES[:4]] + NAMES[4:8])
    api.put([{"location": "s07", "enabled": False}])
    assert api.ask(k=9, gateway="south", preview=True) == NAMES[4:7]
    assert api.ask(k=9, gateway="north", preview=True) == NAMES[:7]
    assert api.ask(k=2, gateway="south", among=["s00", "s05", "s06", "unknown"]) == ["s05", "s06"]
    assert api.ask(gateway="south", among="s00") == []


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["evar-raptor", "evar-field", "paper-raptor"])
def test_a_restart_gives_the_next_schedule_that_the_first_process_would(tmp_path, twin, policy):
    twin.configure(policy=policy, k=3)
    twin.put(NAMES)
    expected = twin.poll(80)
    lists = []
    for first in (0, 40):
        with Service(tmp_path) as service, service.client() as client:
            api = Api(client, "restarted")
            api.configure(policy=policy, k=3)
            api.put(NAMES)
            lists += api.poll(40, first=first)
            estimates = api.estimates(at=START + 9000)
    assert lists == expected
    assert estimates == twin.estimates(at=START + 9000)


def test_a_newcomer_warms_up_while_the_rest_stay_informed(api):
    api.put(NAMES)
    api.poll(40, k=3)
    api.put(["new"])
    plan = api.get("/schedule", k=3, at=START + 40 * 60, preview=True)
    reasons = {pick["location"]: pick["reason"] for pick in plan["locations"]}
    assert (plan["phase"], reasons.pop("new")) == ("informed", "warm-up")
    assert "warm-up" not in reasons.values()


def test_a_week_offline_ends_in_a_sweep_and_distorts_nothing(api):
    api.put(NAMES)
    api.poll(80, k=3)
    before = api.locations()
    sweep = api.poll(4, first=80 + 7 * 1440, k=3)
    assert sorted(name for names in sweep for name in names) == NAMES
    for name, row in api.locations().items():
        assert row["gain_rate"] == pytest.approx(before[name]["gain_rate"], rel=0.5)


@pytest.mark.parametrize("answer", [..., None])
@pytest.mark.parametrize("policy", ["evar-raptor", "sequential"])
def test_an_outage_in_which_the_gateway_kept_asking_ends_in_a_sweep(api, answer, policy):
    api.configure(policy=policy, k=3)
    api.put(NAMES)
    api.poll(30)
    api.poll(40, lambda name, step: answer, first=30)
    assert sorted(name for names in api.poll(4, first=70) for name in names) == NAMES


def test_history_warms_the_beliefs_and_the_live_pace_is_learned(api):
    api.report(rounds(NAMES, 365, first=-365, pace=86_400))
    assert api.inspect()["phase"] == "informed"
    api.poll(8, pace=10, k=3)
    unanswered = api.ask(k=3, at=START + 80)
    assert api.ask(k=3, at=START + 82) == unanswered
    assert not set(api.ask(k=3, at=START + 90)) & set(unanswered)


def test_slow_answers_are_neither_backed_off_nor_asked_twice(api):
    slow = [f"slow{number}" for number in range(24)]
    api.put([{"location": name, "gateways": ["fast"]} for name in NAMES[:4]])
    api.put([{"location": name, "gateways": ["lora"]} for name in slow])
    awaited, reasons = {}, Counter()
    for at in range(START, START + 6 * 3600, 150):
        answers = [name for name, asked in awaited.items() if at - asked >= 900]
        api.report([reading(name, near_twenty(name, at // 600), at) for name in answers])
        awaited = {name: asked for name, asked in awaited.items() if name not in answers}
        for pick in api.get("/schedule", gateway="lora", k=2, at=at)["locations"]:
            assert pick["location"] not in awaited
            awaited[pick["location"]] = at
            reasons[pick["reason"]] += 1
        api.poll(1, first=(at - START) // 10, pace=10, gateway="fast")
    assert "silent" not in {row["status"] for row in api.locations(at=at).values()}
    assert reasons["evar"] > reasons["overdue"] + reasons["retry"]


def test_estimates_cover_every_location(api):
    api.report(rounds(NAMES, 30))
    api.put(["unread"])
    estimates = api.estimates(at=START + 31 * 60)
    assert set(estimates.pop("unread").values()) == {"unread", "new", None}
    for row in estimates.values():
        assert 17 < row["low"] < row["estimate"] < row["high"] < 23
        assert row["age_seconds"] == 120
