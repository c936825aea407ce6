"""The functions that move elements and fold none: copies, gathers, scatters, selects and repeats."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _c, _queue
from ._builder import (
    LARGEST_RECORD,
    Builder,
    Engine,
    check_place,
    copy_job,
    is_alike,
    new_array,
    record_of,
    struct_of,
    temporary,
)
from ._calls import runs, runs_anywhere
from ._coerce import as_array
from ._describe import Description
from ._device import DeviceArray, device_zeros
from ._errors import InvalidIndexError, InvalidTypeError, InvalidValueError, LimitError
from ._job import FILLS, WRITES, AnyJob, Element, Job
from ._memory import layout
from ._operands import (
    ARRAYS,
    ELEMENTS,
    Array,
    Fields,
    Indexed,
    Input,
    Side,
    Source,
    Target,
    array_of,
    broadcast,
    element_of,
    integers_of,
    is_on_device,
    leaves,
    own_dtype,
    size_of,
    source_of,
    target_of,
    trim,
)
from ._operator import Operator
from ._views import axis_of, restride, up_to, with_extent

POSITION = ELEMENTS[np.dtype(np.int64)]
MOST_ELEMENTS = 1 << 40

# ---- Copies ----


@runs_anywhere
def copy(
    a: Source,
    dtype: DTypeLike | None = None,
    out: Target | None = None,
    *,
    op: Operator | None = None,
    engine: Engine = "auto",
) -> AnyJob:
    """A packed copy of `a`, converted to `dtype`, or with each element put through op's load and store.

    `a` is broadcast to `out`, which may lie on the host or on the device wherever `a` does. Both may be
    `Indexed`, and for an operator's struct have an array for each field, as in `scan`.
    """
    if op is not None and not isinstance(op, Operator):
        raise InvalidTypeError(f"op must be a scand.Operator, not {op!r}")
    if dtype is not None and (op or out is not None):
        raise InvalidValueError("op or out gives the copy its type, so leave out dtype")
    source = source_of("a", a, op.input_dtype if op else None)
    if out is not None:
        target = target_of("out", out, op.output_dtype if op else None)
        return copy_job(source, target, op, engine).yielding(lambda _: out)
    wanted = op.output_dtype if op else source.dtype if dtype is None else layout((), dtype)[1]
    result = new_array(source.shape, wanted, is_on_device(source))
    return copy_job(source, result, op, engine, is_new=True).yielding(lambda _: result)


@runs
def take(
    a: Input,
    index: Input,
    axis: SupportsIndex | None = 0,
    out: Array | None = None,
    *,
    engine: Engine = "auto",
) -> Job[Any, DeviceArray]:
    """Like numpy.take, but along the first axis by default. A negative index is an error."""
    job, result = _take(array_of("a", a), index, axis, out, engine)
    is_scalar = out is None and isinstance(result, np.ndarray) and not result.ndim
    return job.yielding(lambda _: result[()] if is_scalar else result)


def _take(
    source: Side, index: Input, axis: SupportsIndex | None, out: Any, engine: Engine, is_roomy: bool = False
) -> tuple[AnyJob, Any]:
    """The job, and what it fills: `out`, or as much of that as is needed if it `is_roomy`."""
    before: tuple[AnyJob, ...] = ()
    size = size_of(source)
    # A copy is made in the job's turn, since an earlier job may yet write the source.
    if not isinstance(source, ARRAYS) or (
        axis is None and restride(source.shape, source.strides, (size,)) is None
    ):
        source, before = temporary(source, source.dtype)
    rows = Indexed(source.reshape(size), index) if axis is None else Indexed(source, index, axis)
    if out is None:
        target: Side = new_array(rows.shape, rows.dtype, is_on_device(rows))
    else:
        if is_roomy and isinstance(out, ARRAYS) and out.ndim > rows.axis:
            out = out[up_to(rows.index.size, rows.axis)]
        target = target_of("out", out)
        check_place(target, is_on_device(rows))
        if target.shape != rows.shape:
            raise InvalidValueError(f"out has the shape {target.shape}, and the result has {rows.shape}")
    job = copy_job(rows, target, engine=engine, is_new=out is None)
    job.before = before + job.before
    return job, target if out is None else out


@runs_anywhere
def put(
    a: Array, index: Input, values: Source, axis: SupportsIndex = 0, *, engine: Engine = "auto"
) -> AnyJob:
    """Writes `values`, broadcast, where `take(a, index, axis)` reads: by default, `a[index] = values`.

    A negative index is an error, after which `a` may be partly written. If one repeats, any of its values stays.
    """
    target = target_of("a", Indexed(a, index, axis))
    return copy_job(_values(values, target), target, engine=engine, name="values")


def _values(values: Any, target: Side) -> Side:
    """As in NumPy's assignments, scalars and lists must fit the target's type, and leading 1s are dropped."""
    if isinstance(values, np.generic) and values.dtype.kind in "iuf" and target.dtype.kind in "iu":
        values = values.item()
    is_plain = isinstance(values, (int, float, complex, str, bytes, tuple, list, range))
    source = as_array("values", values, target.dtype) if is_plain else source_of("values", values)
    while isinstance(source, ARRAYS) and source.ndim > len(target.shape) and len(source) == 1:
        source = source[0, ...]
    return source


# ---- Selects ----


class Selection(Builder):
    """A select in the making, over all of `source`. The constructor gives it all but its outputs."""

    def __init__(
        self, source: Side | None, keep: Array | Operator, engine: Engine, out: Side | None = None
    ) -> None:
        lead: Any = keep if source is None else source
        super().__init__(_c.SELECT, engine, is_on_device(lead))
        self.size = self.job.struct.room = size_of(lead)
        if out is not None:
            check_place(out, self.is_on_device)
            self.expect(out, may_work_in_place=True)
        if isinstance(keep, Operator):
            self.use(keep)
            self.element = struct_of(keep.input_dtype)
            self.lay_out((self.size,))
        else:
            self.element = POSITION if source is None else record_of("a", source.dtype)
            self.lay_out((self.size,), record=None if source is None else self.element)
            self.add("mask", keep, self.extents, element_of("mask", keep.dtype))
            if isinstance(keep, np.ndarray) and out is None:
                self.job.room = "room", lambda: int(np.count_nonzero(keep))
        if source is not None:
            self.add_side("in", source, source.shape, self.size, self.element)

    def add_new(self, field: str, element: Element, use: int = FILLS) -> Array:
        output = self.new_array(self.extents, element.dtype)
        self.add(field, output, self.extents, element, use)
        return output


def _mask(given: object) -> Array:
    if callable(given) or isinstance(given, (str, Operator)):
        raise InvalidTypeError(
            f"a mask is an array, such as a > 2, not a {type(given).__name__}; "
            'select also takes a test in C, such as scand.Operator("bool keep(double x) { return x > 2; }")'
        )
    return array_of("mask", given)


def _tested(a: Source, op: Operator, engine: Engine) -> tuple[Side, Array | Operator]:
    """A select writes what it reads. So if `a` must be converted for `keep`, a mask moves its own elements."""
    source = source_of("a", a, op.input_dtype)
    dtype = own_dtype(a, op.input_dtype)
    if dtype == op.input_dtype:
        return source, op
    mask = (device_zeros if is_on_device(source) else np.zeros)(size_of(source), bool)
    mask[_queue.run(_positions(source, op, engine))] = True
    source = source_of("a", a, dtype if dtype.names else None)
    if isinstance(source, Fields):
        source, jobs = temporary(source, dtype)
        for job in jobs:
            _queue.run(job)
    return source, mask


def _chosen(a: Source, keep: Input | Operator, engine: Engine) -> tuple[Side, Array | Operator]:
    if isinstance(keep, Operator):
        return _tested(a, keep, engine)
    source, mask = source_of("a", a), _mask(keep)
    if mask.shape not in (source.shape, (size_of(source),)):
        raise InvalidValueError(f"mask has the shape {mask.shape}, and a has {source.shape}")
    return source, mask


def _room(source: Side, keep: Array | Operator, out: object) -> Side:
    dtype = source.dtype if isinstance(out, (Mapping, tuple)) else None
    target = target_of("out", out, keep.input_dtype if isinstance(keep, Operator) else dtype)
    if len(target.shape) != 1:
        raise InvalidValueError(f"out must be a vector, not of shape {target.shape}")
    if not isinstance(keep, Operator) and not is_alike(target.dtype, source.dtype):
        raise InvalidTypeError(f"out has {target.dtype}, and a has {source.dtype}: a select converts nothing")
    return target


def _select(source: Side, keep: Array | Operator, out: object, engine: Engine) -> AnyJob:
    target = None if out is None else _room(source, keep, out)
    if not isinstance(keep, Operator) and isinstance(target, Fields):
        return _select_fields(source, keep, target, engine).yielding(lambda n: trim(out, n, is_ours=False))
    if not isinstance(keep, Operator) and record_of("a", source.dtype).word:
        return _take_rows(source, flatnonzero(keep, engine=engine), None, out, engine)
    selection = Selection(source, keep, engine, target)
    if target is None:
        kept = selection.add_new("out", selection.element)
        return selection.job.yielding(lambda count: trim(kept, count))
    selection.job.struct.room = target.shape[0]
    selection.add_side("out", target, target.shape, target.shape[0], selection.element, FILLS)
    return selection.job.yielding(lambda count: trim(out, count, is_ours=False))


def _select_fields(source: Side, mask: Array, target: Fields, engine: Engine) -> AnyJob:
    """Without an operator each field is a job. They read copies, since one may write what the next needs."""
    (records, before), (marks, more) = temporary(source, source.dtype), temporary(mask, mask.dtype)
    *others, job = (
        _select(field, marks, part, engine)
        for (_, field, _), (_, part, _) in zip(leaves("a", records, records.dtype), target.parts)
    )
    job.before = (*before, *more, *others, *job.before)
    return job


def _take_rows(source: Side, positions: Array, axis: int | None, out: object, engine: Engine) -> AnyJob:
    """For what a select or a repeat cannot move itself."""
    job, result = _take(source, positions, axis, out, engine, is_roomy=True)
    return job.yielding(lambda _: result)


@runs
def select(
    a: Source, keep: Input | Operator, out: Target | None = None, *, engine: Engine = "auto"
) -> Job[NDArray[Any], DeviceArray]:
    """A vector of the elements of `a` that are kept, in order.

    `keep` is an Operator with a function `keep`, or a mask of a's shape, which is zero for the others.
    `out` may be `a`, or longer than it need be, and the part that was filled is returned.
    """
    return _select(*_chosen(a, keep, engine), out, engine)


@runs
def partition(
    a: Source, keep: Input | Operator, *, engine: Engine = "auto"
) -> Job[tuple[NDArray[Any], NDArray[Any]], tuple[DeviceArray, DeviceArray]]:
    """What `select` returns, and the other elements, also in order."""
    source, chooser = _chosen(a, keep, engine)
    if not isinstance(chooser, Operator) and record_of("a", source.dtype).word:
        raise LimitError(f"a partition's elements have {LARGEST_RECORD} bytes at most: use compress twice")
    selection = Selection(source, chooser, engine)
    size = selection.job.struct.others_room = selection.size
    kept = selection.add_new("out", selection.element)
    others = selection.add_new("others", selection.element, WRITES)
    return selection.job.yielding(lambda count: (trim(kept, count), trim(others, size - count)))


@runs
def flatnonzero(
    mask: Source, *, op: Operator | None = None, engine: Engine = "auto"
) -> Job[NDArray[Any], DeviceArray]:
    """Like numpy.flatnonzero. With `op`, the positions of the elements for which its `keep` holds."""
    if op is not None and not isinstance(op, Operator):
        raise InvalidTypeError(f"op must be a scand.Operator, not {op!r}")
    return _positions(source_of("a", mask, op.input_dtype) if op else None, op or _mask(mask), engine)


def _positions(source: Side | None, keep: Array | Operator, engine: Engine) -> AnyJob:
    selection = Selection(source, keep, engine)
    positions = selection.add_new("positions", POSITION)
    return selection.job.yielding(lambda count: trim(positions, count))


@runs_anywhere
def compress(
    mask: Input,
    a: Input,
    axis: SupportsIndex | None = None,
    out: Array | None = None,
    *,
    engine: Engine = "auto",
) -> AnyJob:
    """Like numpy.compress. Without an axis the mask may also have a's shape. `out` is as in `select`."""
    marks, source = _mask(mask), array_of("a", a)
    along = None if axis is None else axis_of(axis, source.ndim)
    if marks.ndim != 1 and (along is not None or marks.shape != source.shape):
        raise InvalidValueError(f"mask must be a vector, not of shape {marks.shape}")
    if source.ndim == 1:
        source = source[: len(marks)]
    if marks.size == source.size and (along is None or source.ndim < 2):
        return _select(source, marks, out, engine)
    positions = flatnonzero(marks, engine=engine)
    length = source.size if along is None or not source.ndim else source.shape[along]
    if marks.size > length and len(positions) and int(positions[-1]) >= length:
        raise InvalidIndexError(f"mask[{int(positions[-1])}] is set, but there are {length} to choose from")
    return _take_rows(source, positions, along, out, engine)


