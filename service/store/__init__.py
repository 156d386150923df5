"""State in Redis: a journal for each network, folded into a mirror in each worker."""

from service.store.store import Store

__all__ = ["Store"]
