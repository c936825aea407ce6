"""Times a job, and PyTorch's call for it, by the client's clock and on the same memory."""

import ctypes
import statistics
import time
import types
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from scand import _c

from .client import Connection, View, views_of
from .data import check, dtype_of, fill_marks, fill_values, torch
from .jobs import Job, pytorch_name

POISON = 0xA5
RUNS, PATIENCE_NS = 5, 10_000_000


def pytorch_call(
    name: str, job: Job, values: Any, results: Any, marks: Any
) -> Callable[[], object]:
    function = getattr(torch, name)
    if name == "segment_reduce":
        return partial(function, values, job.op, offsets=marks, unsafe=True)
    if job.type == "bool" and job.op.startswith("arg"):
        values = values.view(torch.int8)
    options = {"dtype": results.dtype} if job.op in ("sum", "prod", "mean") else {}
    if name in ("cumsum", "cumprod"):
        options["out"] = results
    return partial(function, values, job.axis, **options)


def measure(run: Callable[[], object]) -> float:
    """The median time, after a run to warm up. Slow work has fewer runs."""
    times: list[int] = []
    while len(times) <= RUNS and sum(times[1:]) < PATIENCE_NS:
        start = time.perf_counter_ns()
        run()
        times.append(time.perf_counter_ns() - start)
    return statistics.median(times[1:])


@dataclass
class Shares:
    job: Job
    ours: float
    pytorch: float = 0

    def __str__(self) -> str:
        return f"{self.ours:5.2f} {f'{self.pytorch:.2f}' if self.pytorch else '':>7}  {self.job}"


class Bench:
    """Without a GPU it runs on the host, which is good only for trying it out."""

    def __init__(self, most_bytes: int) -> None:
        self.has_gpu = bool(_c.gpu_name(None))
        where = _c.MAPPABLE if self.has_gpu else _c.HOST
        self.connection = Connection(where, where, most_bytes)
        self.memory = [self.open(buffer) for buffer in self.connection.buffers]
        source, target = (bytes_[: most_bytes // 2] for bytes_ in self.memory[:2])
        source.random_()
        self.bytes_per_ns = most_bytes / self.time_copy(source, target)

    def open(self, buffer: Any) -> Any:
        size, pointer = self.connection.size, ctypes.c_void_p()
        if not self.has_gpu:
            bytes_ = (ctypes.c_char * size).from_address(_c.buffer_data(buffer))
            return torch.frombuffer(bytes_, dtype=torch.uint8)
        torch.cuda.synchronize()
        _c.check(_c.buffer_map, buffer, pointer)
        interface = {
            "shape": (size,),
            "typestr": "|u1",
            "data": (pointer.value, False),
            "version": 2,
        }
        return torch.as_tensor(
            types.SimpleNamespace(__cuda_array_interface__=interface), device="cuda"
        )

    def finish(self, work: Callable[[], object] = int) -> None:
        work()
        if self.has_gpu:
            torch.cuda.synchronize()

    def time_copy(self, source: Any, target: Any) -> float:
        """Many in a row, so that the time to start one does not count."""
        copies = 20
        return (
            measure(
                partial(
                    self.finish, lambda: [target.copy_(source) for _ in range(copies)]
                )
            )
            / copies
        )

    def whole(self, number: int, view: View) -> Any:
        return self.memory[number].view(dtype_of(view.type))[: view.span]

    def run(self, job: Job, with_pytorch: bool) -> Shares:
        values, _, marks = views_of(job, job.likely_segments)
        fill_values(job, self.whole(0, values))
        segments = fill_marks(job, self.whole(2, marks))
        views = views_of(job, segments)
        self.whole(1, views[1]).view(torch.uint8).fill_(POISON)
        self.finish()
        copy_ns = job.bytes_moved(segments) / self.bytes_per_ns
        shares = Shares(job, copy_ns / measure(self.connection.runner(job, segments)))
        arrays = [
            self.whole(i, view).as_strided(view.shape, view.strides, view.offset)
            for i, view in enumerate(views)
        ]
        check(job, *arrays)
        if with_pytorch and (name := pytorch_name(job)):
            call = pytorch_call(name, job, *arrays)
            with suppress(NotImplementedError):  # for that type
                shares.pytorch = copy_ns / measure(partial(self.finish, call))
        return shares
