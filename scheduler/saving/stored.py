"""Turns a network into plain data, and back.

The tables below map each stored name to its attribute, so the code can rename an attribute without
changing what is stored. To store something new, add its name. That needs no migration: an older
state opens with the default that the code declares.
"""

import math
from itertools import islice
from typing import Any

import numpy as np

from scheduler.columns import Columns
from scheduler.polling.gateways import Round
from scheduler.polling.schedule import Pick, Request, Schedule
from scheduler.quantity.bands import SentLog
from scheduler.quantity.history import History
from scheduler.quantity.quantity import Quantity
from scheduler.readings import Readings
from scheduler.record import Record
from scheduler.settings import OF_FIRST_QUANTITY, QuantitySettings, Settings
from scheduler.silence import SentBands
from scheduler.state import State

FORMAT = 2


def _names(alike: str, **others: str) -> dict[str, str]:
    """Maps stored names to attribute names.

    `alike` lists, with spaces between them, the names that are the same in both.
    """
    return {name: name for name in alike.split()} | others


NETWORK = _names("history_limit untrimmed")
LOCATIONS = _names(
    "id lat lon enabled weight min_interval_seconds max_age_seconds watches serviced_at next_id"
)
HAND_OUTS = _names(
    "handed_at asked_at asked_by waiting unanswered latency seen_at first_time late_time "
    "wake_at slept_at woke_at slept_unheard total overdue_streak live latest "
    "wake_ups watching_until",
    doubted_stamp="bad_stamp",
    hand_outs="count",
    turn="last_list",
    heard_turn="heard_list",
    turns="lists",
    voided_turn="voided_list",
)
GATEWAYS = _names("step latency round_seconds poll_seconds", ended_turn="ended_list")
BUDGET = _names("settled_at allowed balance log_width pressure")
ROUND = _names("started polls reach gaps seconds_per_poll", turn="number")
REQUEST = _names("at k gateway among live")
PICK = _names("location score evar reason age_seconds")
QUANTITIES = _names("named declared")
LATEST = _names("value time arrived_at longest_gap readings no_answer_time missed unusable_value")
OVERRIDES = _names("above below deadband heartbeat_seconds")
BANDS = _names("low high followed value move missed usual_change changes_noted products squares")
BELIEFS = _names(
    "mean mean_time alpha beta rate gap anomaly follow revert prior_rate drift_weight rate_cap "
    "unsettled young_readings warm swing swing_ceiling doubt odd_gap repeats "
    "shift centre spread usual_rate usual_gap usual_swing leeway outage_jump "
    "read_count warm_count informed unpooled pool_after "
    "burst_seconds shifted",
    evidence="pooled",
    patience="due_cycles",
)


def save(state: State, memory: Columns | None) -> dict[str, Any]:
    """A copy of everything but the history. `memory` is the policy's own table."""
    locations, gateways = state.locations, state.hand_outs.gateways
    return _get(state, NETWORK) | {
        "format": FORMAT,
        "settings": state.settings.model_dump(exclude={"quantities", *OF_FIRST_QUANTITY}),
        "dropped_until": state.dropped_until if math.isfinite(state.dropped_until) else None,
        "locations": _get(locations, LOCATIONS)
        | {"names": locations.names.copy(), "gateways": locations.gateways.copy()},
        "hand_outs": _get(state.hand_outs, HAND_OUTS),
        "budget": _get(state.hand_outs.budget, BUDGET),
        "gateways": _get(gateways, GATEWAYS)
        | {"rounds": [_save_round(each) for each in gateways.rounds]},
        "policy": _get(memory, _own_names(memory)),
        "naming": _get(state.quantities, QUANTITIES),
        "quantities": [
            {
                "name": name,
                "settings": quantity.settings.model_dump(),
                "latest": _get(quantity.latest, LATEST),
                "beliefs": _get(quantity.beliefs, BELIEFS),
                "thresholds": _get(quantity.overrides, OVERRIDES),
                "bands": _get(quantity.bands, BANDS),
                "superseded": save_record(quantity.history.superseded),
            }
            for name, quantity in state.quantities.by_name.items()
        ],
    }


