"""The routes. Each parses, calls the store and returns."""

from service.dashboard import routes as dashboard
from service.routes import (
    backup,
    formats,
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
    formats.routes,
    locations.routes,
    networks.routes,
    keys.routes,
    health.routes,
    metrics.routes,
    backup.routes,
    dashboard.routes,
]
