"""How long work tells a person where it is."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

Advance = Callable[..., None]
"""Call once for each step done; its arguments are ignored, so it serves as a watcher."""

Progress = Callable[[str, int], AbstractContextManager[Advance]]
"""Given a piece of work's name and its number of steps, shows it while it lasts."""


@contextmanager
def silently(name: str, steps: int) -> Iterator[Advance]:
    yield lambda *_: None
