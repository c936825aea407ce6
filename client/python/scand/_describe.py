"""From a call's arguments to a job. What the daemon checks is left to it, unless sizing a result needs it."""

from __future__ import annotations

import functools
import math
import operator
from typing import Any, Literal, NamedTuple, SupportsIndex, Union

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _c, _device
from ._coerce import as_array
from ._device import DeviceArray
from ._errors import AxisError, InvalidTypeError, InvalidValueError
from ._job import AnyJob, Job, clashes
from ._operator import Builtin, Operator, OperatorLike, builtin, check_converts, convert, typed

Array = Union[NDArray[Any], DeviceArray]
Input = Union[ArrayLike, DeviceArray]
Engine = Literal["auto", "cpu", "gpu"]
Shape = tuple[int, ...]
Axes = Union[SupportsIndex, tuple[SupportsIndex, ...], None]

ENGINES = {"auto": _c.ENGINE_AUTO, "cpu": _c.ENGINE_CPU, "gpu": _c.ENGINE_GPU}


class Element(NamedTuple):
    """A type, as NumPy and a job name it. Under a user's operator a job names none."""

    dtype: np.dtype[Any]
    number: int = 0


ELEMENTS = {dtype: Element(dtype, number) for number, dtype in _c.DTYPES.items()}


def element_of(name: str, dtype: Any) -> Element:
    try:
        return ELEMENTS[dtype]
    except (KeyError, TypeError):
        pass
    try:
        native = np.dtype(dtype).newbyteorder("=")
    except TypeError as failure:
        raise InvalidTypeError(f"{name}: {failure}") from None
    if native not in ELEMENTS:
        raise InvalidTypeError(
            f"{name}: {native} is none of bool, an integer, float16 to float64, complex64 and complex128"
            + ("; records need a scand.Operator" if native.names else "")
            + ("; convert it first, as with np.asarray(a, np.int64)" if native.kind == "O" else "")
        )
    return ELEMENTS[native]


