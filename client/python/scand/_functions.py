"""Scans and reductions. Each function describes its job, which is then run, or submitted."""

from __future__ import annotations

import functools
import inspect
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, Callable, Protocol, SupportsIndex, TypedDict, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _c, _queue
from ._describe import Array, Axes, Description, Engine, Input, element_of, trim
from ._device import DeviceArray
from ._errors import InvalidTypeError
from ._job import Device_co, Host_co, Job
from ._operator import OperatorLike

if TYPE_CHECKING:
    from typing_extensions import Concatenate, ParamSpec, Unpack

    P = ParamSpec("P")
    Host = TypeVar("Host")
    Device = TypeVar("Device")

    class Function(Protocol[P, Host_co, Device_co]):
        """Its results lie where `a` does."""

        @overload
        def __call__(self, a: DeviceArray, *args: P.args, **kwargs: P.kwargs) -> Device_co: ...
        @overload
        def __call__(self, a: ArrayLike, *args: P.args, **kwargs: P.kwargs) -> Host_co: ...


class Options(TypedDict, total=False):
    op: OperatorLike
    reverse: bool
    init: Any
    skip_nan: bool
    dtype: DTypeLike | None
    acc_dtype: DTypeLike | None
    engine: Engine
    out: Array | None


class ReduceOptions(Options, total=False):
    segment_length: SupportsIndex | None
    offsets: Input | None
    heads: Input | None
    keys: Input | None


class ScanOptions(ReduceOptions, total=False):
    exclusive: bool


_describers: dict[object, Callable[..., Job[Any, Any]]] = {}


def _runs(describe: Callable[Concatenate[Input, P], Job[Host, Device]]) -> Function[P, Host, Device]:
    @functools.wraps(describe)
    def function(*args: Any, **kwargs: Any) -> Any:
        return _queue.run(describe(*args, **kwargs))

    _describers[function] = describe
    function.__dict__["__signature__"] = inspect.signature(describe).replace(
        return_annotation=inspect.Signature.empty
    )
    return function


@_runs
def cumsum(
    a: Input, axis: SupportsIndex | None = None, dtype: DTypeLike | None = None, out: Array | None = None
) -> Job[NDArray[Any], DeviceArray]:
    """Like numpy.cumsum. Floats are summed in double precision, and rounded once.

    As there, an integer `dtype` is also the type to sum in, so it truncates each float first.
    """
    sums_in_dtype = dtype is not None and element_of("dtype", dtype).dtype.kind in "biu"
    description = Description(
        _c.SCAN, a, axis, dtype=dtype, acc_dtype=dtype if sums_in_dtype else None, out=out
    )
    output = description.add_scan()
    return description.job.yielding(lambda _: output)


@_runs
def scan(
    a: Input, axis: SupportsIndex | None = None, **options: Unpack[ScanOptions]
) -> Job[NDArray[Any], DeviceArray]:
    """The running results of `op` along an axis of `a`, or over all of it, flattened, if there is no axis.

    op              "sum" (the default), "prod", "min", "max", "and", "or", "xor", "any", "all", "count",
                    "argmin", "argmax" or "logsumexp"; the ufunc for one, such as np.maximum; or an Operator
    exclusive       Leave each element out of its own result.
    reverse         Go from the last element to the first.
    init            Fold this in first, in each line or segment. It is read at once, even by `submit`.
    skip_nan        Count a NaN as the operator's identity.
    dtype           The result's type: by default that of `out`, or else what NumPy would give.
    acc_dtype       The type to compute in: by default the result's, but double for sums and products of floats.
                    As in NumPy, an integer `out` alone narrows nothing until the results are stored, and wrap.
    engine          "auto", "cpu" or "gpu"
    out             The array to fill and return. It may be `a`, or overlap it.

    One of these cuts lines into segments, each of which starts afresh:

    segment_length  Every so many elements of a vector.
    offsets         At these positions in a vector, from 0 up to its length.
    heads           Wherever this array, of a's shape, is not zero.
    keys            Wherever this array, of a's shape, changes.
    """
    description = Description(_c.SCAN, a, axis, **options)
    output = description.add_scan()
    return description.job.yielding(lambda _: output)


@_runs
def scan_with_totals(
    a: Input, axis: SupportsIndex | None = None, **options: Unpack[ScanOptions]
) -> Job[tuple[NDArray[Any], Any], tuple[DeviceArray, DeviceArray]]:
    """What `scan` returns, and each line's or segment's total, shaped as by `reduce`, from one job."""
    description = Description(_c.SCAN, a, axis, **options)
    output, totals = description.add_scan(), description.add_totals("totals")
    finish = trim if description.is_cut_into_runs else _as_scalar
    return description.job.yielding(lambda count: (output, finish(totals, count)))


@_runs
def reduce(a: Input, axis: Axes = None, **options: Unpack[ReduceOptions]) -> Job[Any, DeviceArray]:
    """The result of `op` on each line along an axis of `a` or a tuple of them, or else on all of it.

    The options are those of `scan`, but for `exclusive`. With segments the result is a vector, with an
    element for each; otherwise it lacks the axis, and on the host is a scalar if no other is left.
    By heads or keys, `out` may be longer than it need be, and the part that was filled is returned.
    """
    description = Description(_c.REDUCE, a, axis, **options)
    totals, is_ours = description.add_totals("out", description.out), description.out is None
    if description.is_cut_into_runs:
        return description.job.yielding(lambda count: trim(totals, count, is_ours))
    return description.job.yielding(lambda count: _as_scalar(totals, count) if is_ours else totals)


@_runs
def reduce_by_key(
    a: Input, keys: Input, **options: Unpack[Options]
) -> Job[tuple[NDArray[Any], NDArray[Any]], tuple[DeviceArray, DeviceArray]]:
    """The key of each run of equal `keys`, and what `reduce(a, keys=keys)` returns."""
    if keys is None:
        raise InvalidTypeError("keys must be an array, not None")
    description = Description(_c.REDUCE, a, None, keys=keys, **options)
    totals, is_ours = description.add_totals("out", description.out), description.out is None
    run_keys = description.add_run_keys()
    return description.job.yielding(lambda count: (trim(run_keys, count), trim(totals, count, is_ours)))


def _as_scalar(totals: Array, _count: int) -> Any:
    return totals[()] if isinstance(totals, np.ndarray) and totals.ndim == 0 else totals


@overload
def submit(
    function: Function[P, Any, Device], /, a: DeviceArray, *args: P.args, **kwargs: P.kwargs
) -> Future[Device]: ...
@overload
def submit(
    function: Function[P, Host, Any], /, a: ArrayLike, *args: P.args, **kwargs: P.kwargs
) -> Future[Host]: ...
def submit(function: Any, /, *args: Any, **kwargs: Any) -> Future[Any]:
    """Starts `function(*args, **kwargs)`, a scan or reduction of this package's, and returns its future.

    Jobs run in order, so one may read what the last wrote; leave their arrays alone until they are done.
    `cancel` stops a job even once it has started, and `concurrent.futures.wait` then tells when the daemon
    has let go of its arrays. Callbacks run on a thread of scand's, which must not wait for another future.
    """
    if not callable(function) or function not in _describers:
        names = ", ".join(describe.__name__ for describe in _describers.values())
        raise InvalidTypeError(
            f"the first argument must be one of scand's {names}, not {type(function).__name__}"
        )
    return _queue.submit(_describers[function](*args, **kwargs))
