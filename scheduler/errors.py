"""Refusals that a caller may want to tell apart from other bad input."""


class LimitError(ValueError):
    """The network is as large as it may get."""


class UnknownNameError(ValueError):
    """The network has no location or quantity of that name."""


class NeededError(ValueError):
    """What was to be removed is needed by something that stays."""


class NoStepError(ValueError):
    """A plan or a wake-up was asked of a network that has no `step_seconds`."""


class PolicyError(ValueError):
    """A policy gave scores that cannot be ranked."""
