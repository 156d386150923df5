"""The routes. Each parses, calls the store and returns."""

from fastapi.routing import APIRoute

from service.dashboard import routes as dashboard
from service.http.routes import (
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

ROUTERS = [
    schedule.router,
    observations.router,
    formats.influx_router,
    formats.router,
    locations.router,
    networks.router,
    keys.router,
    health.router,
    metrics.router,
    backup.router,
    dashboard.router,
]
ROUTES = [route for router in ROUTERS for route in router.routes if isinstance(route, APIRoute)]

_HOT_ENDPOINTS = (
    schedule.get_schedule,
    observations.post_observations,
    formats.influx_write,
    formats.influx_v1_write,
)
HOT = [route for route in ROUTES if route.endpoint in _HOT_ENDPOINTS]
