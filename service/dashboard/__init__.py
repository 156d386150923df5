"""The page at /, and the two read-only routes that feed it."""
