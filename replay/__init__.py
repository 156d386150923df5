"""Streams historical data through the scheduler and scores each policy."""
