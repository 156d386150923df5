"""The one error that reading data raises."""

from collections.abc import Iterable


class DataError(ValueError):
    """Data that cannot be read. The message names the cause and the option that settles it."""


def listing(names: Iterable[object], most: int = 12) -> str:
    """Quote names for a message, cut short when there are many.

    >>> listing(["a", "b", "c"], most=2)
    "'a', 'b' and 1 more"
    """
    quoted = [repr(str(name)[:80]) for name in names]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more
