"""The routes, one file for each part of the API. They appear in /docs in this order."""

from service.http.routes import (
    backup,
    dashboard,
    estimates,
    formats,
    health,
    influx,
    keys,
    locations,
    metrics,
    networks,
    observations,
    planning,
    schedule,
    shifts,
)

ROUTES = [
    *schedule.router.routes,
    *planning.router.routes,
    *observations.router.routes,
    *estimates.router.routes,
    *shifts.router.routes,
    *influx.router.routes,
    *formats.router.routes,
    *locations.router.routes,
    *networks.router.routes,
    *keys.router.routes,
    *health.router.routes,
    *metrics.router.routes,
    *backup.router.routes,
    *dashboard.router.routes,
]
