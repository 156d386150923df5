"""Chooses which k of N locations to read next, and estimates what the rest would read.

This package does no I/O and reads no clock. Start with `Network`, or with `Policy` to write a
policy of your own. The service and the replay may use only the names that are exported here.
"""

from scheduler.columns import Array, Columns, column
from scheduler.engine import Engine
from scheduler.errors import (
    LimitError,
    NeededError,
    NoStepError,
    PolicyError,
    UnknownNameError,
)
from scheduler.estimating.grid import Grid
from scheduler.estimating.maps import MAP_CELLS, MAX_MAP_CELLS, Map, map_of
from scheduler.estimating.results import Estimates, Series
from scheduler.estimating.shifts import Shift, shifts_of
from scheduler.estimating.snapshot import Snapshot
from scheduler.field import Parameters
from scheduler.field.geometry import Extent, extent_of
from scheduler.intake import Outcome
from scheduler.network import Network
from scheduler.planning.demand import UnmetMaxAge
from scheduler.planning.plans import MAX_PLAN_STEPS, Plan
from scheduler.policies import POLICIES
from scheduler.policies.base import Context, Policy
from scheduler.policies.paper import PaperBeliefs
from scheduler.polling.schedule import Band, Phase, Pick, Reason, Request, Schedule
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
from scheduler.status.clocks import ClockFault
from scheduler.status.overview import Overview
from scheduler.status.rules import STATUSES, UNWELL, NewestReading, Status
from scheduler.status.table import StatusTable
from scheduler.times import seconds_in

__all__ = [
    "MAP_CELLS",
    "MAX_LOCATIONS",
    "MAX_MAP_CELLS",
    "MAX_PLAN_STEPS",
    "MAX_QUANTITIES",
    "NAME_CHARACTERS",
    "POLICIES",
    "READING_BYTES",
    "STATUSES",
    "UNWELL",
    "Array",
    "Band",
    "Block",
    "ClockFault",
    "Columns",
    "Context",
    "Engine",
    "Estimates",
    "Extent",
    "Grid",
    "Kind",
    "LimitError",
    "LocationSettings",
    "Map",
    "NeededError",
    "Network",
    "NewestReading",
    "NoStepError",
    "Outcome",
    "Overview",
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
    "Shift",
    "Snapshot",
    "Status",
    "StatusTable",
    "Training",
    "UnknownNameError",
    "UnmetMaxAge",
    "column",
    "digest",
    "extent_of",
    "map_of",
    "seconds_in",
    "shifts_of",
]
