"""Errors that a caller may want to tell apart from other `ValueError`s."""


class LimitError(ValueError):
    """The request would exceed a limit, such as the most locations that a network may have."""


class UnknownNameError(ValueError):
    """The network has no location or quantity of that name."""


class NeededError(ValueError):
    """Something cannot be removed, because the rest of the network needs it."""


class NoStepError(ValueError):
    """Plans and wake-ups need `step_seconds`, and the network has none."""


class PolicyError(ValueError):
    """A policy gave scores that cannot be ranked."""
