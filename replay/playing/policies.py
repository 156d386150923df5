"""Find a policy by its name: a built-in one, or the user's own as `module:Class`."""

import importlib
import sys
from collections.abc import Iterable
from pathlib import Path

from replay.errors import ReplayError
from scheduler import POLICIES, Policy

ROUND_ROBIN = "sequential"
RANDOM = "random"
DEADBAND, MARGIN_RULE = "deadband", "margin rule"
"""The rivals of watching nodes and of warnings, which stand among the policies in the results."""
COMPARED_BY_DEFAULT = ("evar-raptor", ROUND_ROBIN, RANDOM, "evar-field")


def is_custom(name: str) -> bool:
    return ":" in name


def label(name: str) -> str:
    """A policy's name as shown to users, who know `sequential` as round robin."""
    return {ROUND_ROBIN: "round robin", DEADBAND: "fixed width"}.get(name, name)


def by_name(policies: Iterable[str | Policy]) -> dict[str, str | Policy]:
    """Check the policies, and give each a name. An instance is named after its class."""
    found: dict[str, str | Policy] = {}
    for policy in [policies] if isinstance(policies, str) else policies:
        if isinstance(policy, str):
            resolve(policy)
            found[policy] = policy
        else:
            name = type(policy).__name__
            found[f"{name} {len(found) + 1}" if name in found else name] = policy
    return found


def resolve(name: str) -> str | Policy:
    """Return a built-in policy's name unchanged, or a new instance for `module:Class`."""
    if name in POLICIES:
        return name
    if not is_custom(name):
        raise ReplayError(
            f"no policy is named {name!r}; choose from {', '.join(POLICIES)}, "
            "or give your own as module:Class"
        )
    module_name, _, class_name = name.partition(":")
    if not all(part.isidentifier() for part in module_name.split(".")) or name.count(".py:"):
        raise ReplayError(f"write {name!r} as module:Class, such as mine:Greedy for ./mine.py")
    # An installed command does not look in the current folder, where such a module usually is.
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    try:
        found = getattr(importlib.import_module(module_name), class_name, None)
    except ImportError as error:
        raise ReplayError(
            f"cannot import {module_name!r} ({error}); run from its folder, or set PYTHONPATH"
        ) from error
    if not (isinstance(found, type) and issubclass(found, Policy)):
        raise ReplayError(f"{module_name} has no subclass of scheduler.Policy named {class_name!r}")
    if found.scores is Policy.scores:
        raise ReplayError(f"{name} must define scores(self, context)")
    try:
        return found()
    except TypeError as error:
        raise ReplayError(f"{name} must be constructible with no arguments: {error}") from error
