"""Find the numbers, such as -999, that loggers write to mean 'no reading'."""

import numpy as np

from replay.errors import DataError
from replay.tables.options import ReadOptions
from replay.tables.table import Array
from replay.wording import option

_CODES = [-99, -127, -200, -888, -8888, -32768, 65535]
_SIGNED_CODES = [999, 6999, 7999, 9999, 32767, 99999, 999999]  # used with either sign
# NetCDF's default fill is 9.97e36, and other writers use the largest float.
_FILL = 1e30


def without_codes(values: Array, options: ReadOptions, notes: list[str]) -> Array:
    """Replace missing-value codes with NaN, and add a note for each code.

    The codes are infinities, the numbers in the option `missing`, and well-known codes such as -999
    if they lie far from the other readings.
    """
    distinct = np.unique(values)
    codes = dict.fromkeys(distinct[np.isinf(distinct)], "")
    for text in options.missing:
        try:
            number = float(text.replace(",", ".").replace("−", "-"))
        except ValueError:
            continue
        # The tolerance matches a code that was stored in single precision.
        codes |= dict.fromkeys(distinct[np.isclose(distinct, number, rtol=6e-8, atol=0)], "")
    if "none" not in options.missing:
        distinct = distinct[np.isfinite(distinct) & ~np.isin(distinct, list(codes))]
        usual = _usual_codes(distinct)
        why = f", a usual code far from all other values ({option('missing', 'none')} keeps it)"
        codes |= dict.fromkeys(usual, why)
        _refuse_unknown_code(values, distinct[~np.isin(distinct, usual)])
    for code, why in codes.items():
        where = values == code
        values = np.where(where, np.nan, values)
        notes.append(f"Read as missing: {np.count_nonzero(where):,} × {code:.10g}{why}.")
    return values


def _usual_codes(distinct: Array) -> Array:
    """The well-known missing-value codes, such as -999 or -999.9, among these sorted values.

    A number counts as a code only if it lies far from the other values, or if it is negative and
    none of the other values is.
    """
    fraction, whole = np.modf(distinct)
    listed = np.isin(whole, _CODES) | np.isin(np.abs(whole), _SIGNED_CODES)
    fraction = np.abs(fraction)
    suspect = (listed & ((fraction < 0.01) | (fraction > 0.89))) | (np.abs(distinct) >= _FILL)
    codes, others = distinct[suspect], distinct[~suspect]
    if not others.size or np.abs(others).max() > _FILL / 1e6:
        return np.empty(0)
    low, high = others[0], others[-1]
    far = np.maximum(low - codes, codes - high) > np.maximum(high - low, np.abs(codes) / 4)
    return np.extract(far | ((codes < 0) & (low >= 0)), codes)


def _refuse_unknown_code(values: Array, distinct: Array) -> None:
    """Raise an error if a repeated outlier may be a missing-value code that we do not know.

    Such a value occurs at least three times, and is further from the other values than ten times
    their range.
    """
    if len(distinct) < 10:
        return
    low, high = distinct[1], distinct[-2]
    for code in distinct[np.maximum(low - distinct, distinct - high) > 10 * (high - low)]:
        # Zero is what a pump or a lamp really reads when it is off.
        if code and (count := np.count_nonzero(values == code)) > 2:
            raise DataError(
                f"{code:.10g} occurs {count:,} times, far from the other values (about {low:.6g} "
                f"to {high:.6g}). If it means no reading, pass "
                f"{option('missing', f'{code:.10g}')}; if it was measured, "
                f"{option('missing', 'none')}."
            )
