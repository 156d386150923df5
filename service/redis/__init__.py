"""The one seam to Redis: standalone, behind Sentinel, or a Cluster, chosen by URL."""

from service.redis.failures import StoreUnavailable, Unconfirmed, WriteRefused
from service.redis.link import Link, Script

__all__ = ["Link", "Script", "StoreUnavailable", "Unconfirmed", "WriteRefused"]
