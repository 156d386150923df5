"""A typed client of the service, for gateways, sleeping nodes and analysts.

The replies that it returns are the dataclasses of `service.replies`.
"""

from service.client.api import Client
from service.client.base import ServiceError, ServiceUnavailable

__all__ = ["Client", "ServiceError", "ServiceUnavailable"]
