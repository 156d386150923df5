"""Saved networks: every release's opens, and the stored names cover the code's."""

import json
import pickle

import numpy as np
import pytest

from scheduler import Columns, Network
from scheduler.saving import stored
from tests.scheduler.released.record import AT, FOLDER, shown, shown_of_watcher
from tests.scheduler.rig import Rig, saved


@pytest.mark.parametrize("file", sorted(FOLDER.glob("*.json")), ids=lambda file: file.stem)
def test_what_a_release_saved_opens_whole(file):
    for recorded in json.loads(file.read_text()):
        network = Network.from_state(recorded["state"])
        assert shown(network) == recorded["shown"]
        if "watcher" in recorded:
            assert shown_of_watcher(network) == recorded["watcher"]
        settings = network.settings
        assert (settings.k, settings.risk, settings.valid_range) == (2, 0.5, (-50, None))
        assert network.estimates(AT, ["dock", "roof"]).estimate == pytest.approx([20, 20], abs=1.5)
        assert network.observe("dock", 20.0, AT) == "accepted"


def test_a_later_format_is_refused():
    with pytest.raises(ValueError, match="release that saved it"):
        Network.from_state(Network().state() | {"format": stored.FORMAT + 1})


def test_every_column_and_figure_has_a_stored_name():
    state = Rig().warmed().network._state
    quantity = state.quantities.first
    for table, names in (
        (state.locations, stored.LOCATIONS),
        (state.hand_outs, stored.HAND_OUTS),
        (state.hand_outs.gateways, stored.GATEWAYS),
        (quantity.latest, stored.LATEST),
        (quantity.beliefs, stored.BELIEFS),
        (quantity.overrides, stored.OVERRIDES),
        (quantity.bands, stored.BANDS),
    ):
        assert isinstance(table, Columns)
        figures = {name for name, it in vars(table).items() if isinstance(it, int | float)}
        assert {*table.column_names, *figures} - {"size"} == set(names.values())
    assert set(vars(state.hand_outs.budget)) == set(stored.BUDGET.values())


def test_a_state_saved_before_a_column_existed_opens_with_its_default():
    state = Rig().warmed().network.state()
    del state["locations"]["weight"], state["quantities"][0]["beliefs"]["outage_jump"]
    assert set(Network.from_state(state).overview(0)["weight"]) == {1.0}


def test_the_state_holds_the_history_and_so_gives_the_same_estimates():
    rig = Rig(policy="evar-field").warmed()
    for twin in Network.from_state(rig.network.state()), pickle.loads(pickle.dumps(rig.network)):
        assert saved(twin) == saved(rig.network)
        np.testing.assert_equal(twin.estimates(rig.at).sd, rig.network.estimates(rig.at).sd)
