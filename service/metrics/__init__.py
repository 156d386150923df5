"""Prometheus metrics: what the workers count, and what the networks and Redis show."""
