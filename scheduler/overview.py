"""Every location's settings, beliefs and health, as an operator sees them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from scheduler.beliefs import Beliefs
from scheduler.columns import NEVER, Mask, Rows
from scheduler.tuning import STUCK_AFTER

if TYPE_CHECKING:
    from scheduler.network import Network

STATUSES = ("disabled", "silent", "new", "suspect", "stuck", "ok")
"""In order of precedence."""

LONG_STILL = 48
STILLER = 16
"""After LONG_STILL repeats, a location this many times stiller than the median is stuck."""


def statuses(network: Network, at: float) -> Rows:
    """Each location's status, as an index into `STATUSES`."""
    beliefs = network.beliefs
    holds = [
        network.roster.enabled == 0,
        network.hand_outs.silent(at, network.settings),
        network.ledger.readings == 0,
        ~np.isnan(beliefs.doubt),
        _stuck(beliefs),
    ]
    return np.select(holds, range(len(holds)), len(holds))


def _stuck(beliefs: Beliefs) -> Mask:
    stuck = beliefs.stillness >= STUCK_AFTER
    if (long_still := (beliefs.repeats >= LONG_STILL) & (beliefs.mean != 0)).any():
        # Coarse sensors repeat on most readings even while they move, but never for so long.
        usual = np.median(beliefs.repeats[~np.isnan(beliefs.mean)])
        stuck |= long_still & (beliefs.repeats >= STILLER * (usual + 1))
    if np.count_nonzero(dry := beliefs.mean == 0) > 1:
        stuck &= ~dry  # it need not rain everywhere
    return stuck


def overview(network: Network, at: float) -> dict[str, NDArray[Any]]:
    """A table with a row for each location. The columns are copies; NaN means unknown or unset."""
    roster, ledger, beliefs = network.roster, network.ledger, network.beliefs
    read = ledger.readings > 0
    gateways = np.empty(roster.size, object)
    gateways.fill(())
    for name, reach in roster.gateways.items():
        gateways[roster.rows[name]] = reach
    rate = beliefs.rates() / beliefs.unit**2 if beliefs.usual_swing else 0.0
    return {
        "location": np.array(roster.names, object),
        "status": np.array(STATUSES, object)[statuses(network, at)],
        "value": ledger.value.copy(),
        "time": np.where(ledger.time > NEVER, ledger.time, np.nan),
        "readings": ledger.readings.astype(np.int64),
        "late_time": ledger.late_time.copy(),
        "hand_outs": network.hand_outs.hand_outs.astype(np.int64),
        "mean": beliefs.mean.copy(),
        "sd": np.where(read, beliefs.spread, np.nan),
        "gain_rate": np.where(read, rate, np.nan),
        "lat": roster.lat.copy(),
        "lon": roster.lon.copy(),
        "gateways": gateways,
        "enabled": roster.enabled > 0,
        "weight": roster.weight.copy(),
        "min_interval_seconds": roster.min_interval_seconds.copy(),
        "max_age_seconds": roster.max_age_seconds.copy(),
    }
