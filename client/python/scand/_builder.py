"""Gives a job its arrays. One that the daemon cannot take as it lies is copied by a job that runs before."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _c
from ._coerce import FOR_OBJECTS
from ._device import DeviceArray, device_empty
from ._errors import InvalidTypeError, InvalidValueError, LimitError
from ._job import READS, UPDATES, WRITES, AnyJob, Element, Job, Operand, without_repeats
from ._lent import LentBlock
from ._operands import (
    ARRAYS,
    ELEMENTS,
    Array,
    Fields,
    Indexed,
    Part,
    Side,
    arrays_of,
    broadcast,
    element_of,
    is_on_device,
    leaves,
    parts_of,
)
from ._operator import Operator, converts_safely
from ._views import (
    Shape,
    View,
    around,
    broadcast_strides,
    may_overlap,
    merged,
    packed_strides,
    restride,
    with_extent,
)

Engine = Literal["auto", "cpu", "gpu"]

ENGINES = {"auto": _c.ENGINE_AUTO, "cpu": _c.ENGINE_CPU, "gpu": _c.ENGINE_GPU}
LARGEST_RECORD = 128


class Builder:
    """A job in the making. Call `expect` and `lay_out` before any array is added."""

    outs: Sequence[Array] = ()  # the caller's own, which an input may overlap
    may_work_in_place = False
    may_pack = True  # unless this is the job that would
    may_lose_room = False  # so that a packed array needs its strides spelt out
    input_name = "a"

    def __init__(self, kind: int, engine: Engine, is_on_device: bool) -> None:
        """`is_on_device` says where new outputs lie."""
        self.job: AnyJob = Job(kind)
        self.is_on_device = is_on_device
        if engine != "auto":
            if not isinstance(engine, str) or engine not in ENGINES:
                raise InvalidValueError(f"engine: {engine!r} is none of {', '.join(ENGINES)}")
            self.job.struct.engine = ENGINES[engine]

    def expect(self, out: Side, may_work_in_place: bool) -> None:
        if isinstance(out, ARRAYS):
            self.outs, self.may_work_in_place = (out,), may_work_in_place
            return
        self.outs = arrays_of(out)
        self.may_work_in_place = may_work_in_place and not any(isinstance(p, Indexed) for p in parts_of(out))

    def lay_out(self, shape: Shape, axis: int = 0, record: Element | None = None) -> None:
        """Sets `extents` and `axis`, with dimensions merged if there are too many."""
        struct = self.job.struct
        words = (record.dtype.itemsize // record.word,) if record and record.word else ()
        if record:
            struct.record_size = record.word or record.dtype.itemsize
        if len(shape) + len(words) > _c.MAX_RANK:
            shape, axis = around(shape, axis), 1
        self.extents, self.axis = shape, axis
        struct.rank, struct.axis = len(shape) + len(words), axis
        struct.extents[: struct.rank] = shape + words

    def use(self, op: Operator) -> None:
        registration = op._registered()
        self.job.struct.op = registration.handle
        self.job.kept.append(registration)

    def new_array(self, shape: Shape, dtype: np.dtype[Any]) -> Array:
        return new_array(shape, dtype, self.is_on_device)

    # ---- One array ----

    def add(
        self, field: str, array: Array, shape: Shape, element: Element, use: int = READS, name: str = ""
    ) -> None:
        """To the job it has this shape. `name` is the caller's for it, if that is not the field's."""
        self._add(Operand(name or field, getattr(self.job.struct, field), shape, element, use), array)

    def add_integers(self, field: str, array: Array) -> None:
        self._add_integers(field, getattr(self.job.struct, field), array)

    def _add_integers(self, name: str, place: _c.Array, array: Array) -> None:
        element = element_of(name, np.int32 if array.itemsize < 4 else array.dtype)
        if isinstance(array, DeviceArray) and array.dtype != element.dtype:
            array = self.packed(array, element.dtype)
        self._add(Operand(name, place, (array.size,), element), array)

    def _add(self, operand: Operand, array: Array, may_be_out: bool = False) -> None:
        must_be_copied = False
        for out in self.outs if operand.use == READS else ():
            must_be_copied |= _clash(array, out, may_be_out and self.may_work_in_place)
        if isinstance(array, np.ndarray):
            if operand.use != READS and array.dtype.names:
                must_be_copied = _may_hide_fields(array)
            if self.may_lose_room:
                operand.set_strides(packed_strides(operand.shape, operand.element.dtype.itemsize))
            self.job.add_array(operand, array, must_be_copied)
        elif array.dtype != operand.element.dtype:
            raise InvalidTypeError(
                f"{operand.name}: the job needs {operand.element.dtype}, not a device array of {array.dtype}"
                + ": convert it first" * (operand.use == READS)
            )
        elif must_be_copied or not self._point_at(operand, array):
            if operand.use != READS:
                raise InvalidValueError(
                    f"{operand.name}: a job cannot write a device array that is not aligned to its type, or "
                    f"has no strides for the shape {operand.shape}: assign to it afterwards"
                )
            if not self.may_pack:
                raise LimitError(
                    f"a copy has {_c.MAX_RANK} dimensions at most, unlike one of shape {array.shape}"
                )
            copy = self.packed(without_repeats(array) if array.shape == operand.shape else array, array.dtype)
            self._point_at(operand, broadcast(operand.name, copy, array.shape))

    def _point_at(self, operand: Operand, array: Any) -> bool:
        view: View = array._view
        is_packed = view.strides == (view.itemsize,)  # the usual case, which is spared the arithmetic
        strides = () if is_packed else restride(view.shape, view.strides, operand.shape)
        if strides is None or not _is_aligned(array, operand.element):
            return False
        place = operand.place
        place.buffer, offset = array._block.hand_to(self.job, operand.name)
        place.offset = offset + view.start
        place.type = operand.element.number
        if strides:
            operand.set_strides(strides)
        return True

    def packed(self, side: Side, dtype: np.dtype[Any]) -> Array:
        copy, jobs = temporary(side, dtype)
        self.job.before += jobs
        return copy

    # ---- The input and the output ----

    def add_side(
        self, field: str, side: Side, whole: Shape, length: int, element: Element, use: int = READS
    ) -> None:
        """`field` is "in" or "out". Broadcast to `whole`, the side has `length` elements along the axis."""
        struct, name = self.job.struct, self.input_name if use == READS else "out"
        shape = (
            self.extents
            if length == self.extents[self.axis]
            else with_extent(self.extents, self.axis, length)
        )
        if isinstance(side, ARRAYS) and side.shape == whole:
            self._add(Operand(name, getattr(struct, field), shape, element, use), side, True)
        elif not isinstance(side, Fields):
            operand, index = Operand(name, getattr(struct, field), shape, element, use), f"{field}_index"
            length = self._add_part(operand, side, whole, getattr(struct, index), (index, "index"))
            setattr(struct, f"{field}_length", length)
        elif len(side.parts) <= _c.MAX_FIELDS:
            self._add_fields(field, side, whole, shape, use)
        elif use == READS:
            self.add_side(field, self.packed(side, side.dtype), whole, length, element)
        else:
            raise LimitError(f"out: {len(side.parts)} fields are past the limit of {_c.MAX_FIELDS}")

    def _add_fields(self, field: str, fields: Fields, whole: Shape, shape: Shape, use: int) -> None:
        entries = (_c.FieldArray * len(fields.parts))()
        setattr(self.job.struct, f"{field}_fields", entries)
        setattr(self.job.struct, f"{field}_field_count", len(entries))
        for k, (entry, (name, part, dtype)) in enumerate(zip(entries, fields.parts)):
            operand = Operand(name, entry.array, shape, ELEMENTS[dtype], use)
            names = f"{field}_fields[{k}].index", f"{name}.index"
            entry.length = self._add_part(operand, part, whole, entry.index, names)

    def _add_part(
        self, operand: Operand, part: Part, whole: Shape, index: _c.Array, names: tuple[str, str]
    ) -> int:
        """Returns the length of an array that the job indexes, or else 0."""
        if isinstance(part, Indexed):
            lengths = around(with_extent(part.array.shape, part.axis, part.index.size), part.axis)
            if part.shape == whole and lengths == around(operand.shape, self.axis):
                length = part.array.shape[part.axis]
                operand.shape = with_extent(operand.shape, self.axis, length)
                operand.use = READS if operand.use == READS else UPDATES
                self._add(operand, part.array)
                self._add_integers(names[1], index, part.index)
                self.job.indices += (names,)
                if 0 in with_extent(part.array.shape, part.axis):  # Empty rows would leave the index unread.
                    self.packed(Indexed(np.broadcast_to(False, length), part.index), np.dtype(bool))
                return length
            if operand.use != READS:
                raise InvalidValueError(f"{operand.name} can be indexed only along the axis of the job")
            part = self.packed(part, part.dtype)
        if part.shape != whole:
            broadcast(operand.name, part, whole)  # for its check
            if self.is_on_device and isinstance(part, np.ndarray):  # Each use would cross the bus.
                host, part = part, device_empty(part.shape, operand.element.dtype)
                self.job.before += (copy_job(host, part, is_new=True, is_exact=True, name=operand.name),)
        self._add(operand, broadcast(operand.name, part, whole), True)
        return 0


def check_place(out: Side, on_device: bool) -> None:
    for array in arrays_of(out):
        if isinstance(array, DeviceArray) != on_device:
            raise InvalidTypeError(f"out must be on the {'device' if on_device else 'host'}, as a is")


def new_array(shape: Shape, dtype: np.dtype[Any], on_device: bool) -> Array:
    return device_empty(shape, dtype) if on_device else np.empty(shape, dtype)


def _view_of(array: Array) -> View:
    if isinstance(array, DeviceArray):
        view, block = array._view, array._block
        return view._replace(start=block.address + view.start) if isinstance(block, LentBlock) else view
    return View(array.ctypes.data, array.shape, array.strides, array.itemsize)


def _clash(array: Array, out: Array, may_be_same: bool) -> bool:
    """Whether the daemon might refuse an output for overlapping an input."""
    if array is out:
        return not may_be_same
    if isinstance(array, DeviceArray) or isinstance(out, DeviceArray):
        one, other = getattr(array, "_block", None), getattr(out, "_block", None)
        if one is not other and not (isinstance(one, LentBlock) and isinstance(other, LentBlock)):
            return False
    elif not np.may_share_memory(array, out):
        return False
    read, written = _view_of(array), _view_of(out)
    return not may_be_same if read == written else may_overlap(read, written)


def _is_aligned(array: Array, element: Element) -> bool:
    """An array on the host need not be, since it can be staged."""
    return (
        isinstance(array, np.ndarray)
        or not math.gcd(_view_of(array).start, *array.strides) % element.alignment
    )


def _may_hide_fields(array: NDArray[Any]) -> bool:
    """The gaps in a view such as a[["x", "z"]] hold other fields, which writing whole records would spoil.

    Those in the very type that the memory was made for are padding. A device array has no other kind.
    """
    owner: Any = array
    while getattr(owner, "base", None) is not None:
        owner = owner.base
    return getattr(owner, "dtype", None) is not array.dtype and _has_gaps(array.dtype)


def _has_gaps(dtype: np.dtype[Any]) -> bool:
    members = [dtype[name] for name in dtype.names or ()]
    is_filled = not members or sum(member.itemsize for member in members) == dtype.itemsize
    return not is_filled or any(_has_gaps(member.base) for member in members)


# ---- Copies ----


def record_of(name: str, dtype: np.dtype[Any]) -> Element:
    """Elements that move as bytes, whatever they mean."""
    if dtype.hasobject or not dtype.itemsize:
        raise InvalidTypeError(
            f"{name}: only plain data of a fixed size can be moved, which {dtype} is not"
            + FOR_OBJECTS * dtype.hasobject
        )
    return Element(dtype, 1, word=math.gcd(dtype.itemsize, 16) if dtype.itemsize > LARGEST_RECORD else 0)


def struct_of(dtype: np.dtype[Any]) -> Element:
    """One of an operator's types."""
    return Element(dtype, dtype.alignment)


