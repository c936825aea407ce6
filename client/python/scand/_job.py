"""A job, and how each of its arrays reaches the daemon.

An array in shared memory is used where it lies. Any other is an outsider, which is neither read nor written
before the job's turn, so that one job may read what the last one wrote.
"""

from __future__ import annotations

import contextlib
import ctypes
import math
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any, Callable, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _c
from ._coerce import check_digits
from ._memory import Buffer, HostBuffer, locate, own_handles

Host_co = TypeVar("Host_co", covariant=True)
Device_co = TypeVar("Device_co", covariant=True)

OUTPUTS = ("out", "totals", "run_keys")
SCRATCH_BYTES, SCRATCH_ALIGNMENT = 2 << 20, 64


class Scratch(HostBuffer):
    """Where a small job's outsiders are copied. It is kept, since new shared pages cost more than a copy."""

    def __init__(self) -> None:
        super().__init__(SCRATCH_BYTES)
        self.bytes = memoryview((ctypes.c_char * SCRATCH_BYTES).from_address(_c.buffer_data(self.handle)))


class Outsider(NamedTuple):
    field: str
    array: NDArray[Any]
    dtype: np.dtype[Any]  # as the daemon must see it
    element_type: int
    must_be_copied: bool


class Job(Generic[Host_co, Device_co]):
    """Keeps alive all that the daemon may touch. Its value is a Host, or a Device if its input is there.

    `groups` says which of an array's dimensions merge into each of the job's, if they are not the same.
    """

    future: Future[Any] | None = None  # of `submit`'s caller
    waiter: threading.Lock | None = None  # held, for a blocked caller to wait on
    failure: Exception | None = None
    is_abandoned = has_ended = False
    runs_field = ""  # the output, if any, that has room for at least an element for each run
    count_runs: Callable[[], int] | None = None
    segment_count = 0  # as the daemon found it
    outside_bytes = 0

    def __init__(self, kind: int, shape: tuple[int, ...], groups: Sequence[slice] | None = None) -> None:
        self.struct = struct = _c.Job()
        extents = shape if groups is None else [math.prod(shape[group]) for group in groups]
        struct.kind, struct.rank = kind, len(extents)
        struct.extents[: len(extents)] = extents
        self.groups = groups
        self.kept: list[object] = []
        self.outsiders: list[Outsider] = []
        self._value: Callable[[int], Any] = lambda _: None
        self._stand_ins: list[tuple[str, NDArray[Any], NDArray[Any]]] = []  # field, copy, output

    # ---- Describing ----

    def yielding(self, value: Callable[[int], object]) -> Job[Any, Any]:
        """`value` makes what the caller gets, given the number of segments."""
        self._value = value
        return self

    def add_buffer(self, field: str, buffer: Buffer, element_type: int, offset: int = 0) -> None:
        place = getattr(self.struct, field)
        place.buffer, place.offset, place.type = buffer.handle, offset, element_type
        self.kept.append(buffer)

    def add_array(
        self, field: str, array: NDArray[Any], dtype: np.dtype[Any], element_type: int, copy: bool = False
    ) -> None:
        may_be_shared = array.base is not None and not copy
        if not (may_be_shared and self._point_at(field, array, dtype, element_type, only_shared=True)):
            self.outsiders.append(Outsider(field, array, dtype, element_type, copy))
            self.outside_bytes += array.size * dtype.itemsize + SCRATCH_ALIGNMENT

    def _point_at(
        self, field: str, array: NDArray[Any], dtype: np.dtype[Any], element_type: int, only_shared: bool
    ) -> bool:
        """Has the job use the array itself, if libscand can."""
        place, address = locate(array, element_type)
        if array.dtype != dtype or address % dtype.alignment:
            return False
        if only_shared and place.buffer not in own_handles:
            return False
        if not array.flags.c_contiguous:
            strides = merge_strides(array, self.groups or [slice(d, d + 1) for d in range(array.ndim)])
            if strides is None or any(stride % dtype.alignment for stride in strides):
                return False
            place.strides = _c.Strides(*strides)
        setattr(self.struct, field, place)
        self.kept.append(array)
        return True

    # ---- At its turn: one of these two, unless it has no outsiders, and then `end` ----

    def stage_in(self, scratch: Scratch) -> None:
        """Puts a copy in each outsider's place, which makes the job fit to submit."""
        offset = 0
        for field, array, dtype, element_type, _ in self.outsiders:
            copy: NDArray[Any] = np.ndarray(array.shape, dtype, scratch.bytes, offset)
            self._stand_in(field, copy, array)
            self.add_buffer(field, scratch, element_type, offset)
            offset += -(-copy.nbytes // SCRATCH_ALIGNMENT) * SCRATCH_ALIGNMENT

    def leave_to_library(self) -> None:
        """Readies the job for scand_run, which copies the outsiders itself once they are in a form it takes."""
        self._stand_ins.clear()
        if self.count_runs:  # It copies all the room that totals have, which may be far more than they need.
            self.struct.segment_count = min(self.struct.segment_count, self.count_runs())
        for field, array, dtype, element_type, must_be_copied in self.outsiders:
            if must_be_copied or not self._point_at(field, array, dtype, element_type, only_shared=False):
                copy = np.empty(array.shape, dtype)
                self._stand_in(field, copy, array)
                self._point_at(field, copy, dtype, element_type, only_shared=False)

    def _stand_in(self, field: str, copy: NDArray[Any], array: NDArray[Any]) -> None:
        if field in OUTPUTS:
            self._stand_ins.append((field, copy, array))
        else:
            copy[...] = array
            if copy.dtype != array.dtype:  # To NumPy, int64 to float64 is a safe cast.
                check_digits("a" if field == "in" else field, array, copy)

    def end(self, result: _c.Result) -> None:
        if result.error.code:
            self.failure = _c.exception(result.error)
            return
        self.segment_count = result.segments
        for field, copy, array in self._stand_ins:
            if field == self.runs_field:
                array[: result.segments] = copy[: result.segments]
            else:
                array[...] = copy

    # ---- Afterwards ----

    @property
    def is_unwanted(self) -> bool:
        return self.is_abandoned or (self.future is not None and self.future.cancelled())

    def announce(self) -> None:
        """Wakes the caller, or resolves the future, whose callbacks then run on this thread."""
        self.has_ended = True
        if self.waiter:
            self.waiter.release()
        if self.future is None:
            return
        with contextlib.suppress(BaseException):  # Other jobs need this thread, even after a SystemExit.
            if self.future.set_running_or_notify_cancel():
                try:
                    value = self.outcome()
                except Exception as failure:  # noqa: BLE001
                    self.future.set_exception(failure.with_traceback(None))
                else:
                    self.future.set_result(value)

    def outcome(self) -> Any:
        if self.failure is None:
            return self._value(self.segment_count)
        try:
            raise self.failure
        finally:
            self.failure = None  # Its traceback leads back here, and the cycle would keep the arrays.


AnyJob = Job[Any, Any]


def merge_strides(array: NDArray[Any], groups: Sequence[slice]) -> list[int] | None:
    """The stride of each group of dimensions, or None if one has no single stride."""
    merged = []
    for group in groups:
        steps = [step for step in zip(array.shape[group], array.strides[group]) if step[0] > 1]
        if any(outer != extent * inner for (_, outer), (extent, inner) in zip(steps, steps[1:])):
            return None
        merged.append(steps[-1][1] if steps else 0)
    return merged


def clashes(output: NDArray[Any], other: NDArray[Any], may_be_same: bool) -> bool:
    """Whether the daemon might refuse an output for overlapping another array."""
    if output is other or not np.may_share_memory(output, other):
        return output is other and not may_be_same
    distance = other.ctypes.data - output.ctypes.data
    if distance == 0:
        return not may_be_same or any(
            getattr(output, part) != getattr(other, part) for part in ("shape", "strides", "itemsize")
        )
    # Two fields of one array, or two columns, keep to different parts of a common period.
    period = math.gcd(*(s for a in (output, other) for n, s in zip(a.shape, a.strides) if n > 1))
    return not period or not output.itemsize <= distance % period <= period - other.itemsize
