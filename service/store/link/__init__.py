"""The one seam to Redis: standalone, behind Sentinel, or a Cluster, chosen by URL."""

from service.store.link.client import Link, Script
from service.store.link.failures import StoreUnavailable

__all__ = ["Link", "Script", "StoreUnavailable"]