# ---- Repeats ----


@runs
def repeat(
    a: Input, counts: Input, axis: SupportsIndex | None = None, *, engine: Engine = "auto"
) -> Job[NDArray[Any], DeviceArray]:
    """Like numpy.repeat. An array of counts is summed at once, even by `submit`, to size the result."""
    source, times = array_of("a", a), integers_of("counts", counts, "biu")
    along = None if axis is None else axis_of(axis, source.ndim)
    if source.ndim < 2:
        source, along = source.reshape(source.size), None
    length = source.size if along is None else source.shape[along]
    if times.ndim > 1 or times.size not in (1, length):
        raise InvalidValueError(f"counts has the shape {times.shape}, and there are {length} to repeat")
    record = record_of("a", source.dtype)
    if isinstance(counts, (int, np.generic)):
        return _repeat_evenly(source, int(counts), along, engine)
    offsets, total = _offsets(broadcast("counts", times, (length,)), is_on_device(source))
    moves_itself = along is None and not record.word
    builder = Builder(_c.REPEAT, engine, is_on_device(source))
    builder.lay_out((total,), record=record if moves_itself else None)
    builder.add_integers("offsets", offsets)
    builder.job.struct.segment_count = length
    element = record if moves_itself else POSITION
    result = builder.new_array((total,), element.dtype)
    builder.add("out", result, result.shape, element, WRITES)
    if not moves_itself:  # Without an input, a repeat gives each element's position.
        job = _take_rows(source, result, along, None, engine)
        job.before = (builder.job, *job.before)
        return job
    builder.add_side("in", source, source.shape, length, record)
    return builder.job.yielding(lambda _: result)