def is_alike(a: np.dtype[Any], b: np.dtype[Any]) -> bool:
    """But for the order of their bytes."""
    return a == b or a.newbyteorder("=") == b.newbyteorder("=")


def _elements(name: str, source: Side, target: Side, is_exact: bool) -> tuple[Element, Element]:
    """The daemon converts numbers. All else is records to it, which NumPy may convert on the host."""
    given, wanted = source.dtype, target.dtype
    if all(dtype.kind in "biufc" or dtype == _c.BFLOAT16 for dtype in (given, wanted)) and not (
        is_exact or is_alike(given, wanted)
    ):
        return element_of(name, given), element_of("out", wanted)
    record = record_of(name, given)
    if given != wanted and not is_exact and is_on_device(source) and is_on_device(target):
        raise InvalidTypeError(
            f"{name}: the device converts only numbers, not {given} to {wanted}: convert it on the host"
        )
    if not converts_safely(given, wanted):
        raise InvalidTypeError(f"{name}: {given} cannot safely become {wanted}: convert it yourself")
    record = record_of("out", wanted) if is_on_device(target) or not is_on_device(source) else record
    return record, record


def _walk(name: str, source: Side, target: Side, may_merge: bool) -> tuple[Shape, int]:
    """A copy's dimensions, and its axis, along which lies any index."""
    parts, shape = parts_of(target) + parts_of(source), target.shape
    for part in parts:
        if isinstance(part, Indexed) and part.shape == shape:
            return with_extent(part.array.shape, part.axis, part.index.size), part.axis
    arrays = [part for part in parts if not isinstance(part, Indexed)]
    if len(shape) < 2 or not may_merge or len(arrays) < len(parts):
        return shape or (1,), 0
    return merged(shape, [broadcast_strides(name, a.shape, a.strides, shape) for a in arrays]), 0


