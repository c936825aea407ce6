"""Scans and reductions."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, SupportsIndex, TypedDict

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _c
from ._builder import Engine
from ._calls import runs
from ._describe import Axes, Description
from ._device import DeviceArray
from ._errors import InvalidTypeError, InvalidValueError
from ._job import Job
from ._operands import Array, Input, Source, Target, element_of, trim
from ._operator import OperatorLike

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Options(TypedDict, total=False):
    op: OperatorLike
    reverse: bool
    init: Any
    skip_nan: bool
    exact: bool
    dtype: DTypeLike | None
    acc_dtype: DTypeLike | None
    engine: Engine
    out: Target | None


class ReduceOptions(Options, total=False):
    segment_length: SupportsIndex | None
    offsets: Input | None
    heads: Input | None
    keys: Input | None
    groups: Input | None
    group_count: SupportsIndex | None


class ScanOptions(ReduceOptions, total=False):
    exclusive: bool


@runs
def cumsum(
    a: Source,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike | None = None,
    out: Target | None = None,
    *,
    include_initial: bool = False,
    groups: Input | None = None,
    group_count: SupportsIndex | None = None,
) -> Job[NDArray[Any], DeviceArray]:
    """Like numpy.cumsum. Floats are summed in double precision, and rounded once.

    As there, an integer `dtype` is also the type to sum in, so it truncates each float first.
    With `include_initial`, as in numpy.cumulative_sum, each line starts with a 0 and is one longer.
    With `groups`, as in `scan`, each element gets the running sum of its own group.
    """
    if include_initial and groups is not None:
        raise InvalidValueError("include_initial and groups: use scan_with_totals, with exclusive=True")
    sums_in_dtype = dtype is not None and element_of("dtype", dtype).dtype.kind in "biu"
    acc_dtype = dtype if sums_in_dtype else None
    description = Description(
        _c.SCAN, a, axis, dtype=dtype, acc_dtype=acc_dtype, out=out, groups=groups, group_count=group_count
    )
    output = description.add_scan_with_initial() if include_initial else description.add_scan()
    return description.job.yielding(lambda _: output if out is None else out)


@runs
def scan(
    a: Source, axis: SupportsIndex | None = None, **options: Unpack[ScanOptions]
) -> Job[NDArray[Any], DeviceArray]:
    """The running results of `op` along an axis of `a`, or over all of it, flattened, if there is no axis.

    op              "sum" (the default), "prod", "min", "max", "and", "or", "xor", "any", "all", "count",
                    "argmin", "argmax", "logsumexp" or "mean"; the ufunc for one, such as np.maximum; or an
                    Operator
    exclusive       Leave each element out of its own result.
    reverse         Go from the last element to the first.
    init            Fold this in first, in each line or segment. An array gives each its own: it is broadcast
                    to the shape that `reduce` returns.
    skip_nan        Count a NaN as the operator's identity.
    exact           Round a sum or mean of floats once, so that it has the same bits on any engine.
    dtype           The result's type: by default that of `out`, or else what NumPy would give.
    acc_dtype       The type to compute in: by default the result's, but double for sums and products of floats.
                    As in NumPy, an integer `out` alone narrows only what is stored; integers then wrap.
    engine          "auto", "cpu" or "gpu"
    out             The array to fill and return. It may be `a`, or overlap it.

    One of these cuts every line into segments, each of which starts afresh:

    segment_length  Every so many elements.
    offsets         At these positions, from 0 up to a line's length.
    heads           Wherever this vector is not zero.
    keys            Wherever this vector changes. Without totals or an array as `init`, these two may also
                    have a's shape.
    groups          A vector of integers in any order. Segment j is the elements whose group is j.
    group_count     How many groups there are: by default, the largest and one.

    `a` and `out` may be `Indexed`. For an Operator's struct each may also be a dict with an array for each
    field, or a tuple of them in order. The fields of `a` are broadcast, so a scalar is a parameter.
    """
    description = Description(_c.SCAN, a, axis, **options)
    output = _given_or(options, description.add_scan())
    return description.job.yielding(lambda _: output)


@runs
def scan_with_totals(
    a: Source, axis: SupportsIndex | None = None, **options: Unpack[ScanOptions]
) -> Job[tuple[NDArray[Any], Any], tuple[DeviceArray, DeviceArray]]:
    """What `scan` returns, and each line's or segment's total, shaped as by `reduce`, from one job."""
    description = Description(_c.SCAN, a, axis, **options)
    output, totals = _given_or(options, description.add_scan()), description.add_totals("totals")
    finish = functools.partial(trim, axis=description.line) if description.runs else _as_scalar
    return description.job.yielding(lambda count: (output, finish(totals, count)))


@runs
def reduce(a: Source, axis: Axes = None, **options: Unpack[ReduceOptions]) -> Job[Any, DeviceArray]:
    """The result of `op` on each line along an axis of `a` or a tuple of them, or else on all of it.

    The options are those of `scan`, but for `exclusive`. With segments the result has an element for each
    along the axis; otherwise it lacks the axis, and on the host is a scalar if no other is left.
    By heads or keys, `out` may be longer than it need be, and the part that was filled is returned.
    """
    description = Description(_c.REDUCE, a, axis, **options)
    totals, is_ours = _given_or(options, description.add_totals("out")), description.out is None
    if description.runs:
        return description.job.yielding(
            functools.partial(trim, totals, is_ours=is_ours, axis=description.line)
        )
    return description.job.yielding(lambda count: _as_scalar(totals, count) if is_ours else totals)


@runs
def reduce_by_key(
    a: Source, keys: Input, axis: SupportsIndex | None = None, **options: Unpack[Options]
) -> Job[tuple[NDArray[Any], NDArray[Any]], tuple[DeviceArray, DeviceArray]]:
    """The key of each run of equal `keys`, and what `reduce(a, axis, keys=keys)` returns."""
    if keys is None:
        raise InvalidTypeError("keys must be an array, not None")
    description = Description(_c.REDUCE, a, axis, keys=keys, **options)
    totals, is_ours = _given_or(options, description.add_totals("out")), description.out is None
    run_keys, line = description.add_run_keys(), description.line
    return description.job.yielding(lambda count: (trim(run_keys, count), trim(totals, count, is_ours, line)))


def _given_or(options: Options, output: Array) -> Any:
    """The caller gets back `out` itself, whatever the job made of it."""
    return output if options.get("out") is None else options["out"]


def _as_scalar(totals: Array, _count: int) -> Any:
    return totals[()] if isinstance(totals, np.ndarray) and totals.ndim == 0 else totals