def _repeat_evenly(source: Array, count: int, axis: int | None, engine: Engine) -> AnyJob:
    """A copy of a view with one more dimension, whose stride is 0."""
    if count < 0:
        raise InvalidValueError(f"counts is {count}, which is negative")
    _check_total(max(source.size, 1) * count)
    last = source.ndim - 1 if axis is None else axis
    spread = with_extent(source.shape, last, source.shape[last], count)
    shape = (
        (math.prod(spread),) if axis is None else with_extent(source.shape, axis, source.shape[axis] * count)
    )
    result = new_array(shape, source.dtype, is_on_device(source))
    repeats = broadcast("a", source[(*[slice(None)] * (last + 1), None)], spread)
    return copy_job(repeats, result.reshape(spread), engine=engine, is_new=True).yielding(lambda _: result)


def _offsets(counts: Array, on_device: bool) -> tuple[Array, int]:
    """The offsets of the segments, where the repeat will run, and the last of them."""
    summing = Description(_c.SCAN, counts, None, dtype=np.int64)
    summing.is_on_device = on_device
    offsets = summing.add_scan_with_initial()
    _queue.run(summing.job)
    checking = Description(_c.REDUCE, counts, None, op="or", dtype=np.int64)
    checking.is_on_device = False
    bits = checking.add_totals("out")
    _queue.run(checking.job)
    if not 0 <= bits < MOST_ELEMENTS:  # One look at all their bits clears the counts of a usual call.
        found = counts.numpy() if isinstance(counts, DeviceArray) else counts
        if found.min() < 0:
            at = np.argmax(found < 0)
            raise InvalidValueError(f"counts[{at}] is {found[at]}, which is negative")
        _check_total(sum(found.tolist()))
    return offsets, _check_total(int(offsets[-1]) % 2**64)


