"""The callback through which long work reports its progress."""

from collections.abc import Callable

Bar = Callable[[int, int], None]
"""Takes the number of steps done, and the total. The total may grow as the work goes on."""


def no_bar(done: int, total: int) -> None:
    pass
