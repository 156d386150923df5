"""Logging."""

import logging


def configure() -> None:
    """Sends every log to standard error."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
