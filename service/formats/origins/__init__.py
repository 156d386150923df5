"""Keeps the readings of two sensors, or in two units, from being stored as one location's.

A value's origin is its field, unit and tags. InfluxDB calls this a series, and so do our error
messages. Suppose that these two lines arrive:

    air,location=dock,probe=a temp=4.5 1700000000
    air,location=dock,probe=b temp=9.0 1700000000

Both name the location `dock`, but they are plainly two sensors. So when a location gets readings
from a new origin, we make a claim: a request to accept that origin there (`claims.py`). Claims are
written to the journal, so that every worker admits or refuses them in the same order
(`register.py`). Only then are the readings stored, or rejected.
"""
