"""The callback through which long work reports its progress."""

from collections.abc import Callable

Bar = Callable[[int, int], None]
"""A progress callback. It takes the steps done and the total, which may grow during the work."""


def no_bar(done: int, total: int) -> None:
    pass
