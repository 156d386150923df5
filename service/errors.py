"""Refusals, each with the status code that tells a gateway what to do."""

from scheduler import LimitError, NeededError, NoStepError, UnknownNameError


class Refusal(Exception):
    """Its message is the reply's `detail`: the cause, then the cure."""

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


def no_such_network(name: str) -> NotFound:
    """For a network that does not exist, or has no locations."""
    return NotFound(
        f"network {name!r} has no locations; add some with PUT /locations, "
        "or send readings to POST /observations"
    )


def refusal_for(error: ValueError) -> Refusal:
    """For what the scheduler refused."""
    if isinstance(error, NoStepError):
        example = '{"step_seconds": 600}'
        return Unusable(f"{error}; set it with PUT /networks/{{name}} and a body such as {example}")
    kinds = {LimitError: TooLarge, UnknownNameError: NotFound, NeededError: Conflict}
    return kinds.get(type(error), Unusable)(str(error))
