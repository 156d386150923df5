"""The one error that a replay raises."""


class ReplayError(Exception):
    """A replay that cannot go on. The message names the cause and the cure."""
