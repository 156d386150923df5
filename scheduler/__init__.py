"""The maths: which k of N locations to read next, and what the rest would read.

It has no I/O and no clock. These names are its whole public surface.
"""

from scheduler.clocks import ClockFault
from scheduler.columns import Array, Columns, column
from scheduler.errors import (
    LimitError,
    NeededError,
    NoStepError,
    PolicyError,
    UnknownNameError,
)
from scheduler.field import Parameters
from scheduler.grid import Grid, seconds_in
from scheduler.health import STATUSES, NewestReading, Status
from scheduler.intake import Outcome
from scheduler.network import Network
from scheduler.planning.demand import UnmetMaxAge
from scheduler.planning.plans import MAX_PLAN_STEPS, Plan
from scheduler.policies import POLICIES
from scheduler.policies.base import Context, Policy
from scheduler.policies.paper import PaperBeliefs
from scheduler.polling.schedule import Phase, Pick, Reason, Request, Schedule
from scheduler.quantity.model import Training
from scheduler.readings import READING_BYTES, Readings
from scheduler.record import Block, Record, digest
from scheduler.screening import Kind
from scheduler.settings import (
    MAX_LOCATIONS,
    MAX_QUANTITIES,
    NAME_CHARACTERS,
    LocationSettings,
    QuantitySettings,
    Settings,
)
from scheduler.snapshot import Estimates, Series, Snapshot
from scheduler.summary import Summary

__all__ = [
    "MAX_LOCATIONS",
    "MAX_PLAN_STEPS",
    "MAX_QUANTITIES",
    "NAME_CHARACTERS",
    "POLICIES",
    "READING_BYTES",
    "STATUSES",
    "Array",
    "Block",
    "ClockFault",
    "Columns",
    "Context",
    "Estimates",
    "Grid",
    "Kind",
    "LimitError",
    "LocationSettings",
    "NeededError",
    "Network",
    "NewestReading",
    "NoStepError",
    "Outcome",
    "PaperBeliefs",
    "Parameters",
    "Phase",
    "Pick",
    "Plan",
    "Policy",
    "PolicyError",
    "QuantitySettings",
    "Readings",
    "Reason",
    "Record",
    "Request",
    "Schedule",
    "Series",
    "Settings",
    "Snapshot",
    "Status",
    "Summary",
    "Training",
    "UnknownNameError",
    "UnmetMaxAge",
    "column",
    "digest",
    "seconds_in",
]
