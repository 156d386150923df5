"""A network's quantities by name, and how they come to be named."""

from collections.abc import Mapping, Sequence
from typing import Any

from scheduler.errors import NeededError, UnknownNameError
from scheduler.quantity.quantity import Quantity
from scheduler.settings import NAME_CHARACTERS, QuantitySettings, changed, check_size

PLAIN_NAME = "value"
"""Of a first quantity that plain values created."""


class Quantities:
    """There is always a first. Until it is `named`, it takes the first name that is mentioned."""

    def __init__(self, size: int = 0) -> None:
        self.named = False
        self.declared = False
        """Whether the setting `quantities` has been used. Others then start at weight 0."""
        self.adopt({PLAIN_NAME: _new(QuantitySettings(), size)})

    def adopt(self, by_name: dict[str, Quantity]) -> None:
        """Takes these as the quantities."""
        self.by_name = by_name
        self.first_name, self.first = next(iter(by_name.items()))
        self.weighted = [each for each in by_name.values() if each.settings.weight]
        """Those that drive polls."""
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
        """Of those that have a name."""
        return {name: each.settings for name, each in self.by_name.items() if self.named}

    def new_names(self, mentioned: list[str | None]) -> list[str]:
        """Those that readings would create, where None is a plain value. Raises if they cannot."""
        if not self.named and mentioned[:1] == [None]:
            mentioned = [PLAIN_NAME, *mentioned]
        known = self.by_name if self.named else {}
        new = [name for name in dict.fromkeys(mentioned) if name is not None and name not in known]
        _check_names(new)
        return new

    def add(self, names: Sequence[str]) -> None:
        """Makes the quantities of `new_names`."""
        default = QuantitySettings(weight=0.0 if self.declared else 1.0)
        known = self.by_name if self.named else {names[0]: self.first}
        size = self.first.latest.size
        self.named = True
        self.adopt(known | {name: _new(default, size) for name in names if name not in known})

    def configure(self, changes: Mapping[str, Any] | None, of_first: Mapping[str, Any]) -> None:
        """Applies the setting `quantities`, and then the first quantity's, or changes nothing."""
        before = self.first.settings
        # Each keeps the quantity that it is now, if any, and the settings that it is to have.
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

        # Settings that were read and sent back name these twice. The one that was edited counts.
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
        """Forgets a quantity. The last one leaves a first that has no name."""
        if self[name] is not self.first:
            self.adopt({other: each for other, each in self.by_name.items() if other != name})
        elif len(self.by_name) > 1:
            raise NeededError(
                f"{name!r} is the first quantity, which plain values and the network's own "
                "settings belong to; remove the others first, or give it weight 0"
            )
        else:
            self.named = self.declared = False
            self.adopt({PLAIN_NAME: _new(QuantitySettings(), self.first.latest.size)})


def _check_names(names: list[Any]) -> None:
    for name in names:
        if not isinstance(name, str) or not 0 < len(name) <= NAME_CHARACTERS:
            raise ValueError(f"a quantity is named by 1 to {NAME_CHARACTERS} characters of text")


def _renamed(plan: dict[str, Any], name: str, new_name: str) -> dict[str, Any]:
    if name in plan and new_name in plan:
        raise ValueError(f"cannot rename {name!r}: there is a quantity {new_name!r} already")
    if name not in plan and new_name not in plan:  # with only the new one, this is a resend
        raise ValueError(f"cannot rename {name!r}: the quantities are {', '.join(plan)}")
    return {new_name if each == name else each: kept for each, kept in plan.items()}


def _new(settings: QuantitySettings, size: int) -> Quantity:
    quantity = Quantity(settings)
    for table in quantity.tables:
        table.grow(size)
    return quantity
