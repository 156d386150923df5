"""Kept readings that `missing_values` or `valid_range` come to rule out."""

import numpy as np
import pytest

from tests.scheduler.rig import Rig, restored
from tests.scheduler.test_history import kept, row_of

settings = pytest.mark.parametrize(
    "setting", [{"missing_values": [-999]}, {"valid_range": [-40, 60]}], ids=str
)


def failing(before=40, after=0):
    rig = Rig(n=6, below=0).load(before)
    rig.faults["s000"] = lambda _: -999.0
    rig.load(2).faults.clear()
    return rig.load(after)


@settings
@pytest.mark.parametrize("after", [0, 1, 30])
def test_they_stop_counting_as_if_the_setting_had_always_been_there(setting, after):
    rig, always = failing(after=after), Rig(n=6, below=0, **setting).load(40)
    always.faults["s000"] = lambda _: -999.0
    always.load(2).faults.clear()
    always.load(after)
    rig.network.estimates(rig.at)
    rig.network.configure(**setting)
    assert row_of(rig, "s000") == row_of(always, "s000")
    for at in rig.at + 30, rig.at - 60 * after:
        found, expected = restored(rig.network).estimates(at), always.network.estimates(at)
        assert found.estimate == pytest.approx(expected.estimate, abs=0.2)
        assert found.sd == pytest.approx(expected.sd, rel=0.5)
        np.testing.assert_equal(found.age_seconds, expected.age_seconds)
        assert found.chance_below[0] < 0.01
    doubted = [value for value, believed in kept(rig.network).values() if not believed]
    assert doubted == [-999, -999]


@settings
def test_they_count_again_when_the_setting_is_taken_back(setting):
    rig = failing()
    before = row_of(rig, "s000"), kept(rig.network), rig.network.estimates(rig.at + 30).estimate
    rig.network.configure(**setting)
    assert row_of(rig, "s000")["status"] == "silent"
    rig.network.configure(**dict.fromkeys(setting))
    after = row_of(rig, "s000"), kept(rig.network), rig.network.estimates(rig.at + 30).estimate
    np.testing.assert_equal(after, before)


@pytest.mark.parametrize("policy", ["evar-raptor", "evar-field"])
def test_with_every_reading_ruled_out_nothing_is_estimated(policy):
    rig = Rig(n=4, policy=policy).load(30)
    rig.network.configure(valid_range=[100, 200])
    assert np.isnan(rig.network.estimates(rig.at).estimate).all()
    assert set(rig.column("status").values()) == {"silent"}
    assert len(rig.network.schedule(rig.at).picks) == 2


def test_a_value_for_the_time_of_one_that_is_ruled_out_is_kept():
    rig = failing()
    rig.network.configure(missing_values=[-999])
    assert rig.network.observe("s000", 20.25, rig.at) == "accepted"
    assert kept(rig.network)["s000", rig.at] == (20.25, True)
