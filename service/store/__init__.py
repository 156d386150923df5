"""Keeps the networks in Redis.

Each network has a *journal* of events. Applying them in order gives its state, the *fold*. Each
worker keeps the fold in a *mirror*, and a *checkpoint* saves it so that the journal can be trimmed.
"""

from service.store.store import Store

__all__ = ["Store"]
