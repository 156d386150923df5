"""The routes. Each parses, calls the store and returns."""

from service.routes import health, locations, networks, observations, schedule

GROUPS = [
    schedule.routes,
    observations.routes,
    locations.routes,
    networks.routes,
    health.routes,
]
