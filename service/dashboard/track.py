"""One location's readings, and the band in which the scheduler expects it between them."""

import math
from statistics import NormalDist

from service.dashboard.recent import recent, thin
from service.dashboard.schemas import Track, TrackQuery
from service.dashboard.standing import UNKNOWN_CYCLE_SECONDS, Standing
from service.errors import NotFound
from service.store import Store

STRETCHES = 300
BAND_SDS = NormalDist().inv_cdf(0.95)


async def track(store: Store, query: TrackQuery) -> Track:
    """The readings end at the location's newest, however long ago that was."""
    standing = await store.look(
        query.network, lambda fold: Standing(query.network, fold, store.now(), query.rewind)
    )
    if query.location not in standing.snapshot.locations:
        raise NotFound(f"this network has no location {query.location!r}")
    row = standing.snapshot.locations.index(query.location)
    own = {name: column.item(row) for name, column in standing.table.items()}
    until = standing.at if math.isnan(own["time"]) else own["time"]
    since = until - query.cycles * (standing.cycle or UNKNOWN_CYCLE_SECONDS)
    (rows,), _ = recent(standing.snapshot, [row], since, until)
    shown = thin(rows, STRETCHES)
    estimates, _ = await standing.estimates(store)
    return Track(
        at=standing.at,
        line=standing.line(estimates, row, shown),
        suspect_times=shown.time[shown.verdict > 0].tolist(),
        thinned=len(shown) < len(rows),
        drift=BAND_SDS * own["sd"] * math.sqrt(2 * own["gain_rate"]),
        readings=own["readings"],
        hand_outs=own["hand_outs"],
    )
