"""Reads values out of a network: estimates at one time, time series, and the kept readings."""
