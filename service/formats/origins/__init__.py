"""Keeps the readings of two sensors, or in two units, from being stored as one location's.

A value's origin is its field, unit and tags. InfluxDB calls this a series, and so do our messages
to users. Suppose that these two lines arrive:

    air,location=dock,probe=a temp=4.5 1700000000
    air,location=dock,probe=b temp=9.0 1700000000

Both name the location `dock`, but they are plainly two sensors. So each origin that a location has
not had before makes a claim (`claims.py`). Claims go through the journal, so that every worker
rules on them in the same order (`register.py`). Only then are the readings stored, or rejected.
"""
