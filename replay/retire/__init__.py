"""Find which stations can be retired, and estimate them from those that stay."""

from replay.retire.retirement import Retirement, estimate_retired, retire

__all__ = ["Retirement", "estimate_retired", "retire"]