def _check_total(total: int) -> int:
    if total > MOST_ELEMENTS:
        raise LimitError(f"counts: {total} elements are past the limit of 2^40")
    return total


# ---- What a device array's subscripts do ----


def assign(target: Array, values: Any, is_new: bool = False, name: str = "values") -> None:
    _queue.run(copy_job(_values(values, target), target, is_new=is_new, name=name))


def _rows(a: DeviceArray, key: Any) -> tuple[DeviceArray, Array]:
    """The index or the mask, and `a` with the dimensions that a mask covers made one, which may copy it."""
    index = array_of("index", key) if len(key) else integers_of("index", key, "biu")
    if index.dtype.kind in "SU":
        raise InvalidTypeError(
            f"a device array gives one field at a time, not {key!r}: an operator takes a dict of them"
        )
    is_mask = index.dtype.kind == "b"
    if not a.ndim or (is_mask and index.shape != a.shape[: index.ndim]):
        raise InvalidIndexError(f"an index of shape {index.shape} does not fit an array of shape {a.shape}")
    if not is_mask:
        return a, index
    return a.reshape(index.size, *a.shape[index.ndim :]), index.reshape(index.size)


def get_items(a: DeviceArray, key: Any) -> Any:
    rows, index = _rows(a, key)
    return compress(index, rows, 0) if index.dtype.kind == "b" else take(rows, index)


def set_items(a: DeviceArray, key: Any, values: Any) -> None:
    rows, index = _rows(a, key)
    put(rows, flatnonzero(index) if index.dtype.kind == "b" else index, values)
    if rows._block is not a._block:
        assign(a, rows.reshape(a.shape))
