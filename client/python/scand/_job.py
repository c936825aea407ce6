"""A job, and how each of its arrays reaches the daemon.

An array in shared memory is used where it lies. Any other is an outsider, which is neither read nor written
before the job's turn, so that one job may read what the last one wrote.
"""

from __future__ import annotations

import contextlib
import ctypes
import re
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any, Callable, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from . import _c
from ._coerce import check_digits
from ._cuda import Stream
from ._errors import InvalidIndexError
from ._memory import HostBuffer, locate, own_handles
from ._views import Shape, broadcast_strides, packed_strides, restride, up_to

Host_co = TypeVar("Host_co", covariant=True)
Device_co = TypeVar("Device_co", covariant=True)

SCRATCH_BYTES, SCRATCH_ALIGNMENT = 2 << 20, 64
FIRST_SCRATCH_BYTES = 264 << 10  # The whole would be a third of the time of a small first call.

# What a job does with an array. It FILLS as many elements as it finds runs, or keeps; it UPDATES any of them.
READS, WRITES, FILLS, UPDATES = range(4)

# The daemon speaks of the struct's fields, some of which the caller never gave.
REWORDINGS = (
    (r"(flags|extents): ", ""),
    (r"room is (\d+), but the number kept is (\d+)", r"out has room for \1, but \2 are kept"),
    (r"(groups\[\d+\] is -\d+, but must be 0 or more).*", r"\1"),
    (r"in_fields\[(\d+)\]\.array", r"field \1 of a"),
    (r"out_fields\[(\d+)\]\.array", r"field \1 of out"),
)


def reword(text: str, rewordings: Sequence[tuple[str, str]]) -> str:
    for pattern, replacement in rewordings:
        text = re.sub(rf"\b{pattern}", replacement, text)
    return text


class Element(NamedTuple):
    """A type, as NumPy and a job name it. A job names none for records, or under a user's operator."""

    dtype: np.dtype[Any]
    alignment: int
    number: int = 0
    word: int = 0  # the size of the pieces in which a long record moves, along one more dimension


class Operand:
    """One of a job's arrays: where the struct names it, and the shape and type in which the daemon sees it."""

    __slots__ = ("element", "name", "place", "shape", "use")

    def __init__(self, name: str, place: _c.Array, shape: Shape, element: Element, use: int = READS) -> None:
        self.name, self.place, self.shape, self.element, self.use = name, place, shape, element, use

    def set_strides(self, strides: Sequence[int]) -> None:
        self.place.strides = _c.Strides(*strides, *[self.element.word] * bool(self.element.word))


