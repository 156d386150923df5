"""The network that a replay drives: one in this process, or one on a service."""
