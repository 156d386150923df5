"""From a path to a table."""

from pathlib import Path

import numpy as np
import pandas as pd

from replay.tables.errors import DataError
from replay.tables.options import ReadOptions
from replay.tables.table import Table


def read(path: Path, options: ReadOptions) -> Table:
    try:
        frame = pd.read_csv(path, index_col=0)
        stamps = pd.to_datetime(frame.index, utc=True, format="ISO8601")
        values = frame.to_numpy(dtype=np.float64)
    except (OSError, ValueError) as error:
        raise DataError(f"{path}: {error}") from error
    times = stamps.as_unit("us").asi8 / 1e6
    return Table(path.stem, list(frame.columns), times, values, float(np.median(np.diff(times))))
