"""How long work says how far it is."""

from collections.abc import Callable, Iterable, Sequence

Progress = Callable[[Sequence[int], str], Iterable[int]]
"""Yields the steps of a named piece of work, and may show how far it is."""


def no_progress(steps: Sequence[int], name: str) -> Iterable[int]:
    return steps
