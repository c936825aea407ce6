"""Arithmetic on shapes and strides, for what NumPy cannot do: without the elements, or without a copy."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from ._errors import AxisError, InvalidIndexError, InvalidTypeError, InvalidValueError

Shape = tuple[int, ...]


class View(NamedTuple):
    start: int  # of the first element, in bytes
    shape: Shape
    strides: Shape
    itemsize: int

    def bounds(self) -> tuple[int, int]:
        reaches = [(extent - 1) * stride for extent, stride in zip(self.shape, self.strides)]
        before, after = sum(min(r, 0) for r in reaches), sum(max(r, 0) for r in reaches)
        return self.start + before, self.start + after + self.itemsize

    def steps(self) -> list[int]:
        """The strides that are ever taken."""
        return [stride for extent, stride in zip(self.shape, self.strides) if extent > 1]


def integer(name: str, value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise InvalidTypeError(f"{name} must be an integer, not {value!r}") from None


def axis_of(axis: Any, rank: int) -> int:
    """As in NumPy, a scalar passes for a vector."""
    number = integer("axis", axis)
    if not -(rank or 1) <= number < (rank or 1):
        raise AxisError(f"axis {number} is out of bounds for array of dimension {rank}")
    return number % (rank or 1)


def with_extent(shape: Shape, axis: int, *extents: int) -> Shape:
    return (*shape[:axis], *extents, *shape[axis + 1 :])


def up_to(count: int, axis: int) -> tuple[slice, ...]:
    """The subscript for so many elements along an axis."""
    return (*[slice(None)] * axis, slice(count))


def around(shape: Shape, axis: int) -> Shape:
    """Three dimensions, of which the axis is the second."""
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


def packed_strides(shape: Shape, itemsize: int) -> Shape:
    return tuple(math.prod(shape[d + 1 :]) * itemsize for d in range(len(shape)))


def restride(shape: Shape, strides: Sequence[int], wanted: Shape) -> Shape | None:
    """The strides of the same elements in another shape, or None if that takes a copy."""
    if shape == wanted:
        return tuple(strides)
    if 0 in shape:
        return (0,) * len(wanted)
    dimensions = [(extent, stride) for extent, stride in zip(shape, strides) if extent > 1]
    found, left, stride = [], 1, 0  # `left` blocks, `stride` apart, have yet to be given a dimension
    for extent in reversed(wanted):
        while left % extent:
            outer, outer_stride = dimensions.pop()
            if left > 1 and outer_stride != left * stride:
                return None
            left, stride = left * outer, stride if left > 1 else outer_stride
        found.append(stride)
        left, stride = left // extent, stride * extent
    return tuple(reversed(found))


def merged(shape: Shape, arrays: Sequence[Shape]) -> Shape:
    """The fewest dimensions in which arrays of this shape can all be walked, given the strides of each."""
    extents: list[int] = []
    outer: Shape = ()
    for extent, strides in zip(shape, zip(*arrays)):
        if extent == 1:
            continue
        if outer == tuple(extent * stride for stride in strides):
            extents[-1] *= extent
        else:
            extents.append(extent)
        outer = strides
    return tuple(extents) or (1,)


def broadcast_strides(name: str, shape: Shape, strides: Sequence[int], wanted: Shape) -> Shape:
    added = len(wanted) - len(shape)
    if added < 0 or any(extent not in (1, other) for extent, other in zip(shape, wanted[added:])):
        raise InvalidValueError(f"{name} has the shape {shape}, which does not broadcast to {wanted}")
    return (0,) * added + tuple(stride if extent > 1 else 0 for extent, stride in zip(shape, strides))


def subscript(view: View, key: tuple[Any, ...]) -> View:
    """NumPy's basic indexing: by integers, slices, None and an ellipsis."""
    ellipses = [k for k, item in enumerate(key) if item is ...]
    unnamed = len(view.shape) - sum(item is not None and item is not ... for item in key)
    if unnamed < 0 or len(ellipses) > 1:
        raise InvalidIndexError(f"too many indices for an array of shape {view.shape}")
    at = ellipses[0] if ellipses else len(key)
    dimensions = zip(view.shape, view.strides)
    start, shape, strides = view.start, [], []
    for item in (*key[:at], *[slice(None)] * unnamed, *key[at + 1 :]):
        extent, stride = (1, 0) if item is None else next(dimensions)
        chosen = _choose(slice(None) if item is None else item, extent)
        if isinstance(chosen, int):
            start += chosen * stride
        else:
            start += chosen.start * stride
            shape.append(len(chosen))
            strides.append(chosen.step * stride if len(chosen) > 1 else stride)
    return View(view.start if 0 in shape else start, tuple(shape), tuple(strides), view.itemsize)


def _choose(item: Any, extent: int) -> int | range:
    try:
        if isinstance(item, bool) or getattr(item, "dtype", None) == bool:
            raise TypeError
        chosen: int | range = range(extent)[item]
    except IndexError:
        raise InvalidIndexError(f"index {item} is out of bounds for an axis of {extent} elements") from None
    except ValueError as failure:
        raise InvalidValueError(str(failure)) from None
    except TypeError:
        raise InvalidTypeError(
            f"a device array takes integers, slices, None and ..., or just a name or an array, not {item!r}"
        ) from None
    return chosen


def may_overlap(a: View, b: View) -> bool:
    """False only if the daemon, whose test is cautious, is sure to agree."""
    (a_begin, a_end), (b_begin, b_end) = a.bounds(), b.bounds()
    if 0 in a.shape + b.shape or a_end <= b_begin or b_end <= a_begin:
        return False
    # Two fields of one array, or two columns, keep to different parts of a common period.
    period = math.gcd(*a.steps(), *b.steps())
    return not period or not a.itemsize <= (b.start - a.start) % period <= period - b.itemsize