class Scratch(HostBuffer):
    """Where a small job's outsiders are copied. It is kept, since new shared pages cost more than a copy."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.bytes = memoryview((ctypes.c_char * size).from_address(_c.buffer_data(self.handle)))


# An operand, its array, whether that must be copied, and the strides of a copy that is not packed.
Outsider = tuple[Operand, NDArray[Any], bool, "Shape | None"]


class Job(Generic[Host_co, Device_co]):
    """Keeps alive all that the daemon may touch. Its value is a Host, or a Device if its input is there."""

    future: Future[Any] | None = None  # of `submit`'s caller
    waiter: threading.Lock | None = None  # held, for a blocked caller to wait on
    failure: Exception | None = None
    is_abandoned = has_ended = False
    before: tuple[AnyJob, ...] = ()  # jobs that make temporary arrays for this one
    indices: tuple[tuple[str, str], ...] = ()  # the daemon's name for each, or for groups, and the caller's
    room: tuple[str, Callable[[], int]] | None = None  # a field of the struct, and the most that it need be
    room_limit = "out has room"  # what sets the most runs there may be
    fill_axis = 0  # of the outputs that it FILLS, but for those that are vectors
    segment_count = 0  # as the daemon found it
    outside_bytes = lent_bytes = 0
    streams: frozenset[Stream] = frozenset()  # whose work so far must come first
    is_in_stream = False  # and so nobody waits for it
    _value: Callable[[int], Any] | None = None

    def __init__(self, kind: int) -> None:
        self.struct = _c.Job()
        self.struct.kind = kind
        self.kept: list[object] = []
        self.outsiders: list[Outsider] = []
        self._stand_ins: list[tuple[int, NDArray[Any], NDArray[Any]]] = []  # use, copy, output

    # ---- Describing ----

    def yielding(self, value: Callable[[int], object]) -> Job[Any, Any]:
        """`value` makes what the caller gets, given the number of segments or of elements kept."""
        self._value = value
        return self

    def add_array(self, operand: Operand, array: NDArray[Any], must_be_copied: bool = False) -> None:
        if array.base is not None and not must_be_copied and self._point_at(operand, array, only_shared=True):
            return
        size, strides = array.size, None
        if array.base is not None and 0 in array.strides and operand.use == READS and size:
            distinct = without_repeats(
                array
            )  # A broadcast array is copied without its repeats, if it can be.
            strides = packed_strides(distinct.shape, operand.element.dtype.itemsize)
            strides = broadcast_strides(operand.name, distinct.shape, strides, array.shape)
            strides = restride(array.shape, strides, operand.shape)
            size = size if strides is None else distinct.size
        self.outsiders.append((operand, array, must_be_copied, strides))
        self.outside_bytes += size * operand.element.dtype.itemsize + SCRATCH_ALIGNMENT

    def _point_at(self, operand: Operand, array: NDArray[Any], only_shared: bool) -> bool:
        """Has the job use the array itself, if libscand can."""
        dtype, alignment, number, _ = operand.element
        found, address = locate(array)
        if array.dtype != dtype or address % alignment or (only_shared and found.buffer not in own_handles):
            return False
        place = operand.place
        if not array.flags.c_contiguous:
            strides = restride(array.shape, array.strides, operand.shape)
            if strides is None or any(s % alignment for n, s in zip(operand.shape, strides) if n > 1):
                return False
            operand.set_strides(strides)
        place.buffer, place.offset, place.type = found.buffer, found.offset, number
        place.reserved = found.reserved
        self.kept.append(array)
        return True

    def await_streams(self) -> None:
        for stream in self.streams:
            stream.synchronize()

    # ---- At its turn: one of these two, unless it has no outsiders, and then `end` ----

    def stage_in(self, scratch: Scratch) -> None:
        """Puts a copy in each outsider's place, which makes the job fit to submit."""
        offset = 0
        self.kept.append(scratch)
        for operand, array, _, strides in self.outsiders:
            if strides:
                array = without_repeats(array)
                operand.set_strides(strides)
            place, element = operand.place, operand.element
            copy: NDArray[Any] = np.ndarray(array.shape, element.dtype, scratch.bytes, offset)
            self._stand_in(operand, copy, array)
            place.buffer, place.offset, place.type = scratch.handle, offset, element.number
            offset += -(-copy.nbytes // SCRATCH_ALIGNMENT) * SCRATCH_ALIGNMENT

    def leave_to_library(self) -> None:
        """Readies the job for scand_run, which copies the outsiders itself once they are in a form it takes."""
        self._stand_ins.clear()
        if self.room:  # It copies all the room that an output has, which may be far more than it needs.
            field, count = self.room
            setattr(self.struct, field, min(getattr(self.struct, field), count()))
        for operand, array, must_be_copied, strides in self.outsiders:
            if must_be_copied or not self._point_at(operand, array, only_shared=False):
                original = without_repeats(array) if strides else array
                copy = np.empty(original.shape, operand.element.dtype)
                self._stand_in(operand, copy, original)
                self._point_at(operand, np.broadcast_to(copy, array.shape), only_shared=False)

    def _stand_in(self, operand: Operand, copy: NDArray[Any], array: NDArray[Any]) -> None:
        if operand.use != READS:
            self._stand_ins.append((operand.use, copy, array))
        if operand.use in (READS, UPDATES):
            copy[...] = array
            if copy.dtype != array.dtype:  # To NumPy, int64 to float64 is a safe cast.
                check_digits(operand.name, array, copy)

    def end(self, result: _c.Result) -> None:
        if result.error.code:
            self.failure = self.reworded(_c.exception(result.error))
            return
        count = self.segment_count = result.segments
        for use, copy, array in self._stand_ins:
            if use == FILLS:
                filled = up_to(count, self.fill_axis if array.ndim > 1 else 0)
                array[filled] = copy[filled]
            else:
                array[...] = copy

    def reworded(self, failure: Exception) -> Exception:
        text = str(failure)
        if short := re.match(r"segment_count: the output has room (for \d+, but there are \d+)", text):
            return type(failure)(f"{self.room_limit} {short[1]} runs")
        text = reword(text, REWORDINGS)
        for theirs, ours in self.indices:
            if text.startswith(f"{theirs}["):
                kind = type(failure) if theirs == "groups" else InvalidIndexError
                return kind(ours + text.removeprefix(theirs))
        return type(failure)(text)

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
        for earlier in self.before:
            earlier.outcome()
        if self.failure is None:
            return self._value and self._value(self.segment_count)
        try:
            raise self.failure
        finally:
            self.failure = None  # Its traceback leads back here, and the cycle would keep the arrays.


AnyJob = Job[Any, Any]


def without_repeats(array: Any) -> Any:
    """The array that this one is a broadcast of."""
    return array[tuple(slice(None) if stride else slice(1) for stride in array.strides)]
