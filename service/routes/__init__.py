"""The routes. Each parses, calls the store and returns."""

from service import wire
from service.dashboard import routes as dashboard
from service.routes import (
    backup,
    health,
    keys,
    locations,
    metrics,
    networks,
    observations,
    schedule,
)

GROUPS = [
    schedule.routes,
    observations.routes,
    *wire.GROUPS,
    locations.routes,
    networks.routes,
    keys.routes,
    health.routes,
    metrics.routes,
    backup.routes,
    dashboard.routes,
]
