"""Tools for recorded data: compare polling policies, fill gaps, and find stations to retire."""
