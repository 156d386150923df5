"""Two replicas, asked in any order, answer exactly as one bare scheduler does.

They checkpoint every few requests, and one of them forgets its mirrors many times a second.
For a longer search, set MACHINE_EXAMPLES.
"""

import math
import os
import sys
from collections import Counter
from datetime import datetime

import pytest
import redis
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from scheduler import POLICIES, Engine, Outcome
from tests.support.api import START, Api, counts, near_twenty, reading
from tests.support.service import Service

RESTLESS = """
from service import cli, limits
from service.store import store, checkpointer
checkpointer.CHECKPOINT_BYTES, checkpointer.BUSY_SECONDS, checkpointer.ERASING_SECONDS = 600, 0, 0
checkpointer.WRITTEN_PER_JOURNAL_BYTE = 1000
store._SWEEP_SECONDS, limits.IDLE_SECONDS = 0.05, {idle}
cli.main()
"""

replica = st.sampled_from([0, 1])
names = st.sampled_from(["a", "b", "c", "007", "Küche/1", "x:{y}"])
gateways = st.sampled_from(["", "north", "south"])
values = st.one_of(
    st.floats(15, 25), st.none(), st.sampled_from([0.0, -999.0, 85.0, 1e300, 1e-300, "wrong"])
)
location_settings = st.fixed_dictionaries(
    {"location": names},
    optional={
        "enabled": st.booleans(),
        "weight": st.sampled_from([0.0, 3.0, None]),
        "gateways": st.sampled_from([["north"], ["north", "south"], None]),
        "min_interval_seconds": st.sampled_from([90.0, None]),
        "max_age_seconds": st.sampled_from([200.0, None]),
    },
)
policies = st.sampled_from(list(POLICIES))
network_settings = st.fixed_dictionaries(
    {},
    optional={
        "k": st.integers(1, 4),
        "policy": policies,
        "risk": st.sampled_from([-1.0, 2.0, None]),
        "step_seconds": st.sampled_from([60.0, None]),
        "answer_within_seconds": st.sampled_from([100.0, None]),
        "valid_range": st.sampled_from([[0.0, 50.0], None]),
        "missing_values": st.sampled_from([[-999.0], None]),
        "seed": st.integers(0, 3),
    },
)
has_locations = precondition(lambda machine: machine.bare.size)


def plain(value):
    return None if isinstance(value, float) and not math.isfinite(value) else value


