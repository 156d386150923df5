"""The errors with which the service refuses a request, each with its HTTP status."""

import reprlib

from scheduler import LimitError, NeededError, NoStepError, UnknownNameError
from service import limits


class Refusal(Exception):
    """A refused request. The message says what is wrong and then what to do about it."""

    status = 400


class Unreadable(Refusal):
    status = 400


class NoKey(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    status = 409


class TooLarge(Refusal):
    status = 413


class Unusable(Refusal):
    status = 422


class Unavailable(Refusal):
    status = 503


def quoted(value: object) -> str:
    """Quote something that a client sent, shortened to fit in a message."""
    return reprlib.repr(value)


def check_count(count: int, noun: str, most: int = limits.READINGS_PER_REQUEST) -> None:
    """Refuse a request that holds too many readings, lines or the like."""
    if count > most:
        raise TooLarge(f"{count:,} {noun} are over the limit of {most:,} in a request; split it")


def no_such_network(name: str) -> NotFound:
    """The 404 for a network that does not exist, or has no locations."""
    return NotFound(
        f"network {name!r} has no locations; add some with PUT /locations, "
        "or send readings to POST /observations"
    )


def refusal_for(error: ValueError) -> Refusal:
    """Turn an error from the scheduler into a refusal with the right status."""
    if isinstance(error, NoStepError):
        example = '{"step_seconds": 600}'
        return Unusable(f"{error}; set it with PUT /networks/{{name}} and a body such as {example}")
    kinds = {LimitError: TooLarge, UnknownNameError: NotFound, NeededError: Conflict}
    return kinds.get(type(error), Unusable)(str(error))
