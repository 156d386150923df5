"""Where evar-raptor polls once a threshold is set."""

import numpy as np
import pytest

from scheduler import Network
from tests.scheduler.rig import Rig, longest_wait, restored, share


def orchard(**settings):
    """Three locations hover about 20, three lie far below it, and the rest far above."""
    rig = Rig(n=18, **settings)
    rig.levels = np.repeat([20.0, 10.0, 30.0], [3, 3, 12])
    return rig.warmed()


@pytest.mark.parametrize("side", ["above", "below"])
def test_polls_go_where_a_crossing_is_in_doubt_and_not_where_it_is_sure(side):
    rig = orchard(**{side: 20})
    lists = rig.run(30)
    assert share(lists, *rig.names[:3]) > 2 * share(lists, *rig.names[3:6])
    assert longest_wait(lists, rig.names) <= 5 * rig.cycle


def test_a_threshold_that_nothing_comes_near_changes_no_list():
    plain, watching = orchard().run(5), orchard(above=1e300, below=-1e300).run(5)
    assert [each.locations for each in watching] == [each.locations for each in plain]


def test_a_locations_own_threshold_counts_from_when_it_is_set_until_it_is_removed():
    rig = orchard()
    rig.network.put_locations([{"location": "s017", "above": 30}])
    assert share(rig.run(10), "s017") > 2 / 18
    rig.network = restored(rig.network)
    assert share(rig.run(10), "s017") > 2 / 18
    rig.network.put_locations([{"location": "s017", "above": None}])
    assert share(rig.run(10), "s017") < 1.5 / 18


@pytest.mark.parametrize("weight", [0, 1])
def test_a_second_quantitys_threshold_draws_polls_unless_its_weight_is_zero(weight):
    quantities = {"temp": {}, "level": {"above": 0, "weight": weight}}
    network = Network(list("abcdef"), step_seconds=60, quantities=quantities)
    random, polled = np.random.default_rng(0), []
    for at in range(0, 18_000, 60):
        polled += network.schedule(at).locations
        temp, level = random.normal(size=2)
        network.observe(polled[-1], {"temp": temp, "level": level - 50 * (polled[-1] != "a")}, at)
    assert (polled.count("a") > 75) == bool(weight)


def test_more_frosts_are_known_than_under_round_robin_or_risk():
    def known(**settings):
        rig = orchard(**settings)
        frosts = []
        for _ in range(400):
            rig.round()
            last = rig.column("value")
            frosts += [last[name] < 20 for name in rig.names[:3] if rig.truth(name) < 20]
        return np.mean(frosts)

    assert known(below=20) > max(known(policy="sequential"), known(risk=-1)) + 0.05