def _one_for_each_place(builder: Builder, source: Side, target: Indexed) -> Indexed:
    """A long record moves in words, so where the index repeats, all its entries must bring the same one."""
    index, axis = target.index, target.axis
    winners = Indexed(builder.new_array((target.array.shape[axis],), np.dtype(np.int64)), index)
    builder.job.before += (copy_job(np.arange(index.size).reshape(index.shape), winners, is_new=True),)
    if isinstance(source, ARRAYS) and index.ndim == 1:
        rows = broadcast(builder.input_name, source, target.shape)
    else:
        rows = new_array(target.shape, source.dtype, is_on_device(source))
        builder.job.before += (copy_job(source, rows, is_new=True, name=builder.input_name),)
        rows = rows.reshape(with_extent(target.array.shape, axis, index.size))
    return Indexed(rows, builder.packed(winners, winners.dtype), axis)


def copy_job(
    source: Side,
    target: Side,
    op: Operator | None = None,
    engine: Engine = "auto",
    *,
    is_new: bool = False,
    is_exact: bool = False,
    name: str = "a",
) -> AnyJob:
    """Broadcasts the source to the target, which `is_new` if it is the job's own, and nothing can overlap it.

    A copy that `is_exact` converts only on the host, where a loss of digits is noticed.
    """
    builder, shape = Builder(_c.COPY, engine, is_on_device(target)), target.shape
    builder.input_name = name
    if not is_new:
        builder.expect(target, may_work_in_place=True)
    if op:
        builder.use(op)
        read, written = struct_of(op.input_dtype), struct_of(op.output_dtype)
    else:
        read, written = _elements(name, source, target, is_exact)
    if read.number and not all(_is_aligned(array, written) for array in builder.outs):
        source = builder.packed(source, target.dtype)  # Records need no alignment.
        read = written = record_of("out", target.dtype)
    if written.word and isinstance(target, Indexed):
        source = _one_for_each_place(builder, source, target)
    is_plain = not (op or read.number)
    builder.may_pack = not (is_new and is_plain and isinstance(source, DeviceArray) and source.shape == shape)
    builder.lay_out(*_walk(name, source, target, may_merge=not op), record=read if is_plain else None)
    length = builder.extents[builder.axis]
    builder.add_side("in", source, shape, length, read)
    builder.add_side("out", target, shape, length, written, WRITES)
    return builder.job


def temporary(side: Side, dtype: np.dtype[Any]) -> tuple[Array, tuple[AnyJob, ...]]:
    """A packed array where the side lies, and the jobs that copy that into it."""
    copy = new_array(side.shape, dtype, is_on_device(side))
    if not isinstance(side, Fields):
        return copy, (copy_job(side, copy, is_new=True),)
    return copy, tuple(
        copy_job(part, target, is_new=True, is_exact=True, name=name)
        for (name, part, _), (_, target, _) in zip(side.parts, leaves("", copy, dtype))
    )
