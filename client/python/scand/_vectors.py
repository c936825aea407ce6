"""A short way for a small vector and no options, whose job takes far longer to describe than to run.

Such jobs differ only in their length. So each function describes one for each dtype, and that is then a form.
"""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _c
from ._job import SCRATCH_BYTES, AnyJob, Job, Scratch

MOST_ELEMENTS = 8192
OUTPUT_OFFSET = SCRATCH_BYTES // 2 + 2048  # A load waits for a store at the same place in another page.


class Form(NamedTuple):
    """The struct names the two arrays, which lie in a scratch buffer."""

    struct: _c.Job
    source: NDArray[Any]
    target: NDArray[Any]


def form_of(describe: Callable[..., AnyJob], dtype: np.dtype[Any], scratch: Scratch) -> Form | None:
    """None unless the job just reads the vector as it is, and writes one array of plain numbers."""
    if dtype.kind not in "biufc":
        return None
    job = describe(np.zeros(2, dtype))
    if job.before or len(job.outsiders) != 2:
        return None
    views = []
    for (operand, array, must_be_copied, _), offset in zip(job.outsiders, (0, OUTPUT_OFFSET)):
        if must_be_copied or array.dtype != operand.element.dtype or operand.place.strides:
            return None
        operand.place.buffer, operand.place.offset = scratch.handle, offset
        operand.place.type = operand.element.number
        views.append(np.ndarray(MOST_ELEMENTS, array.dtype, scratch.bytes, offset))
    return Form(job.struct, *views) if views[0].dtype == dtype else None


class VectorJob(Job[Any, Any]):
    """Only its caller can see it through: the serving thread could not run it."""

    def __init__(self, form: Form, vector: NDArray[Any]) -> None:
        self.struct = _c.Job.from_buffer_copy(form.struct)
        self.struct.extents[0] = len(vector)
        self._form, self._vector = form, vector

    def stage_in(self, scratch: Scratch) -> None:
        self.kept = [scratch]
        self._form.source[: len(self._vector)] = self._vector

    def end(self, result: _c.Result) -> None:
        if result.error.code:
            self.failure = _c.exception(result.error)
        elif self.struct.kind == _c.SCAN:
            self.value = self._form.target[: len(self._vector)].copy()
        else:
            self.value = self._form.target[0]

    def outcome(self) -> Any:
        return self.value if self.failure is None else super().outcome()
