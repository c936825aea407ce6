"""From the arguments of a scan or a reduction to a job.

What the daemon checks is left to it, unless sizing a result needs it.
"""

from __future__ import annotations

import functools
import math
from typing import Any, SupportsIndex, Union

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _c, _queue
from ._builder import Builder, Engine, check_place, struct_of
from ._device import DeviceArray
from ._errors import InvalidTypeError, InvalidValueError, LimitError
from ._job import FILLS, WRITES, Element
from ._operands import (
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
    source_of,
    target_of,
)
from ._operator import Builtin, Operator, OperatorLike, builtin, check_converts, convert
from ._views import Shape, axis_of, integer, with_extent

Axes = Union[SupportsIndex, tuple[SupportsIndex, ...], None]

MOST_GROUPS = 1 << 31


class Description(Builder):
    """A scan or a reduction in the making. The constructor gives it all but its outputs."""

    out: Side | None = None
    segment_count: int | None = None  # if lines are cut; by heads or keys, the most there can be
    runs: tuple[str, Array] | None = None  # "heads" or "keys", and those
    init_room = 1 << 62  # the most runs that `init` has values for

    def __init__(
        self,
        kind: int,
        a: Source,
        axis: Axes,
        /,
        *,
        op: OperatorLike = "sum",
        exclusive: bool = False,
        reverse: bool = False,
        init: Any = None,
        skip_nan: bool = False,
        exact: bool = False,
        dtype: DTypeLike | None = None,
        acc_dtype: DTypeLike | None = None,
        engine: Engine = "auto",
        segment_length: SupportsIndex | None = None,
        offsets: Input | None = None,
        heads: Input | None = None,
        keys: Input | None = None,
        groups: Input | None = None,
        group_count: SupportsIndex | None = None,
        out: Target | None = None,
        **unknown: object,
    ) -> None:
        if unknown:
            raise InvalidTypeError(f"there is no option {next(iter(unknown))!r}: see help(scand.scan)")
        user_op = op if isinstance(op, Operator) else None
        if user_op is None and (type(a) is np.ndarray or isinstance(a, DeviceArray)):
            self.a: Side = a
        else:
            self.a = source_of("a", a, user_op.input_dtype if user_op else None)
        Builder.__init__(self, kind, engine, is_on_device(self.a))
        if out is not None:
            self.out = target_of("out", out, user_op.output_dtype if user_op else None)
            check_place(self.out, self.is_on_device)
            self.expect(self.out, may_work_in_place=kind == _c.SCAN)

        self._lay_out(kind, axis)
        if exclusive or reverse or skip_nan:
            self.job.struct.flags = (
                _c.EXCLUSIVE * bool(exclusive) | _c.REVERSE * bool(reverse) | _c.SKIP_NAN * bool(skip_nan)
            )
        if exact:
            self.job.struct.flags |= _c.EXACT
        if groups is None and group_count is not None:
            raise InvalidValueError("group_count needs groups")
        if not (segment_length is offsets is heads is keys is groups is None):
            self._cut(
                group_count,
                segment_length=segment_length,
                offsets=offsets,
                heads=heads,
                keys=keys,
                groups=groups,
            )
        if isinstance(op, Operator):
            self._use_operator(op, dtype, acc_dtype, init)
        else:
            self._use_builtin(builtin(op), dtype, acc_dtype, init)

    # ---- Shapes ----

    def _lay_out(self, kind: int, axis: Axes) -> None:
        """Sets `shape` and `line`: a's shape once `line_rank` axes are merged into one, and which that is."""
        shape = self.a.shape
        if axis is None:
            self.shape: Shape = (math.prod(shape),)
            self.line, self.line_rank = 0, len(shape)
        else:
            axes = self._axes(kind, axis)
            first = axes[0] if axes else 0
            if axes and axes[-1] - first >= len(axes):
                a = self.packed(self.a, self.a.dtype) if isinstance(self.a, (Indexed, Fields)) else self.a
                later = [d for d in range(first, len(shape)) if d not in axes]
                self.a = a.transpose([*range(first), *axes, *later])
            shape, end = self.a.shape, first + len(axes)
            self.shape = (*shape[:first], math.prod(shape[first:end]), *shape[end:])
            self.line, self.line_rank = first, len(axes)
        self.lay_out(self.shape, self.line)

    def _axes(self, kind: int, axis: Axes) -> list[int]:
        rank = len(self.a.shape)
        axes = [
            axis_of(given, rank)
            for given in (axis if isinstance(axis, tuple) and kind == _c.REDUCE else (axis,))
        ]
        if len(set(axes)) < len(axes):
            raise InvalidValueError(f"axis: {axis} names one twice")
        return sorted(axes) if rank else []

    def _cut(self, group_count: SupportsIndex | None, **ways: Any) -> None:
        given = [name for name, value in ways.items() if value is not None]
        if len(given) > 1:
            raise InvalidValueError(f"{given[0]} and {given[1]}: lines are cut in one way at most")
        name = given[0]
        if self.line_rank != 1 and len(self.shape) > 1:
            raise InvalidValueError(f"{name}: lines along a tuple of axes cannot be cut")
        if name in ("heads", "keys"):
            self._cut_into_runs(name, array_of(name, ways[name]))
        elif name == "groups":
            self._cut_into_groups(integers_of(name, ways[name], "biu"), group_count)
        elif name == "offsets":
            self._cut_at_offsets(integers_of(name, ways[name]))
        else:
            length = integer(name, ways[name])
            if length < 1:
                raise InvalidValueError(f"segment_length must be 1 or more, not {length}")
            self.job.struct.segment_length = min(length, 1 << 62)
            self.segment_count = -(-self.shape[self.line] // length)

    def _cut_at_offsets(self, offsets: Array) -> None:
        if offsets.ndim != 1 or offsets.size == 0:
            raise InvalidValueError(
                f"offsets must be a vector that starts with 0, not of shape {offsets.shape}"
            )
        self.add_integers("offsets", offsets)
        self.segment_count = self.job.struct.segment_count = offsets.size - 1

    def _cut_into_runs(self, name: str, marks: Array) -> None:
        self._check_marks(name, marks, self.a.shape, self.shape)
        if name == "keys" and marks.dtype.kind in "mM":  # Only their bits count.
            self.marks = Element(marks.dtype.newbyteorder("="), marks.dtype.alignment, _c.I64)
        else:
            self.marks = element_of(name, marks.dtype)
        self.segment_count, self.runs = self.shape[self.line], (name, marks)
        if marks.ndim == 1 < len(self.shape):  # Every line has the same.
            marks = broadcast(name, marks[(..., *[None] * (len(self.extents) - self.axis - 1))], self.extents)
            self.may_lose_room, self.job.fill_axis = True, self.line
        self.add(name, marks, self.extents, self.marks)

    def _cut_into_groups(self, groups: Array, count: SupportsIndex | None) -> None:
        self._check_marks("groups", groups, *[self.a.shape] * (len(self.shape) == 1))
        self.segment_count = count_groups("group_count", count, groups)
        add_groups(self, "groups", groups, self.segment_count)

    def _check_marks(self, name: str, marks: Array, *other_shapes: Shape) -> None:
        length = self.shape[self.line]
        if marks.shape not in ((length,), *other_shapes):
            raise InvalidValueError(
                f"{name} has the shape {marks.shape}, and a has {self.a.shape}: a line needs {length}"
            )

    def _make_room_for_runs(self, room: int) -> None:
        """Has the job number its runs, which it can only if all lines have the same."""
        assert self.runs
        name, marks = self.runs
        if marks.ndim > 1 and len(self.shape) > 1:
            raise InvalidValueError(
                f"{name} must be one vector for all lines, not of shape {marks.shape}, "
                "to give each run a total or an init"
            )
        self.job.struct.segment_count = min(room, self.init_room)
        self.job.room_limit = "init has values" if self.init_room <= room else "out has room"
        if isinstance(marks, np.ndarray):
            self.job.room = "segment_count", functools.partial(_most_runs, name, marks)

    def _shape_of_totals(self, count: int | None) -> Shape:
        return with_extent(self.shape, self.line, *[] if count is None else [count])

    # ---- Types ----

    def _use_builtin(self, found: Builtin, dtype: Any, acc_dtype: Any, init: Any) -> None:
        given = element_of("a", self.a.dtype)
        if dtype is not None:
            self.output = element_of("dtype", dtype)
        elif self.out is not None:
            self.output = element_of("out", self.out.dtype)
            # As in NumPy, what an integer `out` cannot hold is lost at the end, not at each step.
            if acc_dtype is None and found.output is None and self.output.dtype.kind in "biu":
                acc_dtype = found.common_accumulator(_known(given.dtype), self.output.dtype)
                if init is None and acc_dtype != self.output.dtype:
                    init = found.identity_within(self.output.dtype, acc_dtype)
        else:
            output = found.default_output(_known(given.dtype))
            self.output = given if output == _known(given.dtype) else ELEMENTS[output]
        accumulator = found.default_accumulator(_known(given.dtype), _known(self.output.dtype))
        if self.job.struct.flags & _c.EXACT and accumulator.kind == "f" and found.name == "sum":
            accumulator = np.dtype(np.float64)  # so that `init` is not rounded
        if acc_dtype is not None or self.output.dtype.kind in "biu":  # Floats are left to the daemon.
            named = accumulator if acc_dtype is None else acc_dtype
            accumulator, _, self.job.struct.acc_type, _ = element_of("acc_dtype", named)
        if self.out is not None:
            is_real = element_of("out", self.out.dtype).dtype.kind != "c"
            if is_real and self.output.dtype.kind == "c":
                raise InvalidTypeError(f"out has {self.out.dtype}, which cannot hold {self.output.dtype}")
        self.job.struct.op = found.handle
        self.add_side("in", self.a, self.a.shape, self.shape[self.line], given)
        if found.gives_positions:
            self._check_holds_positions()
        if init is not None:
            if not found.takes_init:
                raise InvalidValueError(f"init: {found.name} takes none")
            self._start_from(init, ELEMENTS[_known(accumulator)])

    def _check_holds_positions(self) -> None:
        length = self.shape[self.line]
        last = min(self.job.struct.segment_length or length, length) - 1
        for dtype in (self.output.dtype, *(() if self.out is None else (self.out.dtype,))):
            if dtype.kind not in "iu" or np.iinfo(dtype).max < last:
                raise InvalidTypeError(f"positions need an integer type that holds {last}, not {dtype}")

    def _use_operator(self, op: Operator, dtype: Any, acc_dtype: Any, init: Any) -> None:
        if dtype is not None or acc_dtype is not None:
            raise InvalidValueError("an Operator gives the job its types, so leave out dtype and acc_dtype")
        self.use(op)
        self.output = struct_of(op.output_dtype)
        self.add_side("in", self.a, self.a.shape, self.shape[self.line], struct_of(op.input_dtype))
        if init is not None:
            self._start_from(init, struct_of(op.acc_dtype))

    # ---- init ----

    def _start_from(self, init: Any, accumulator: Element) -> None:
        """A scalar or a list is judged by its values, and an array by its type."""
        dtype = accumulator.dtype
        if isinstance(init, DeviceArray) or (isinstance(init, np.ndarray) and init.ndim):
            values = array_of("init", init)
            if dtype.kind not in "fc" or _known(values.dtype).kind != dtype.kind:  # A float may be rounded.
                check_converts("init", _known(values.dtype), dtype)
            if isinstance(values, DeviceArray) and accumulator.number:
                accumulator = element_of("init", values.dtype)  # The daemon converts it.
            self._start_each_from(values, accumulator)
        elif (value := convert("init", init, dtype)).ndim:
            self._start_each_from(value, accumulator)
        else:
            self.job.struct.init = value.tobytes()
            self.job.struct.init_type = 0 if dtype.names else ELEMENTS[dtype].number

    def _start_each_from(self, values: Array, element: Element) -> None:
        count = self.segment_count
        if self.runs:
            along = self.line - len(self.shape)
            if -along <= values.ndim and values.shape[along] != 1:
                self.init_room = count = self.segment_count = values.shape[along]
            else:
                self.init_room = self.shape[self.line]
            self._make_room_for_runs(self.init_room)
        shape = with_extent(self.extents, self.axis, 1 if count is None else count)
        self.add(
            "inits", broadcast("init", values, self._shape_of_totals(count)), shape, element, name="init"
        )

    # ---- Outputs ----

    def _output(self, shape: Shape, dtype: np.dtype[Any], given: Side | None) -> Any:
        """Without a given one, it makes one where `a` lies."""
        if given is not None:
            if given.shape != shape:
                raise InvalidValueError(f"out has the shape {given.shape}, and the result has {shape}")
            return given
        if self.is_on_device:
            return self.new_array(shape, dtype)
        if len(shape) > 1 and shape == self.a.shape == self.extents and isinstance(self.a, np.ndarray):
            return np.empty_like(self.a, dtype)  # in a's order, so that both are walked alike
        return np.empty(shape, dtype)

    def add_scan(self) -> Any:
        output = self._output(self.shape, self.output.dtype, self.out)
        self.add_side("out", output, self.shape, self.shape[self.line], self.output, WRITES)
        return output

    def add_scan_with_initial(self) -> Any:
        """An exclusive scan, and each line's total after it."""
        length, lines = self.shape[self.line], (slice(None),) * self.line
        output = self._output(with_extent(self.shape, self.line, length + 1), self.output.dtype, self.out)
        if isinstance(output, Indexed):
            raise InvalidTypeError("out cannot be indexed with include_initial")
        self.job.struct.flags |= _c.EXCLUSIVE
        scan, totals = output[(*lines, slice(length))], output[(*lines, slice(length, None))]
        self.add_side("out", scan, self.shape, length, self.output, WRITES)
        self.add("totals", totals, with_extent(self.extents, self.axis, 1), self.output, WRITES)
        return output

    def add_totals(self, field: str) -> Any:
        """One for each line or segment. For runs, `trim` gives those that were written."""
        given, count, use = self.out if field == "out" else None, self.segment_count, WRITES
        if self.runs and count is not None:
            if given is not None and len(given.shape) == len(self.shape):
                count = given.shape[self.line]
            self._make_room_for_runs(count)
            use = FILLS
        shape, length = self._shape_of_totals(count), 1 if count is None else count
        output = self._output(shape, self.output.dtype, given)
        if field == "out":
            self.add_side(field, output, shape, length, self.output, use)
        else:
            self.add(field, output, with_extent(self.extents, self.axis, length), self.output, use)
        return output

    def add_run_keys(self) -> Array:
        keys = self.new_array((self.job.struct.segment_count,), self.marks.dtype)
        self.add("run_keys", keys, keys.shape, self.marks, FILLS)
        return keys


def _known(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type whose rules NumPy knows, and which holds all its values."""
    return _c.DTYPES[_c.F32] if dtype.names and dtype == _c.BFLOAT16 else dtype


def count_groups(name: str, given: SupportsIndex | None, keys: Array) -> int:
    """By default the largest key and one, which takes a job to find, since an earlier one may write the keys."""
    if given is not None:
        count = integer(name, given)
        if count < 0:
            raise InvalidValueError(f"{name} is {count}, which is negative")
    elif keys.size:
        search = Description(_c.REDUCE, keys, None, op="max")
        search.is_on_device = False
        largest = search.add_totals("out")
        _queue.run(search.job)
        count = max(int(largest) + 1, 0)
    else:
        count = 0
    if count > MOST_GROUPS:
        cause = f"a key of {count - 1} is" if given is None else f"{name}: {count} groups are"
        raise LimitError(f"{cause} past the limit of 2^31 groups: pandas.factorize numbers keys from 0")
    return count


def add_groups(builder: Builder, name: str, keys: Array, count: int) -> None:
    builder.add("groups", keys, (keys.size,), element_of(name, keys.dtype), name=name)
    builder.job.struct.segment_count = count
    builder.job.indices += (("groups", name),)


def _most_runs(name: str, marks: NDArray[Any]) -> int:
    if name == "heads":
        return int(np.count_nonzero(marks)) + 1
    parts = (marks.real, marks.imag) if marks.dtype.kind == "c" else (marks,)
    keys = (part.reshape(-1).view(f"u{part.itemsize}") for part in parts)  # They are compared bit for bit.
    return sum(int(np.count_nonzero(bits[1:] != bits[:-1])) for bits in keys) + 1
