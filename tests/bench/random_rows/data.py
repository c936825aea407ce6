"""A job's inputs, and the check of its results, in PyTorch's tensors."""

import importlib
import math
import random
import sys
from collections.abc import Callable
from typing import Any

from .jobs import INTEGERS, Job, size_of

torch = importlib.import_module("torch")

SAMPLES = 10


def dtype_of(type_: str) -> Any:
    """PyTorch does little with unsigned types, so theirs are signed numbers that are not negative."""
    if type_ == "bool":
        return torch.bool
    name = {"i": "int", "u": "int", "b": "bfloat", "f": "float", "c": "complex"}
    return getattr(torch, f"{name[type_[0]]}{8 * size_of(type_)}")


def fill_values(job: Job, values: Any) -> None:
    """Products neither vanish nor overflow."""
    if job.type in INTEGERS:
        values.random_()
        if job.type[0] == "i":
            values -= 1 << 8 * size_of(job.type) - 2
        if job.op == "prod":
            values |= True
        return
    spread = 0.5 / math.sqrt(job.line) if job.op == "prod" else 1
    values.uniform_(-spread, spread)
    if job.op == "prod":
        values += 1


def fill_marks(job: Job, marks: Any) -> int:
    """Returns the number of segments in a line, where all have the same."""
    if job.offsets:
        marks.random_(0, 2 * job.offsets + 1)
        marks[0] = 0
        marks.copy_(marks.cumsum(0).clamp_(max=job.line))
        marks[-1] = job.line
    elif job.heads or job.keys:
        heads = torch.rand(len(marks), device=marks.device) < 1 / (
            job.heads or job.keys
        )
        heads[0] = True
        marks.copy_(heads if job.heads else heads.cumsum(0, dtype=marks.dtype))
        return int(heads.count_nonzero())
    return job.likely_segments


def segment_starts(job: Job, marks: Any) -> Any:
    """Of one line."""
    if job.offsets:
        return marks[:-1]
    if job.heads or job.keys:
        heads = marks != 0 if job.heads else marks != marks.roll(1)
        heads[0] = True
        return heads.nonzero()[:, 0]
    return range(0, job.line, job.length or job.line)


def fold_bits(op: str, values: Any) -> Any:
    combine = getattr(torch, f"bitwise_{op}")
    while (half := len(values) // 2) > 0:
        folded = combine(values[:half], values[half : 2 * half])
        if len(values) % 2:
            folded[0] = combine(folded[0], values[-1])
        values = folded
    return values[0]


def fold(job: Job, values: Any) -> Any:
    """Of at least one element."""
    if job.op in ("and", "or", "xor"):
        return fold_bits(job.op, values)
    if job.op in ("any", "all", "count"):
        count = values.count_nonzero()
        return {"any": count > 0, "all": count == len(values), "count": count}[job.op]
    if job.op in ("min", "max", "argmin", "argmax"):
        return getattr(
            values.view(torch.int8) if job.type == "bool" else values, job.op
        )()
    if job.out_type not in INTEGERS:
        values = values.to(torch.complex128 if values.is_complex() else torch.float64)
    return getattr(values, job.op)(0)


def is_close(job: Job, got: Any, wanted: Any, count: int) -> bool:
    if job.out_type in INTEGERS or job.op in ("min", "max"):
        return bool(got == wanted.to(got.dtype))
    rounding = torch.finfo(got.dtype)
    slack = 1e-6 if size_of(job.out_type) == 2 else 1e-12  # of the accumulator
    slack *= {
        "sum": math.sqrt(count),
        "mean": 256 ** size_of(job.type) if job.type in INTEGERS else 1,
    }.get(job.op, 1e3 * abs(wanted.item()))
    error = abs(got.item() - wanted.item())
    return (
        bool(got == wanted.to(got.dtype))
        or error <= rounding.eps * abs(wanted.item()) + rounding.tiny + slack
    )


def check(job: Job, values: Any, results: Any, marks: Any) -> None:
    """Each sample is a result and the elements that it folds. The first is the last segment's last."""
    rng, starts = random.Random(str(job)), None
    for sample in range(SAMPLES):
        pick: Callable[[int], int] = rng.randrange if sample else lambda n: n - 1
        line = tuple(
            slice(None) if i == job.axis else pick(n) for i, n in enumerate(job.shape)
        )
        if starts is None or job.own:
            starts = segment_starts(job, marks if job.offsets else marks[line])
        at = pick(len(starts))
        start = begin = int(starts[at])
        end = int(starts[at + 1]) if at + 1 < len(starts) else job.line
        if job.kind == "scan" and begin < end:
            at = begin + pick(end - begin)
            begin, end = (
                (at + job.exclusive, end)
                if job.reverse
                else (begin, at + 1 - job.exclusive)
            )
        if begin == end:
            continue
        got, wanted = results[line][at], fold(job, values[line][begin:end])
        if job.op.startswith("arg"):
            wanted += begin - start
        if not is_close(job, got, wanted, end - begin):
            sys.exit(
                f"{job}: result {at} of line {line} is {got.item()}, not {wanted.item()}"
            )
