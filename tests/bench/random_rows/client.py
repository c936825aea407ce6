"""Where a job's arrays lie, and its bare call of scand_run."""

import ctypes
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from scand import _c

from .jobs import CUTS, TYPES, Job, size_of

DEVICE, SMALL_BYTES = 16, 1 << 25

libscand = ctypes.CDLL(_c.LIBRARY_PATH)


@dataclass
class View:
    """Its offset and strides count elements."""

    type: str
    shape: tuple[int, ...]
    offset: int
    strides: list[int]
    span: int


def lay_out(
    type_: str,
    shape: tuple[int, ...],
    ghost: int = 0,
    shift: int = 0,
    transposed: bool = False,
) -> View:
    strides, span = [0] * len(shape), 1
    for i in range(len(shape))[:: 1 if transposed else -1]:
        strides[i], span = span, span * (shape[i] + 2 * ghost)
    return View(type_, shape, shift + ghost * sum(strides), strides, shift + span)


def views_of(job: Job, segments: int) -> tuple[View, View, View]:
    """The input, the output and the marks."""
    values = lay_out(job.type, job.shape, job.ghost, job.shift)
    if job.kind == "scan":
        results = lay_out(
            job.out_type, job.shape, job.ghost, job.out_shift, job.transposed
        )
    else:
        shape = (*job.shape[: job.axis], segments, *job.shape[job.axis + 1 :])
        results = lay_out(job.out_type, shape, 0, job.out_shift, job.transposed)
    marks = lay_out(job.mark_type, (segments + 1,) if job.offsets else job.shape)
    if not job.offsets and not job.own:
        step = int(bool(job.heads or job.keys))
        marks.strides = [step * (i == job.axis) for i in range(len(job.shape))]
        marks.span = job.line if step else 1
    return values, results, marks


class Connection:
    """With a buffer for each of a job's views."""

    def __init__(self, where: int, marks_where: int, most_bytes: int) -> None:
        self.client = ctypes.c_void_p()
        _c.check(
            lambda error: libscand.scand_connect(
                None, ctypes.byref(self.client), ctypes.byref(error)
            )
        )
        self.size = most_bytes * 3 // 2
        self.buffers = [ctypes.c_void_p() for _ in range(3)]
        for buffer, place in zip(self.buffers, (where, where, marks_where)):
            _c.check(_c.buffer_create, self.client, place, self.size, buffer)

    def runner(self, job: Job, segments: int) -> Callable[[], None]:
        values, results, marks = (
            _c.Array(
                buffer,
                view.offset * size_of(view.type),
                _c.Strides(*(stride * size_of(view.type) for stride in view.strides)),
                TYPES.index(view.type) + 1,
            )
            for buffer, view in zip(self.buffers, views_of(job, segments))
        )
        request = _c.Job(
            op=_c.op_named(job.op.encode()),
            extents=_c.Extents(*job.shape),
            rank=len(job.shape),
            axis=job.axis,
            kind=_c.SCAN if job.kind == "scan" else _c.REDUCE,
            flags=job.exclusive * _c.EXCLUSIVE | job.reverse * _c.REVERSE,
            segment_length=job.length,
            **{"in": values, "out": results},
        )
        for cut in ("offsets", "heads", "keys"):
            if getattr(job, cut):
                setattr(request, cut, marks)
                request.segment_count = (
                    segments if job.offsets or job.kind == "reduce" else 0
                )
        return partial(
            _c.check, _c.run, self.client, request, _c.JOB_SIZE, None, _c.RESULT_SIZE
        )


def compile_kernels(jobs: Iterable[Job]) -> None:
    """A connection's kernels are compiled one at a time, so each thread has its own."""
    connection = Connection(DEVICE, _c.HOST, SMALL_BYTES)
    marks = _c.buffer_data(connection.buffers[2])
    for job in jobs:
        segments = job.likely_segments
        number = ctypes.c_int64 if job.wide else ctypes.c_int32
        last_offset = number.from_address(marks + segments * ctypes.sizeof(number))
        last_offset.value = job.line if job.offsets else 0
        connection.runner(job, segments)()
        last_offset.value = 0
    libscand.scand_disconnect(connection.client)


def shrunk(job: Job) -> Job:
    """One that needs the same kernels."""
    shape = list(job.shape)
    while math.prod(shape) * 16 > SMALL_BYTES // 2:
        shape[shape.index(max(shape))] //= 2
    most = max(shape[job.axis] // 2, 1)
    means: dict[str, Any] = {cut: min(getattr(job, cut), most) for cut in CUTS}
    return replace(job, shape=tuple(shape), **means)
