"""A network's quantities by name, and how they come to be named."""

from collections.abc import Mapping, Sequence
from typing import Any

from scheduler.errors import NeededError, UnknownNameError
from scheduler.quantity.quantity import Quantity
from scheduler.settings import NAME_CHARACTERS, QuantitySettings, changed, check_size

PLAIN_NAME = "value"
"""The first quantity's name, if its first reading came as a plain number."""


class Quantities:
    """The quantities, in order of first mention.

    Even a new network has a first quantity, so that settings such as `above` have somewhere to go.
    It is not `named` until a reading or a setting mentions a quantity, and then takes that name.
    """

    def __init__(self, size: int = 0) -> None:
        self.named = False
        self.declared = False
        """Whether the setting `quantities` was used. If so, an unlisted quantity gets weight 0."""
        self.adopt({PLAIN_NAME: _new(QuantitySettings(), size)})

    def adopt(self, by_name: dict[str, Quantity]) -> None:
        """Replaces the quantities with `by_name`, and updates the attributes derived from them."""
        self.by_name = by_name
        self.first_name, self.first = next(iter(by_name.items()))
        self.weighted = [each for each in by_name.values() if each.settings.weight]
        """The quantities whose weight is above 0. Only they affect the choice of polls."""
        self.leading = next(iter(self.weighted), self.first)

    def __getitem__(self, name: str | None) -> Quantity:
        if name is None:
            return self.first
        if name not in self.by_name:
            raise UnknownNameError(
                f"this network has no quantity {name!r}; it has {', '.join(self.by_name)}"
            )
        return self.by_name[name]

    def settings(self) -> dict[str, QuantitySettings]:
        """Each quantity's settings. It is empty until the first quantity is named."""
        return {name: each.settings for name, each in self.by_name.items() if self.named}

    def new_names(self, mentioned: list[str | None]) -> list[str]:
        """Validates and returns the new names in `mentioned`. None stands for an unnamed value."""
        if not self.named and mentioned[:1] == [None]:
            mentioned = [PLAIN_NAME, *mentioned]
        known = self.by_name if self.named else {}
        new = [name for name in dict.fromkeys(mentioned) if name is not None and name not in known]
        _check_names(new)
        return new

    def add(self, names: Sequence[str]) -> None:
        """Creates quantities with these names, which come from `new_names`."""
        default = QuantitySettings(weight=0.0 if self.declared else 1.0)
        known = self.by_name if self.named else {names[0]: self.first}
        size = self.first.latest.size
        self.named = True
        self.adopt(known | {name: _new(default, size) for name in names if name not in known})

    def configure(self, changes: Mapping[str, Any] | None, of_first: Mapping[str, Any]) -> None:
        """Applies `changes` (settings by name), and then `of_first` to the first quantity.

        If `changes` is None, every quantity goes back to its defaults. On an error, nothing
        changes.
        """
        before = self.first.settings
        # By name: the existing quantity, or None for a new one, and the settings that it is to get.
        plan: dict[str, tuple[Quantity | None, QuantitySettings]] = {
            name: (each, QuantitySettings() if changes is None else each.settings)
            for name, each in self.by_name.items()
        }
        for number, (name, given) in enumerate((changes or {}).items()):
            if given is not None and not isinstance(given, Mapping):
                raise ValueError(f"quantities: the settings of {name!r} must be a mapping")
            wanted = dict(dict.fromkeys(QuantitySettings.model_fields) if given is None else given)
            if not (self.named or number):
                plan = {name: plan[PLAIN_NAME]}
            if (new_name := wanted.pop("rename", None) or name) != name:
                plan = _renamed(plan, name, new_name)
            quantity, settings = plan.get(new_name, (None, QuantitySettings()))
            plan[new_name] = quantity, changed(settings, wanted)
        _check_names(list(plan))
        check_size(self.first.latest.size, len(plan))

        # A client may read all the settings, edit one, and send them back. The first quantity's
        # settings then come twice, and the unchanged copy must not undo the edited one.
        if changes:
            of_first = dict(vars(changed(before, of_first)).items() - vars(before).items())
        first_name, (_, settings) = next(iter(plan.items()))
        plan[first_name] = self.first, changed(settings, of_first)

        by_name = {}
        for name, (quantity, settings) in plan.items():
            by_name[name] = quantity or _new(settings, self.first.latest.size)
            by_name[name].configure(settings)
        self.named |= bool(changes)
        self.declared = changes is not None and (self.declared or bool(changes))
        self.adopt(by_name)

    def remove(self, name: str) -> None:
        """Forgets a quantity. Removing the only one leaves an unnamed one, as in a new network."""
        if self[name] is not self.first:
            self.adopt({other: each for other, each in self.by_name.items() if other != name})
        elif len(self.by_name) > 1:
            raise NeededError(
                f"{name!r} is the first quantity, which receives unnamed values and the network's "
                "own settings; remove the others first, or give it weight 0"
            )
        else:
            self.named = self.declared = False
            self.adopt({PLAIN_NAME: _new(QuantitySettings(), self.first.latest.size)})


def _check_names(names: list[Any]) -> None:
    for name in names:
        if not isinstance(name, str) or not 0 < len(name) <= NAME_CHARACTERS:
            raise ValueError(f"a quantity's name must be text of 1 to {NAME_CHARACTERS} characters")


def _renamed(plan: dict[str, Any], name: str, new_name: str) -> dict[str, Any]:
    if name in plan and new_name in plan:
        raise ValueError(f"cannot rename {name!r}: there is a quantity {new_name!r} already")
    if name not in plan and new_name not in plan:  # if only the new exists, it is a retry
        raise ValueError(f"cannot rename {name!r}: the quantities are {', '.join(plan)}")
    return {new_name if each == name else each: kept for each, kept in plan.items()}


def _new(settings: QuantitySettings, size: int) -> Quantity:
    quantity = Quantity(settings)
    for table in quantity.tables:
        table.grow(size)
    return quantity
