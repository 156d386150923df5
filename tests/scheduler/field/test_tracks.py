"""Readings grouped by location."""

import numpy as np
import pytest

from scheduler.readings import Readings
from scheduler.screening.tracks import Tracks


@pytest.mark.parametrize("locations", [255, 256, 2**16 - 1, 2**16, 100_000])
def test_tracks_are_sorted_by_location_and_then_time_in_a_network_of_any_size(locations):
    ids = np.random.default_rng(0).integers(locations, size=3 * locations)
    times = np.arange(len(ids))
    tracks = Tracks.of(Readings.of(ids, times, -times), np.arange(locations, dtype=np.uint32))
    order = np.lexsort((times, ids))
    np.testing.assert_equal(
        [tracks.row, tracks.rank, tracks.time, tracks.value], [ids[order], order, order, -order]
    )
