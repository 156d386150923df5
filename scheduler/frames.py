"""Results as pandas DataFrames. pandas is imported on first use, so the service never loads it."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

if TYPE_CHECKING:
    from pandas import DataFrame as DataFrame


def frame_of(
    columns: Mapping[str, NDArray[Any]], index: list[str], times: Collection[str] = ()
) -> "DataFrame":
    """Builds a DataFrame. The columns named in `times` go from Unix seconds to UTC timestamps."""
    import pandas as pd

    frame = pd.DataFrame(dict(columns))
    for name in times:
        frame[name] = pd.to_datetime((frame[name] * 1e6).round(), unit="us", utc=True)
    return frame.set_index(index)