def load(saved: dict[str, Any], records: list[Record]) -> State:
    """The inverse of `save`, even after a trip through JSON.

    `records` are those of `State.histories`. The bands' may be left out.
    """
    state, size = State(), len(saved["locations"]["names"])
    _set(state, NETWORK, saved)
    state.settings = Settings(**saved["settings"])
    if saved["dropped_until"] is not None:
        state.dropped_until = saved["dropped_until"]

    locations = state.locations
    _set(locations, LOCATIONS, saved["locations"], size)
    locations.names = list(saved["locations"]["names"])
    locations.rows = {name: row for row, name in enumerate(locations.names)}
    locations.gateways = {name: tuple(it) for name, it in saved["locations"]["gateways"].items()}
    if len(locations.rows) != size or not all(type(name) is str for name in locations.names):
        raise ValueError("the saved locations must have distinct names, all text")

    _set(state.hand_outs, HAND_OUTS, saved["hand_outs"], size)
    _set(state.hand_outs.budget, BUDGET, saved.get("budget", {}))
    gateways = state.hand_outs.gateways
    gateways.rounds = [_load_round(each) for each in saved["gateways"]["rounds"]]
    gateways.rows = {it.schedule.request.gateway: row for row, it in enumerate(gateways.rounds)}
    _set(gateways, GATEWAYS, saved["gateways"], len(gateways.rounds))

    by_name, count = {}, len(saved["quantities"])
    of_bands = iter(records[count:])
    for part, record in zip(saved["quantities"], records[:count], strict=True):
        quantity = by_name[part["name"]] = Quantity(QuantitySettings(**part["settings"]))
        _set(quantity.latest, LATEST, part["latest"], size)
        _set(quantity.beliefs, BELIEFS, part["beliefs"], size)
        _set(quantity.overrides, OVERRIDES, part["thresholds"], size)
        quantity.bands = SentLog([*islice(of_bands, len(SentBands._fields))])
        _set(quantity.bands, BANDS, part.get("bands", {}), size)
        superseded = load_record(part["superseded"]) if "superseded" in part else None
        quantity.history = History(record, superseded)
    _set(state.quantities, QUANTITIES, saved["naming"])
    state.quantities.adopt(by_name)
    return state


def load_memory(memory: Columns, saved: dict[str, Any]) -> None:
    """Fills a policy's own table, `memory`, from the saved network."""
    _set(memory, _own_names(memory), saved["policy"], len(saved["locations"]["names"]))


def add_histories(saved: dict[str, Any], state: State) -> None:
    """Adds each quantity's readings and bands to the result of `save`."""
    for part, quantity in zip(saved["quantities"], state.quantities.by_name.values(), strict=True):
        part["history"] = save_record(quantity.history.record())
        part["sent_bands"] = [save_record(each) for each in quantity.bands.kept()]


def histories_of(saved: dict[str, Any]) -> list[Record]:
    """The records that `add_histories` added, in the order that `load` takes."""
    parts = saved["quantities"]
    bands = [each for part in parts for each in part.get("sent_bands", ())]
    return [load_record(each) for each in [*(part["history"] for part in parts), *bands]]


def save_record(record: Record) -> dict[str, Any]:
    """A history as columns."""
    readings = record[:]
    columns = readings.id, readings.time, readings.value, readings.standing
    saved = dict(
        zip(("id", "time", "value", "verdict"), [each.copy() for each in columns], strict=True)
    )
    return saved | {"dropped": record.dropped}


def load_record(saved: dict[str, Any]) -> Record:
    """The inverse of `save_record`."""
    columns = (np.array(saved[name]) for name in ("id", "time", "value", "verdict"))
    return Record(dropped=saved["dropped"]).merged(Readings.of(*columns))


def _save_round(current: Round) -> dict[str, Any]:
    given = current.schedule
    schedule = {
        "ask": _get(given.request, REQUEST),
        "policy": given.policy,
        "phase": given.phase,
        "picks": [_get(pick, PICK) for pick in given.picks],
    }
    return _get(current, ROUND) | {"schedule": schedule}


def _load_round(saved: dict[str, Any]) -> Round:
    given = saved["schedule"]
    request = Request(**_arguments(REQUEST, given["ask"]))
    request.among = None if request.among is None else tuple(request.among)
    picks = [Pick(**_arguments(PICK, pick)) for pick in given["picks"]]
    schedule = Schedule(request, given["policy"], given["phase"], picks)
    return Round(schedule, **_arguments(ROUND, saved))


def _own_names(memory: Columns | None) -> dict[str, str]:
    return {} if memory is None else _names(" ".join(memory.column_names))


def _get(owner: object, names: dict[str, str]) -> dict[str, Any]:
    return {name: _copy(getattr(owner, attribute)) for name, attribute in names.items()}


def _arguments(names: dict[str, str], saved: dict[str, Any]) -> dict[str, Any]:
    return {attribute: _copy(saved[name]) for name, attribute in names.items() if name in saved}


def _set(owner: object, names: dict[str, str], saved: dict[str, Any], size: int = 0) -> None:
    values = {attribute: saved[name] for name, attribute in names.items() if name in saved}
    if isinstance(owner, Columns):
        owner.fill(size, {name: values.pop(name) for name in owner.column_names if name in values})
    for attribute, value in values.items():
        setattr(owner, attribute, value)


def _copy(value: Any) -> Any:
    return value.copy() if isinstance(value, list | np.ndarray) else value
