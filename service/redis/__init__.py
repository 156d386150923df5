"""The Redis client. The URL says whether Redis is standalone, behind Sentinel, or a Cluster."""

from service.redis.failures import StoreUnavailable, Unconfirmed, WriteRefused
from service.redis.link import Link, Script

__all__ = ["Link", "Script", "StoreUnavailable", "Unconfirmed", "WriteRefused"]
