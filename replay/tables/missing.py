"""Numbers that stand for 'no reading'."""

import numpy as np

from replay.tables.numbers import is_number
from replay.tables.options import ReadOptions
from replay.tables.table import Array

_USUAL_CODES = [
    *[-200.0, -127.0, -99.0, -99.9, -99.99, -888.0, -8888.0, -6999.0, -7999.0, -32767.0, -32768.0],
    *[6999.0, 7999.0, 32767.0, 65535.0],
    *(sign * code for sign in (-1, 1) for code in (999.0, 999.9, 999.99, 9999.0, 9999.9, 99999.0)),
    -999999.0,
]
# NetCDF's default fill is 9.97e36, and other writers use the largest float.
_FILL = 1e30


def blank_codes(values: Array, options: ReadOptions, notes: list[str]) -> None:
    """Set to NaN, in place, infinities, the user's codes, and usual codes far from all readings."""

    def blank(where: np.ndarray, what: str) -> None:
        if count := np.count_nonzero(where):
            values[where] = np.nan
            notes.append(f"Read as missing: {count:,} × {what}.")

    blank(np.isinf(values), "infinity")
    for code in options.missing:
        try:
            number = float(code.replace(",", ".").replace("−", "-"))
        except ValueError:
            continue
        if is_number(code):
            # The tolerance matches a code that was stored in single precision.
            blank(np.abs(values - number) <= 6e-8 * abs(number), code)
    if "none" in options.missing:
        return

    why = "far from all other values (--missing none keeps it)"
    suspect = np.isin(values, _USUAL_CODES) | (np.abs(values) >= _FILL)
    others = values[~suspect & ~np.isnan(values)] if suspect.any() else np.empty(0)
    if others.size:
        low, high = others.min(), others.max()
        for suspected in np.unique(values[suspect]) if max(-low, high) < _FILL / 1e6 else ():
            gap = max(low - suspected, suspected - high)
            if gap > max(high - low, abs(suspected) / 4) or suspected < 0 <= low:
                blank(values == suspected, f"{suspected:g}, a usual code {why}")
