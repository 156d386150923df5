"""How long work says how far it is."""

from collections.abc import Callable, Iterable, Sequence

Progress = Callable[[Sequence[int], str], Iterable[int]]
"""Yields the steps of a named piece of work, and may show how far it is."""
Bar = Callable[[int, int], None]
"""Is told how many steps are done, and how many there are. The second number may grow."""


def no_progress(steps: Sequence[int], name: str) -> Iterable[int]:
    return steps


def no_bar(done: int, total: int) -> None:
    pass
