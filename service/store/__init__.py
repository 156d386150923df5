"""Keeps the networks in Redis.

Each network has a *journal*, an append-only log of events. Applying the events in order gives the
network's state, which is called the *fold*. Each worker keeps its own copy of the fold in a
*mirror*. A *checkpoint* is a saved fold, which allows the journal to be trimmed.
"""

from service.store.store import Store

__all__ = ["Store"]
