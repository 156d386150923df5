"""The errors that the replay raises. Each message names the cause, and how to put it right."""


class ReplayError(ValueError):
    """A replay, or another command, cannot go on."""


class DataError(ReplayError):
    """A file or a DataFrame cannot be read, or could be read in more than one way."""
