"""The field model: estimates every location from the readings of a few."""

from scheduler.field.model import Field

__all__ = ["Field"]
