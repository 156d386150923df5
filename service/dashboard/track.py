"""One location's readings, and the band in which the scheduler expects it between them."""

import math
from statistics import NormalDist

from scheduler.evar import entropic_value_at_risk
from scheduler.ledger import Kind
from service.dashboard.recent import thin
from service.dashboard.schemas import Track, TrackQuery
from service.dashboard.standing import UNKNOWN_CYCLE_SECONDS, Standing
from service.errors import no_such_location
from service.store import Store

STRETCHES = 300
BAND_SDS = NormalDist().inv_cdf(0.95)


async def track(store: Store, query: TrackQuery) -> Track:
    """The readings end at the location's newest, however long ago that was."""
    standing = await store.look(
        query.network, lambda mirror: Standing(mirror, store.now(), query.rewind)
    )
    if query.location not in standing.subjects.names:
        raise no_such_location(query.location)
    row = standing.subjects.names.index(query.location)
    own = {name: column.item(row) for name, column in standing.table.items()}
    until = standing.at if math.isnan(own["time"]) else own["time"]
    since = until - query.cycles * (standing.cycle or UNKNOWN_CYCLE_SECONDS)
    rows, _ = await standing.recent.rows(standing.subjects.ids[row : row + 1], since, until)
    shown = thin(rows, STRETCHES)
    estimates, _ = await standing.estimates()
    return Track(
        at=standing.at,
        line=standing.line(estimates, row, shown),
        suspect_times=shown[shown[:, 3] == Kind.SUSPECT, 1].tolist(),
        thinned=len(shown) < len(rows),
        drift=BAND_SDS * float(entropic_value_at_risk(0.0, own["sd"], own["gain_rate"])),
        readings=own["readings"],
        hand_outs=own["hand_outs"],
    )