def integer(name: str, value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise InvalidTypeError(f"{name} must be an integer, not {value!r}") from None


def operand(name: str, a: object) -> Array:
    return a if type(a) is np.ndarray or isinstance(a, DeviceArray) else as_array(name, a)


class Description:
    """A job in the making. The constructor gives it all but its outputs."""

    def __init__(
        self,
        kind: int,
        a: Input,
        axis: Axes,
        /,
        *,
        op: OperatorLike = "sum",
        exclusive: bool = False,
        reverse: bool = False,
        init: Any = None,
        skip_nan: bool = False,
        dtype: DTypeLike | None = None,
        acc_dtype: DTypeLike | None = None,
        engine: Engine = "auto",
        segment_length: SupportsIndex | None = None,
        offsets: Input | None = None,
        heads: Input | None = None,
        keys: Input | None = None,
        out: Array | None = None,
        **unknown: object,
    ) -> None:
        if unknown:
            raise InvalidTypeError(f"there is no option {next(iter(unknown))!r}: see help(scand.scan)")
        self.a = operand("a", typed(a, op.input_dtype) if isinstance(op, Operator) else a)
        self.out = out if out is None else self._check_out(out)
        self.inputs: dict[str, NDArray[Any]] = {}  # those on the host
        self.segment_count: int | None = None  # if lines are cut; by heads or keys, the most there can be
        self.is_cut_into_runs = False

        self._lay_out(kind, axis)
        struct = self.job.struct
        struct.flags = (
            _c.EXCLUSIVE * bool(exclusive) | _c.REVERSE * bool(reverse) | _c.SKIP_NAN * bool(skip_nan)
        )
        if not isinstance(engine, str) or engine not in ENGINES:
            raise InvalidValueError(f"engine: {engine!r} is none of {', '.join(ENGINES)}")
        struct.engine = ENGINES[engine]
        if not (segment_length is None and offsets is None and heads is None and keys is None):
            self._cut(segment_length=segment_length, offsets=offsets, heads=heads, keys=keys)
        if isinstance(op, Operator):
            self._use_operator(op, dtype, acc_dtype, init)
        else:
            self._use_builtin(builtin(op), dtype, acc_dtype, init)

    # ---- Shapes ----

    def _lay_out(self, kind: int, axis: Axes) -> None:
        """Sets `shape` and `axis`: those of `a` once the `line_rank` axes along which it works are merged."""
        axes = self._axes(kind, axis)
        first = axes[0] if axes else 0
        if axes and axes[-1] - first >= len(axes):
            if isinstance(self.a, DeviceArray):
                raise InvalidValueError(f"axis: those of a device array must be adjacent, unlike {axis}")
            self.a = np.moveaxis(self.a, axes, range(first, first + len(axes)))
        shape, end = self.a.shape, first + len(axes)
        self.shape: Shape = (*shape[:first], math.prod(shape[first:end]), *shape[end:])
        self.axis, self.line_rank = first, len(axes)

        if len(axes) == 1 and len(shape) <= _c.MAX_RANK:
            groups, job_axis = None, first
        elif len(self.shape) == 1:  # Its other arrays may have any rank.
            groups, job_axis = [slice(None)], 0
        elif len(self.shape) > _c.MAX_RANK:
            groups, job_axis = [slice(first), slice(first, end), slice(end, None)], 1
        else:
            groups, job_axis = [slice(d, d + 1) for d in range(len(shape))], first
            groups[first:end] = [slice(first, end)]
        self.job: AnyJob = Job(kind, shape, groups)
        self.job.struct.axis = job_axis

    def _axes(self, kind: int, axis: Axes) -> list[int]:
        rank = self.a.ndim
        if axis is None:
            return list(range(rank))
        axes = []
        for given in axis if isinstance(axis, tuple) and kind == _c.REDUCE else (axis,):
            number = integer("axis", given)
            if not -(rank or 1) <= number < (rank or 1):
                raise AxisError(f"axis {number} is out of bounds for array of dimension {rank}")
            axes.append(number % (rank or 1))
        if len(set(axes)) < len(axes):
            raise InvalidValueError(f"axis: {axis} names one twice")
        return sorted(axes) if rank else []

    def _cut(self, **ways: Any) -> None:
        given = [name for name, value in ways.items() if value is not None]
        if len(given) > 1:
            raise InvalidValueError(f"{given[0]} and {given[1]}: lines are cut in one way at most")
        name = given[0]
        if self.line_rank != 1 and len(self.shape) > 1:
            raise InvalidValueError(f"{name}: lines along a tuple of axes cannot be cut")
        if name in ("heads", "keys"):
            self._cut_into_runs(name, operand(name, ways[name]))
        elif len(self.shape) > 1:
            raise InvalidValueError(f"{name}: only a vector can be cut so, and a has the shape {self.shape}")
        elif name == "offsets":
            self._cut_at_offsets(operand(name, ways[name]))
        else:
            length = integer(name, ways[name])
            if length < 1:
                raise InvalidValueError(f"segment_length must be 1 or more, not {length}")
            self.job.struct.segment_length = min(length, 1 << 62)
            self.segment_count = -(-self.shape[0] // length)

    def _cut_at_offsets(self, offsets: Array) -> None:
        if offsets.ndim != 1 or offsets.size == 0:
            raise InvalidValueError(
                f"offsets must be a vector that starts with 0, not of shape {offsets.shape}"
            )
        if offsets.dtype.kind not in "iu":
            raise InvalidTypeError(f"offsets must be integers, not {offsets.dtype}")
        is_narrow = offsets.dtype.itemsize < 4 and isinstance(offsets, np.ndarray)
        self._add_input("offsets", offsets, element_of("offsets", np.int32 if is_narrow else offsets.dtype))
        self.segment_count = self.job.struct.segment_count = offsets.size - 1

    def _cut_into_runs(self, name: str, marks: Array) -> None:
        if marks.shape not in (self.a.shape, self.shape):
            raise InvalidValueError(f"{name} has the shape {marks.shape}, and a has {self.a.shape}")
        if name == "keys" and marks.dtype.kind in "mM":  # Only their bits count.
            self.marks = Element(marks.dtype.newbyteorder("="), _c.I64)
        else:
            self.marks = element_of(name, marks.dtype)
        self._add_input(name, marks, self.marks)
        self.segment_count, self.is_cut_into_runs = self.shape[self.axis], True

    # ---- Types ----

    def _use_builtin(self, found: Builtin, dtype: Any, acc_dtype: Any, init: Any) -> None:
        given = element_of("a", self.a.dtype)
        if dtype is not None:
            self.output = element_of("dtype", dtype)
        elif self.out is not None:
            self.output = element_of("out", self.out.dtype)
            # As in NumPy, what an integer `out` cannot hold is lost at the end, not at each step.
            if acc_dtype is None and found.output is None and self.output.dtype.kind in "biu":
                acc_dtype = found.common_accumulator(given.dtype, self.output.dtype)
                if init is None and acc_dtype != self.output.dtype:
                    init = found.identity_within(self.output.dtype, acc_dtype)
        else:
            self.output = ELEMENTS[found.default_output(given.dtype)]
        accumulator = found.default_accumulator(given.dtype, self.output.dtype)
        if acc_dtype is not None or self.output.dtype.kind in "biu":  # Floats are left to the daemon.
            named = accumulator if acc_dtype is None else acc_dtype
            accumulator, self.job.struct.acc_type = element_of("acc_dtype", named)
        if self.out is not None:
            is_real = element_of("out", self.out.dtype).dtype.kind != "c"
            if is_real and self.output.dtype.kind == "c":
                raise InvalidTypeError(f"out has {self.out.dtype}, which cannot hold {self.output.dtype}")
        self.job.struct.op = found.handle
        self._add_input("in", self.a, given)
        if found.gives_positions:
            if init is not None:
                raise InvalidValueError(f"init: {found.name} takes none")
            self._check_holds_positions()
        elif init is not None:
            self._start_from(convert("init", init, accumulator))

    def _check_holds_positions(self) -> None:
        length = self.shape[self.axis]
        last = min(self.job.struct.segment_length or length, length) - 1
        for dtype in (self.output.dtype, *(() if self.out is None else (self.out.dtype,))):
            if dtype.kind not in "iu" or np.iinfo(dtype).max < last:
                raise InvalidTypeError(f"positions need an integer type that holds {last}, not {dtype}")

    def _start_from(self, value: NDArray[Any]) -> None:
        if value.ndim:
            raise InvalidValueError(f"init must be one {value.dtype}, not an array of shape {value.shape}")
        self.job.struct.init = value.tobytes()
        self.job.struct.init_type = 0 if value.dtype.names else ELEMENTS[value.dtype].number

    def _use_operator(self, op: Operator, dtype: Any, acc_dtype: Any, init: Any) -> None:
        if dtype is not None or acc_dtype is not None:
            raise InvalidValueError("an Operator gives the job its types, so leave out dtype and acc_dtype")
        check_converts("a", self.a.dtype, op.input_dtype)
        if self.out is not None:
            check_converts("out", op.output_dtype, self.out.dtype)
        registration = op._registered()
        self.job.struct.op = registration.handle
        self.job.kept.append(registration)
        self.output = Element(op.output_dtype)
        self._add_input("in", self.a, Element(op.input_dtype))
        if init is not None:
            self._start_from(convert("init", init, op.acc_dtype))

    # ---- Arrays ----

    def _check_out(self, out: Array) -> Array:
        is_on_device = isinstance(self.a, DeviceArray)
        if not isinstance(out, DeviceArray if is_on_device else np.ndarray):
            wanted = "a DeviceArray, as a is" if is_on_device else "an ndarray, as a is on the host"
            raise InvalidTypeError(f"out must be {wanted}, not {type(out).__name__}")
        if isinstance(out, np.ndarray) and not out.flags.writeable:
            raise InvalidValueError("out is read-only")
        return out

    def _add(self, field: str, array: Array, element: Element, copy: bool = False) -> None:
        if isinstance(array, np.ndarray):
            self.job.add_array(field, array, element.dtype, element.number, copy)
        elif array.dtype == element.dtype:
            _device.add_to(self.job, field, array, element.number)
        else:
            raise InvalidTypeError(
                f"{field}: the job needs {element.dtype}, not a device array of {array.dtype}"
            )

    def _add_input(self, field: str, array: Array, element: Element) -> None:
        self._add(field, array, element)
        if isinstance(array, np.ndarray):
            self.inputs[field] = array

    def _add_output(self, field: str, element: Element, shape: Shape, given: Array | None = None) -> Array:
        """Without a given array, it makes one where `a` lies."""
        if given is not None:
            if given.shape != shape:
                raise InvalidValueError(f"out has the shape {given.shape}, and the result has {shape}")
            output = given
        elif isinstance(self.a, DeviceArray):
            output = _device.device_empty(shape, element.dtype)
        elif len(shape) > 1 and shape == self.a.shape and self.job.groups is None:
            output = np.empty_like(self.a, element.dtype)  # in a's order, so that both are walked alike
        else:
            output = np.empty(shape, element.dtype)

        seen: Array = output if given is None else operand("out", output)
        must_be_copied = False
        if isinstance(seen, np.ndarray):
            if len(shape) < len(self.shape):  # To the job a line's total keeps its axes.
                seen = seen[(*(slice(None),) * self.axis, *(None,) * self.line_rank, ...)]
            if given is not None:
                is_scan = self.job.struct.kind == _c.SCAN
                must_be_copied = any(
                    clashes(seen, x, is_scan and name == "in") for name, x in self.inputs.items()
                )
        self._add(field, seen, element, must_be_copied)
        return output

    def add_scan(self) -> Array:
        return self._add_output("out", self.output, self.shape, self.out)

    def add_totals(self, field: str, given: Array | None = None) -> Array:
        """One for each line or segment. For runs, `trim` gives those that were written."""
        if self.segment_count is None:
            return self._add_output(
                field, self.output, self.shape[: self.axis] + self.shape[self.axis + 1 :], given
            )
        if len(self.shape) > 1:
            raise InvalidValueError(
                f"only a vector has totals by heads or keys, and a has the shape {self.shape}"
            )
        if self.is_cut_into_runs:
            if given is not None and given.ndim == 1:
                self.segment_count = given.size
            self.job.struct.segment_count, self.job.runs_field = self.segment_count, field
            for name in self.inputs.keys() & {"heads", "keys"}:
                self.job.count_runs = functools.partial(_most_runs, name, self.inputs[name])
        return self._add_output(field, self.output, (self.segment_count,), given)

    def add_run_keys(self) -> Array:
        return self._add_output("run_keys", self.marks, (self.job.struct.segment_count,))


def _most_runs(name: str, marks: NDArray[Any]) -> int:
    if name == "heads":
        return int(np.count_nonzero(marks)) + 1
    parts = (marks.real, marks.imag) if marks.dtype.kind == "c" else (marks,)
    keys = (part.reshape(-1).view(f"u{part.itemsize}") for part in parts)  # They are compared bit for bit.
    return sum(int(np.count_nonzero(bits[1:] != bits[:-1])) for bits in keys) + 1


def trim(totals: Array, count: int, is_ours: bool = True) -> Array:
    """The first `count` of the totals of runs, for which there was room to spare."""
    if count == totals.size:
        return totals
    if isinstance(totals, DeviceArray):
        return _device.head_of(totals, count)
    return totals[:count].copy() if is_ours else totals[:count]
