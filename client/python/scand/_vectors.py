"""A short way for a small vector and no options, whose job takes far longer to describe than to run.

Such jobs differ only in their length. So each function describes one for each dtype, which is used again.
"""

from __future__ import annotations

import ctypes
from typing import Any, Callable

import numpy as np
from numpy.typing import NDArray

from . import _c
from ._job import FIRST_SCRATCH_BYTES, AnyJob, Job, Scratch

MOST_ELEMENTS = 8192
# A load waits for a store at the same place in another page.
OUTPUT_OFFSET = FIRST_SCRATCH_BYTES // 2 + 2048


class VectorJob(Job[Any, Any]):
    """It touches only the scratch buffer, so it may be left to end by itself, or be done again."""

    def __init__(self, struct: _c.Job, scratch: Scratch, source: NDArray[Any], target: NDArray[Any]) -> None:
        super().__init__(struct.kind)
        self.struct, self.extents, self.source, self.target = struct, struct.extents, source, target
        self.is_scan = struct.kind == _c.SCAN
        self.submit_arguments = None, ctypes.byref(struct), 1, ctypes.c_size_t(_c.JOB_SIZE), None
        self.kept.append(scratch)


def vector_job(describe: Callable[..., AnyJob], dtype: np.dtype[Any], scratch: Scratch) -> VectorJob | None:
    """None unless the job just reads the vector as it is, and writes one array of plain numbers."""
    if dtype.kind not in "biufc":
        return None
    job = describe(np.zeros(2, dtype))
    if job.before or len(job.outsiders) != 2:
        return None
    views = []
    # In place, half as many cache lines go to the daemon's core and back.
    is_in_place = job.struct.kind == _c.SCAN and job.outsiders[1][1].dtype == dtype
    offsets = 0, 0 if is_in_place else OUTPUT_OFFSET
    for (operand, array, must_be_copied, _), offset in zip(job.outsiders, offsets):
        if must_be_copied or array.dtype != operand.element.dtype or operand.place.strides:
            return None
        operand.place.buffer, operand.place.offset = scratch.handle, offset
        operand.place.type = operand.element.number
        views.append(np.ndarray(MOST_ELEMENTS, array.dtype, scratch.bytes, offset))
    return VectorJob(job.struct, scratch, *views) if views[0].dtype == dtype else None
