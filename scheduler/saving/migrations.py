"""Brings what an earlier release saved up to today's format."""

from typing import Any

import numpy as np

from scheduler.columns import NEVER
from scheduler.quantity.quantities import PLAIN_NAME
from scheduler.record import Record
from scheduler.saving.stored import FORMAT, save_record
from scheduler.settings import MAX_LOCATIONS


def upgraded(saved: dict[str, Any]) -> dict[str, Any]:
    """A saved network in today's format. The argument is left unchanged."""
    if "format" not in saved:
        saved = _from_format_1(saved)
    if saved["format"] != FORMAT:
        raise ValueError(
            f"this state has format {saved['format']}, and this release reads up to {FORMAT}; "
            "open it with the release that saved it, or a later one"
        )
    return saved


def _from_format_1(old: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had a single quantity, whose settings were the network's own, and no history."""
    settings, ledger, beliefs = dict(old["settings"]), old["ledger"], old["beliefs"]
    settings["k"] = min(settings["k"], MAX_LOCATIONS)
    own = {name: settings.pop(name) for name in ("risk", "valid_range", "missing_values")}
    own["field"] = settings.pop("value_field", None)
    time = np.array(ledger["time"], np.float64)
    read, doubted = time > NEVER, ~np.isnan(np.array(beliefs["doubt"], np.float64))
    return {
        "format": 2,
        "settings": settings,
        "dropped_until": None,
        "locations": old["roster"],
        "hand_outs": old["hand_outs"]
        | {name: ledger[name] for name in ("first_time", "late_time")},
        "gateways": old["hand_outs"]["gateways"],
        "policy": old.get("policy", {}),
        "naming": {"named": bool(read.any())},
        "quantities": [
            {
                "name": PLAIN_NAME,
                "settings": own,
                "latest": ledger,
                "beliefs": beliefs
                | {
                    "mean_time": np.where(read, time - doubted * np.array(beliefs["gap"]), np.nan),
                },
                "thresholds": {},
                "history": save_record(Record()),
            }
        ],
    }
