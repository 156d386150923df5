"""Changes settings and locations. A change either applies in full, or raises and has no effect."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from scheduler.arguments import as_list, as_names
from scheduler.columns import NEVER
from scheduler.policies import POLICIES
from scheduler.policies.base import Policy
from scheduler.polling import lists
from scheduler.polling.locations import DEFAULTS
from scheduler.quantity.latest import Overrides
from scheduler.quantity.quantity import Quantity
from scheduler.settings import OF_FIRST_QUANTITY, Settings, changed
from scheduler.state import State

GivenLocations = Iterable[str | Mapping[str, Any]] | Mapping[str, Mapping[str, Any] | None]
"""Names, or mappings with `location` and its settings, or a mapping from names to settings."""


def settings_of(state: State) -> Settings:
    """Gathers the network's own settings and those of its quantities."""
    first = state.quantities.first.settings
    of_first = {name: getattr(first, own) for name, own in OF_FIRST_QUANTITY.items()}
    return state.settings.model_copy(update=of_first | {"quantities": state.quantities.settings()})


def configure(state: State, policy: Policy, changes: dict[str, Any]) -> Policy:
    """Applies the changes, and returns the policy to use from now on."""
    before = settings_of(state)
    chosen = changes.get("policy")
    if isinstance(chosen, Policy):
        changes["policy"] = chosen.name
    elif chosen is not None and chosen not in POLICIES:
        raise ValueError(f"unknown policy {chosen!r}; choose from {list(POLICIES)}")
    quantities = changes.pop("quantities", {})
    if quantities is not None and not isinstance(quantities, Mapping):
        raise ValueError("quantities must map names to settings, such as {'temp': {'unit': 'K'}}")
    of_first = {
        own: changes.pop(name) for name, own in OF_FIRST_QUANTITY.items() if name in changes
    }
    settings = changed(state.settings, changes)
    earlier = {each: each.settings for each in state.quantities.by_name.values()}
    state.quantities.configure(quantities, of_first)
    state.settings = settings
    for quantity, its_settings in earlier.items():
        quantity.follow_settings(its_settings, state.locations.id, settings.accuracy)

    if settings_of(state) != before:
        state.hand_outs.voided_list = state.hand_outs.lists
    if isinstance(chosen, Policy):
        return chosen
    if "policy" in changes and type(policy) is not POLICIES[settings.policy]:
        return POLICIES[settings.policy]()
    return policy


def put_locations(state: State, locations: GivenLocations) -> None:
    """Adds or updates locations."""
    names: list[Any] = []
    updates: list[tuple[Any, str, Any]] = []
    for given in _each_location(locations):
        names.append(name := given.pop("location", None))
        checked = changed(DEFAULTS, given) if given else DEFAULTS
        for setting in given:
            value = getattr(checked, setting)
            if setting in Overrides.column_names:
                value = _by_quantity(state, setting, value)
            updates.append((name, setting, value))
    state.register(as_names(names, "locations"))
    for name, setting, value in updates:
        if setting not in Overrides.column_names:
            state.locations.update(name, setting, value)
            if setting == "enabled" and not value:
                state.hand_outs.cells.wake_at[state.locations.rows[name]] = NEVER
            continue
        for quantity, own in value.items():
            getattr(quantity.overrides.cells, setting)[state.locations.rows[name]] = own
    state.invalidate_models()


def remove_location(state: State, name: str) -> int:
    """Removes a location from every table and history. Returns the row that it had."""
    row = state.locations.row_of(name)
    for quantity in state.quantities.by_name.values():
        for history in quantity.histories:
            history.remove(int(state.locations.cells.id[row]))
    for table in state.tables():
        table.remove(row)
    lists.forget(state.hand_outs, name)
    state.invalidate_models()
    return row


def _each_location(locations: GivenLocations) -> list[dict[str, Any]]:
    """A new dict for each location, with `location` and the settings that were given."""
    if not isinstance(locations, Mapping):
        listed = as_list(locations, "locations")
        return [dict(it) if isinstance(it, Mapping) else {"location": it} for it in listed]
    if not all(isinstance(it, Mapping | None) for it in locations.values()):
        raise ValueError(
            "locations must be a list, or map names to settings, such as {'dock': {'weight': 2}}"
        )
    return [{**(settings or {}), "location": name} for name, settings in locations.items()]


def _by_quantity(
    state: State, setting: str, given: float | Mapping[str, float | None] | None
) -> dict[Quantity, float]:
    """Converts a location's setting, such as `above`, to a number for each quantity.

    A plain number is for the first quantity. None becomes NaN, which clears the setting.
    """
    if given is None:
        return dict.fromkeys(state.quantities.by_name.values(), math.nan)
    if not isinstance(given, Mapping):
        return {state.quantities.first: given}
    if unknown := given.keys() - state.quantities.by_name.keys():
        raise ValueError(f"add {sorted(unknown)} to the quantities before setting {setting}")
    return {state.quantities[name]: math.nan if it is None else it for name, it in given.items()}
