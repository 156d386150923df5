"""The package as a notebook user meets it."""

import math
from types import ModuleType

import numpy as np
import pytest

import scheduler
from scheduler import LimitError, Network, Policy
from scheduler.settings import MAX_GATEWAYS, MAX_LOCATIONS
from tests.scheduler.rig import START, Rig, polls, saved


def test_the_export_list_has_every_public_name():
    public = {name for name, it in vars(scheduler).items() if not isinstance(it, ModuleType)}
    assert {name for name in public if name[0] != "_"} == set(scheduler.__all__)


def test_a_network_shows_only_what_a_notebook_needs():
    shown = """settings policy history_limit configure put_locations remove_location remove_quantity
        observe observe_many correct correct_many remove_readings schedule plan wake estimates
        bands map shifts series overview kind clock_faults unmet_max_age state from_state"""
    assert {name for name in dir(Network()) if name[0] != "_"} == set(shown.split())


def test_the_built_in_policies():
    assert list(scheduler.POLICIES) == [
        "evar-raptor",
        "evar-field",
        "paper-raptor",
        "paper-pig",
        "sequential",
        "random",
    ]


def put(**settings):
    return lambda network: network.put_locations(["new", {"location": "s000", **settings}])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda network: network.configure(k=3, kappa=6), "unknown settings.*kappa.*risk"),
        (lambda network: network.configure(policy="best"), "unknown policy.*evar-raptor"),
        (lambda network: network.configure(k=1.5), "k: .*integer"),
        (lambda network: network.configure(risk=math.nan), "risk: .*finite"),
        (lambda network: network.configure(step_seconds=math.inf), "step_seconds: .*finite"),
        (lambda network: network.configure(valid_range=[5, 1]), "in that order"),
        (lambda network: network.configure(valid_range=[0, math.inf]), "valid_range: .*finite"),
        (lambda network: network.configure(missing_values=[math.nan]), "finite"),
        (put(colour="red"), "unknown settings.*colour.*weight"),
        (put(weight=-1), "weight: .*equal to 0"),
        (put(min_interval_seconds=math.inf), "min_interval_seconds: .*finite"),
        (put(max_age_seconds=-1), "max_age_seconds: .*equal to 0"),
        (put(gateways="north"), "gateways: "),
        (lambda network: network.put_locations(["new", 7]), "must be text"),
        (lambda network: network.remove_location("nowhere"), "no location 'nowhere'"),
        (lambda network: network.observe_many(["new"], [1, 2], [0]), "equally long"),
        (lambda network: network.observe_many(["new"] * 3, [1] * 3, [0, math.nan, 1]), "time"),
        (lambda network: network.observe("new", 1, 1.767e18), "seconds"),
        (lambda network: network.observe_many(["new", "b"], [1, "warm"], [0, 1]), "warm"),
        (lambda network: network.schedule(START, k=0), "k must"),
        (lambda network: network.schedule(math.nan), "at must"),
        (lambda network: network.schedule(START, among="s000"), "list of names"),
        (lambda network: network.put_locations(map(str, range(MAX_LOCATIONS))), "at most"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(call, message):
    network = Rig().warmed(1).network
    before = saved(network)
    with pytest.raises(ValueError, match=message):
        call(network)
    assert saved(network) == before


def test_numpy_scalars_are_taken_and_saved_as_plain_numbers():
    def state(number, whole):
        network = Network(np.array(["a", "b"]), k=whole(1), risk=number(0.5), seed=whole(3))
        network.observe_many(np.array(["a", "b"]), [number(1.5), whole(2)], np.arange(2))
        network.schedule(whole(60), k=whole(2))
        return saved(network)

    assert state(np.float32, np.int64) == state(float, int)


def test_gateways_past_the_limit_are_refused_until_one_has_long_gone():
    network = Network(list("ab"))
    for gateway in range(MAX_GATEWAYS):
        network.schedule(START, gateway=str(gateway))
    before = saved(network)
    with pytest.raises(LimitError, match="name that stays the same"):
        network.schedule(START, gateway="one more")
    assert saved(network) == before
    assert network.schedule(START + 8 * 86_400, gateway="one more").picks


def test_an_empty_network_gives_an_empty_list():
    for policy in scheduler.POLICIES:
        assert Network(policy=policy).schedule(START).picks == []


def test_a_removed_location_is_forgotten_and_the_rest_keep_their_beliefs():
    rig = Rig().warmed()
    means = rig.column("mean")
    rig.network.remove_location("s003")
    del means["s003"]
    assert rig.column("mean") == means
    rig.network.put_locations(["s003"])
    assert (rig.column("status")["s003"], rig.column("hand_outs")["s003"]) == ("new", 0)
    assert np.isnan(rig.network.estimates(rig.at).age_seconds[-1])


def test_a_change_of_policy_loses_no_belief():
    rig = Rig(policy="sequential").warmed()
    rig.network.configure(policy="evar-raptor")
    schedule = rig.round()
    assert (schedule.policy, schedule.phase) == ("evar-raptor", "informed")


def test_sequential_goes_round_in_order_of_registration():
    rig = Rig(n=6, policy="sequential")
    assert [name for each in rig.run(3) for name in each.locations] == rig.names * 3


def test_random_is_uniform_and_fixed_by_its_seed():
    first, again, other = (Rig(policy="random", seed=seed).run(100) for seed in (1, 1, 2))
    assert first == again != other
    assert 70 < min(polls(first).values()) <= max(polls(first).values()) < 130


class Highest(Policy):
    def __init__(self):
        self.seen = {}

    def learn(self, row, value, time):
        self.seen[row] = value

    def scores(self, context):
        return np.array([self.seen.get(row, np.inf) for row in range(len(context.idle))])


def test_a_policy_of_ones_own_gets_the_readings_and_the_hand_out_rules():
    network = Network(list("abc"), policy=Highest())
    network.observe_many(list("abc"), [1, 3, 2], [START] * 3)
    assert network.schedule(START).locations == ["b"]
    twin = Network.from_state(network.state(), policy=network.policy)
    assert twin.schedule(START, gateway="other").locations == ["c"]
