"""The one error that a replay raises."""


class ReplayError(ValueError):
    """A replay that cannot go on. The message names the cause and the cure."""
