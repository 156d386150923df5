"""Parsing and formatting of location names, numbers and times."""
