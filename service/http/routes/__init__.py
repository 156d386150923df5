"""The routes. Each parses, calls the store and returns."""

from fastapi.routing import APIRoute

from service.dashboard import routes as dashboard
from service.http.middleware import label
from service.http.routes import (
    backup,
    estimates,
    formats,
    health,
    keys,
    locations,
    metrics,
    networks,
    observations,
    planning,
    schedule,
)

ROUTERS = [
    schedule.router,
    planning.router,
    observations.router,
    estimates.router,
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

# What devices and gateways call all day. The short cut halves their cost.
_HOT_LABELS = {
    "GET /schedule",
    "GET /wake",
    "GET /estimates",
    "POST /observations",
    "POST /write",
    "POST /api/v2/write",
    "POST /api/v3/write_lp",
    "POST /senml",
    "POST /mqtt",
    "POST /webhooks/things-stack",
    "POST /webhooks/chirpstack",
}
HOT = [route for route in ROUTES if label(route) in _HOT_LABELS]