class Machine(RuleBasedStateMachine):
    def __init__(self, clients, server, seen):
        super().__init__()
        first = Api(clients[0])
        self.apis = first, Api(clients[1], first.name)
        self.server, self.seen = server, seen
        self.bare, self.history, self.now = Engine(), {}, START

    @initialize(policy=policies, locations=st.lists(names, min_size=2, unique=True))
    def create(self, policy, locations):
        self.configure(0, {"policy": policy, "k": 2})
        self.put_locations(1, [{"location": name} for name in locations])

    @rule(seconds=st.sampled_from([1, 30, 60, 3600, 7 * 86_400]))
    def wait(self, seconds):
        self.now += seconds

    @rule(via=replica, changes=network_settings)
    def configure(self, via, changes):
        self.apis[via].configure(**changes)
        self.bare.configure(**changes)

    @rule(via=replica, locations=st.lists(location_settings, min_size=1, max_size=3))
    def put_locations(self, via, locations):
        self.apis[via].put(locations)
        self.bare.put_locations(locations)

    @rule(via=replica, name=names)
    def remove_location(self, via, name):
        known = name in self.bare
        status = self.apis[via].request("DELETE", "/locations", location=name).status_code
        assert status == (200 if known else 404)
        if known:
            self.bare.remove_location(name)
            self.history = {key: value for key, value in self.history.items() if key[0] != name}

    @rule(
        via=replica,
        items=st.lists(st.tuples(names, values, st.sampled_from([0, 0, 60, 500])), min_size=1),
    )
    def report(self, via, items):
        items = [(name, value, self.now - ago) for name, value, ago in items]
        receipt = self.apis[via].post([reading(*item) for item in items]).json()
        usable = [item for item in items if item[1] != "wrong"]
        outcomes = self.bare.observe_many(*([item[n] for item in usable] for n in range(3)))
        self.bare.observe_unusable([name for name, value, _ in items if value == "wrong"])
        taken = [outcomes.count(each) for each in ("accepted", "duplicate", "late")]
        assert counts(receipt) == (*taken, len(items) - sum(taken))

        low, high = self.bare.settings.valid_range or (-math.inf, math.inf)
        for (name, value, time), outcome in zip(usable, outcomes, strict=True):
            answered = value not in (None, *self.bare.settings.missing_values)
            if answered and low <= value <= high and outcome is not Outcome.DUPLICATE:
                self.history.setdefault((name, time), value)

    @has_locations
    @rule(
        via=replica,
        gateway=gateways,
        k=st.none() | st.integers(1, 7),
        among=st.none() | st.lists(names, min_size=1),
        preview=st.booleans(),
    )
    def schedule(self, **request):
        self.ask(**request)

    def ask(self, via, gateway, k=None, among=None, preview=False):
        query = {"gateway": gateway, "k": k, "among": among, "preview": preview}
        given = {name: value for name, value in query.items() if value is not None}
        reply = self.apis[via].get("/schedule", at=self.now, **given)
        plan = self.bare.schedule(self.now, **query)
        assert (reply["policy"], reply["phase"]) == (plan.policy, plan.phase)
        assert reply["locations"] == [
            {field: plain(getattr(pick, field)) for field in row}
            for pick, row in zip(plan.picks, reply["locations"], strict=True)
        ]
        self.seen.update([plan.phase, *(pick.reason for pick in plan.picks)])
        return plan.locations

    @has_locations
    @rule(steps=st.integers(1, 15), gateway=gateways, dead=names)
    def poll(self, steps, gateway, dead):
        for step in range(steps):
            self.wait(60)
            asked = [name for name in self.ask(step % 2, gateway) if name != dead]
            if asked:
                self.report(step // 2 % 2, [(n, near_twenty(n, self.now // 60), 0) for n in asked])

    @rule(via=replica, name=names, value=st.floats(15, 25), ago=st.sampled_from([0, 60, 500]))
    def correct(self, via, name, value, ago):
        item = reading(name, value, self.now - ago)
        self.apis[via].request("PUT", "/observations", json=item).raise_for_status()
        self.bare.correct(name, value, self.now - ago)
        self.history[name, self.now - ago] = value

    @rule(via=replica, name=names, ago=st.sampled_from([0, 100, 10**7]))
    def remove_readings(self, via, name, ago):
        span = {"location": name, "since": self.now - ago, "until": self.now}
        reply = self.apis[via].request("DELETE", "/observations", **span)
        assert reply.status_code == (200 if name in self.bare else 404)
        if name in self.bare:
            gone = [key for key in self.history if key[0] == name and key[1] >= span["since"]]
            assert reply.json()["deleted"] == self.bare.remove_readings(**span) == len(gone)
            self.history = {key: value for key, value in self.history.items() if key not in gone}

    @rule(source=replica, into=replica)
    def back_up_and_restore(self, source, into):
        file = self.apis[source].request("GET", "/backup").raise_for_status().content
        self.apis[into].request("PUT", "/backup", content=file, replace=True).raise_for_status()

    @has_locations
    @rule(via=replica)
    def compare_everything(self, via):
        api, overview = self.apis[via], self.bare.overview(self.now)
        rows = api.get("/locations", at=self.now)["locations"]
        for name in ("location", "status", "value", "readings", "hand_outs", "mean", "sd"):
            assert [row[name] for row in rows] == list(map(plain, overview[name].tolist()))

        rows, estimates = api.estimates(at=self.now).values(), self.bare.estimates(self.now)
        for name in ("estimate", "sd", "low", "high", "age_seconds"):
            assert [row[name] for row in rows] == list(
                map(plain, getattr(estimates, name).tolist())
            )

        kept = [
            ((row["location"], datetime.fromisoformat(row["time"]).timestamp()), row["value"])
            for row in api.history()
        ]
        assert sorted(kept) == sorted(self.history.items())

    def teardown(self):
        api = self.apis[0]
        keys = self.server.keys(f"raptor:{{{api.name}}}:*")
        self.seen.update(key.rpartition(b":")[2].decode() for key in keys)
        try:
            if self.bare.size and sys.exception() is None:
                for via in (0, 1):
                    self.compare_everything(via)
        finally:
            api.client.delete(f"/networks/{api.name}")


@pytest.fixture
def clients(tmp_path, own_redis_url):
    def service(idle):
        program = [sys.executable, "-c", RESTLESS.format(idle=idle)]
        return Service(tmp_path, redis_url=own_redis_url, program=program)

    with service(300) as steady, service(0) as forgetful:
        with steady.client() as one, forgetful.client() as two:
            yield one, two
        for each in (steady, forgetful):
            assert '"level":"error"' not in each.output


@pytest.mark.slow
def test_the_service_answers_as_the_bare_scheduler_does(clients, own_redis_url):
    seen = Counter()
    search = settings(
        max_examples=int(os.environ.get("MACHINE_EXAMPLES", "12")),
        stateful_step_count=40,
        deadline=None,
        derandomize=True,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    with redis.from_url(own_redis_url) as server:
        run_state_machine_as_test(lambda: Machine(clients, server, seen), settings=search)
    print(seen)
    assert seen.keys() >= {"pieces", "models", "informed", "evar", "retry"}
