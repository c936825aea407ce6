"""From array-likes to ndarrays, with every value as it was.

numpy.asarray drops masks, and turns integers into floats if there is a gap or a float among them, or if they
have no integer type in common. So its result is checked against the parts of the argument.
"""

from __future__ import annotations

import array
import itertools
from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._errors import InvalidTypeError, InvalidValueError

IS_NUMPY_1 = np.__version__.startswith("1.")
SCALARS = (int, float, complex, np.generic)
FLAT_SEQUENCES = (str, bytes, bytearray, memoryview, array.array)
OR_FLOATS = ", or convert to floats yourself"
FOR_OBJECTS = (
    ": convert it first, numbers as with np.asarray(a, np.int64), dates with np.asarray(a, 'M8[ns]'), "
    "and strings with np.asarray(a, str), or as keys with pandas.factorize"
)


def as_array(name: str, a: object, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """What numpy.asarray gives, or an error if that changes a value other than as `dtype` asks."""
    if IS_NUMPY_1 and dtype is not None and isinstance(a, (int, float, tuple, list, range)):
        _check_bounds(name, a, np.dtype(dtype))
    result = coerce(name, a, dtype)
    if type(a) is np.ndarray:
        return result
    parts = list(_parts([a]))
    if any(isinstance(part, np.ndarray) and hasattr(type(part), "mask") for part in parts):
        raise InvalidTypeError(f"{name}: the mask of a masked array would be ignored: pass its filled(...)")
    if dtype is None and result.dtype.kind in "fcO" and result.size:
        _check_promotion(name, a, parts, result)
    elif dtype is not None and result.dtype.kind not in "fc":
        for part in [a] if hasattr(a, "__array__") else parts:
            if not isinstance(part, (list, np.ndarray, np.generic)):
                as_array(name, part)  # Its library may reach any dtype by way of floats.
    return result


def coerce(name: str, a: object, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """numpy.asarray, unchecked, with errors that name the argument."""
    try:
        return np.asarray(a, dtype)
    except TypeError as failure:
        raise InvalidTypeError(f"{name}: {failure}") from None
    except (ValueError, OverflowError) as failure:
        raise InvalidValueError(f"{name}: {failure}") from None


def check_digits(name: str, given: NDArray[Any], converted: NDArray[Any]) -> None:
    """Refuses a conversion that rounded an integer. `given` may hold Python's own numbers, and records."""
    for field in converted.dtype.names or ():
        check_digits(name, given[field], converted[field])
    if given.dtype.kind not in "iuO" or converted.dtype.kind not in "fc":
        return
    is_large = np.abs(converted) >= 2.0 ** np.finfo(converted.dtype).nmant
    # NumPy would compare an integer with a float by rounding it again. Python does not.
    for was, now in zip(given[is_large].tolist(), converted[is_large].tolist()):
        if isinstance(was, Integral) and int(was) != now:
            raise InvalidValueError(
                f"{name}: {was} would lose digits as {converted.dtype}: convert it yourself if it may"
            )


def _check_bounds(name: str, a: object, dtype: np.dtype[Any]) -> None:
    """NumPy 1 would wrap the numbers that NumPy 2 refuses."""
    if dtype.kind not in "iu":
        return
    below, above = np.iinfo(dtype).min - 1, np.iinfo(dtype).max + 1
    for item in coerce(name, a, object).flat:
        number = item.item() if isinstance(item, np.generic) else item
        if isinstance(number, (int, float)) and (number <= below or number >= above):
            raise InvalidValueError(f"{name}: {number} is out of bounds for {dtype}")


def _parts(items: list[Any]) -> Iterator[Any]:
    """Takes sequences and tables apart, into lists of scalars of one type, and array-likes of one type."""
    kinds = dict.fromkeys(map(type, items))
    for kind in kinds:
        alike: list[Any] = items if len(kinds) == 1 else [item for item in items if type(item) is kind]
        if issubclass(kind, SCALARS):
            yield alike
        elif hasattr(kind, "columns"):
            yield from _parts([column for table in alike for column in _columns(table)])
        elif issubclass(kind, Sequence) and not (
            issubclass(kind, FLAT_SEQUENCES) or hasattr(kind, "__array__")
        ):
            yield from _parts(list(itertools.chain.from_iterable(alike)))
        else:
            yield from alike


def _columns(table: Any) -> list[Any]:
    if hasattr(table, "items"):  # pandas, whose names may repeat
        return [column for _, column in table.items()]
    return [table[column] if isinstance(column, str) else column for column in table.columns]


def _check_promotion(name: str, a: object, parts: list[Any], result: NDArray[Any]) -> None:
    """NumPy chose no integer type, which must be for the sake of floats, and cost no integer a digit."""
    integers = []
    for part in parts:
        if isinstance(part, list):
            own = np.array(part, object) if isinstance(part[0], Integral) else None
        else:
            own = result if part is a else coerce(name, part)
            if own.dtype.kind == "f" and not isinstance(getattr(part, "dtype", None), np.dtype):
                _check_column(name, part, own)
            own = own if own.dtype.kind in "iu" else None
        if own is not None and own.size:
            integers.append(own)

    if result.dtype.kind == "O":  # Any other object is refused by its type.
        for number in (int(end) for own in integers for end in (own.min(), own.max())):
            if not -(2**63) <= number < 2**64:
                raise InvalidTypeError(
                    f"{name}: an integer of {number.bit_length()} bits fits no integer type"
                )
    elif sum(own.size for own in integers) == result.size:
        raise InvalidTypeError(
            f"{name}: its integers would become {result.dtype}: give them one integer type"
        )
    else:
        for own in integers:
            check_digits(name, own, own.astype(result.dtype))


def _check_column(name: str, column: Any, floats: NDArray[Any]) -> None:
    """Another library's array gave these floats. Its own elements tell whether it holds integers."""
    if not (hasattr(column, "__array__") and isinstance(column, Iterable)):
        return
    is_gap = np.isnan(floats)
    if floats.ndim == 1 and is_gap.any() and not is_gap.all():
        element = next(itertools.islice(column, int(is_gap.argmin()), None))
        if isinstance(element.as_py() if hasattr(element, "as_py") else element, Integral):
            raise InvalidValueError(
                f"{name}: integers with a gap, here at {is_gap.argmax()}, would become {floats.dtype} and could "
                f"lose digits: fill or drop the gaps{OR_FLOATS}"
            )
    elif floats.ndim > 1 and hasattr(column, "__arrow_c_stream__"):  # Its elements are arrays, or structs.
        as_array(
            name, [list(row.values()) if isinstance(row, dict) else row for row in column if row is not None]
        )
