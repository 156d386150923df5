"""Download a named dataset's file into the cache."""

import logging
import sys
from pathlib import Path

import pooch
from requests import HTTPError, RequestException

from replay.datasets.catalog import Dataset
from replay.tables import DataError
from replay.wording import option

_TIMEOUT_SECONDS = (10, 30)  # to connect, and between bytes


def download(name: str, dataset: Dataset, target: Path) -> None:
    """Download the dataset to `target`, which is created only if the download is complete.

    If the dataset has a checksum, the download must also match it.
    """
    by_hand = f"then pass it with {option('copy')}, or save it as {target}."
    if dataset.url is None:
        raise DataError(f"{name} cannot be downloaded for you. {dataset.how_to_get}, {by_hand}")

    print(f"Downloading {name} from {dataset.url}", file=sys.stderr)
    pooch.get_logger().setLevel(logging.WARNING)
    downloader = pooch.HTTPDownloader(
        progressbar=sys.stderr.isatty(), chunk_size=2**16, timeout=_TIMEOUT_SECONDS
    )
    try:
        pooch.retrieve(
            dataset.url, dataset.sha256, target.name, target.parent, downloader=downloader
        )
    except RequestException as error:
        cause = (
            f"answered {error.response.status_code}"
            if isinstance(error, HTTPError) and error.response is not None
            else "could not be reached, or broke off; you may be offline"
        )
        raise DataError(
            f"{name} is not on disk, and {dataset.url} {cause}. Fetch the file another way, "
            f"{by_hand} The dataset 'simulated' needs no network."
        ) from error
    except ValueError as error:
        raise DataError(
            f"the download of {name} does not match its checksum, and was discarded. Try again. "
            f"If the publisher has changed the file, fetch {dataset.url} yourself, {by_hand}"
        ) from error
    except OSError as error:
        raise DataError(
            f"{name} cannot be saved in {target.parent} ({error}). "
            "Set RAPTOR_CACHE_DIR to a folder that you can write to."
        ) from error
