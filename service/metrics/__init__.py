"""Prometheus metrics about the networks, their estimates, Redis and the worker processes."""
