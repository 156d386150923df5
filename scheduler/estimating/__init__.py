"""Asking a network for values: estimates at one time, series, and the kept readings."""
