"""The maths: which k of N locations to read next. No I/O and no clock."""

from scheduler.estimates import Estimates
from scheduler.ledger import Outcome
from scheduler.network import Network
from scheduler.policies import POLICIES
from scheduler.policy import Policy, Turn
from scheduler.schedule import Pick, Schedule
from scheduler.settings import LimitError, Settings

__all__ = [
    "POLICIES",
    "Estimates",
    "LimitError",
    "Network",
    "Outcome",
    "Pick",
    "Policy",
    "Schedule",
    "Settings",
    "Turn",
]
