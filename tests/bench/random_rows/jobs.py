"""Scans and reduces drawn at random, and their names. A name says all that there is to a job:

scan sum f32 512x512x512 axis=2 ghost=2 reverse heads=32
"""

import math
import random
from dataclasses import dataclass, fields, replace
from typing import Any

INTEGERS = ["bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"]
FLOATS = ["f16", "bf16", "f32", "f64"]
REALS = INTEGERS + FLOATS
TYPES = [*REALS, "c64", "c128"]  # in the order of their numbers, from 1
OPERATORS = {
    **dict.fromkeys(("sum", "prod", "mean", "count", "any", "all"), TYPES),
    **dict.fromkeys(("min", "max", "argmin", "argmax"), REALS),
    **dict.fromkeys(("and", "or", "xor"), INTEGERS),
}
CUTS = ("length", "offsets", "heads", "keys")

# Thinner sub-views use so little of each cache line that no share of a copy can be asked of them.
LEAST_SUB_VIEW = 64


def size_of(type_: str) -> int:
    return 1 if type_ == "bool" else int(type_.lstrip("iubfc")) // 8


@dataclass(frozen=True)
class Job:
    kind: str
    op: str
    type: str
    shape: tuple[int, ...]
    axis: int = 0
    ghost: int = 0  # cells on every side of the input, and of a scan's output
    shift: int = 0  # elements by which the input misses alignment
    out_shift: int = 0
    transposed: bool = False  # the output is column-major
    reverse: bool = False
    exclusive: bool = False
    # At most one of these four is not 0. It is the segments' mean length.
    length: int = 0
    offsets: int = 0  # lengths from 0 to twice that
    heads: int = 0  # of one byte
    keys: int = 0
    wide: bool = False  # offsets or keys have 8 bytes, not 4
    own: bool = False  # each line has heads or keys of its own

    def __str__(self) -> str:
        words = [self.kind, self.op, self.type, "x".join(map(str, self.shape))]
        for name in (field.name for field in fields(self)[4:]):
            value = getattr(self, name)
            if value or (name == "axis" and len(self.shape) > 1):
                words.append(name if value is True else f"{name}={value}")
        return " ".join(words)

    @staticmethod
    def named(name: str) -> "Job":
        kind, op, type_, shape, *rest = name.split()
        pairs = (word.partition("=") for word in rest)
        options: dict[str, Any] = {k: int(v) if v else True for k, _, v in pairs}
        return Job(kind, op, type_, tuple(map(int, shape.split("x"))), **options)

    @property
    def out_type(self) -> str:
        if self.op in ("count", "argmin", "argmax"):
            return "i64"
        if self.op in ("any", "all"):
            return "bool"
        return "f64" if self.op == "mean" and self.type in INTEGERS else self.type

    @property
    def mark_type(self) -> str:
        return "u8" if self.heads else "i64" if self.wide else "i32"

    @property
    def line(self) -> int:
        return self.shape[self.axis]

    @property
    def is_cut(self) -> bool:
        return bool(self.length or self.offsets or self.heads or self.keys)

    @property
    def likely_segments(self) -> int:
        """In a line. It is exact but for heads and keys."""
        mean = self.length or self.offsets or self.heads or self.keys or self.line
        return -(-self.line // mean)

    def bytes_moved(self, segments: int) -> int:
        count = math.prod(self.shape)
        results = count if self.kind == "scan" else count // self.line * segments
        marks = segments + 1 if self.offsets else 0
        if self.heads or self.keys:
            marks = count if self.own else self.line
        return (
            count * size_of(self.type)
            + results * size_of(self.out_type)
            + marks * size_of(self.mark_type)
        )


def draw_shape(shares: list[float], least: int, count: int) -> tuple[int, ...]:
    """Extents of about `count` elements in all, whose logarithms go by the shares."""
    spare = max(count / least ** len(shares), 1)
    extents = [int(least * spare ** (share / sum(shares))) for share in shares]
    longest = extents.index(max(extents))
    extents[longest] = count * extents[longest] // math.prod(extents)
    return tuple(extents)


def draw(seed: int, number: int, most_bytes: int) -> Job:
    """It moves from half of `most_bytes` to all of them. They change nothing but its extents."""
    rng = random.Random(f"{seed} {number}")
    kind, op = rng.choice(("scan", "reduce")), rng.choice(list(OPERATORS))
    type_, rank = rng.choice(OPERATORS[op]), rng.randint(1, 3)
    options: dict[str, Any] = {"axis": rng.randrange(rank)}
    options["reverse"] = rng.random() < 0.25
    options["exclusive"] = kind == "scan" and rng.random() < 0.25

    view = rng.choice(("packed", "packed", "packed", "ghost", "shift", "transposed"))
    if view == "ghost":
        options["ghost"] = rng.randint(1, 3)
    elif view == "shift":
        options.update(shift=rng.randint(1, 3), out_shift=rng.randint(0, 3))
    elif view == "transposed":
        options["transposed"] = kind == "scan" and rank > 1

    cut = rng.choice(CUTS) if rng.random() < 0.5 else None
    options["wide"] = cut in ("offsets", "keys") and rng.random() < 0.5
    if cut in ("heads", "keys") and kind == "scan" and rank > 1:
        options["own"] = rng.random() < 0.5

    shares, cut_share = [rng.expovariate(1) for _ in range(rank)], rng.random()
    count = int(most_bytes * rng.uniform(0.5, 1)) // size_of(type_)
    while True:
        shape = draw_shape(shares, LEAST_SUB_VIEW if view == "ghost" else 2, count)
        job = Job(kind, op, type_, shape, **options)
        if cut:
            mean: dict[str, Any] = {cut: int(min(job.line, 1 << 20) ** cut_share)}
            job = replace(job, **mean)
        if job.bytes_moved(job.likely_segments) <= most_bytes:
            return job
        count = count * 3 // 4


def pytorch_name(job: Job) -> str | None:
    """Of the one function that does the job, if there is one."""
    if job.kind == "reduce" and job.offsets:
        has_op = job.op in ("sum", "prod", "mean", "min", "max") and job.type in FLOATS
        return "segment_reduce" if has_op and job.axis == 0 else None
    if job.is_cut or job.op in ("and", "or", "xor"):
        return None
    if job.kind == "reduce":
        return {"min": "amin", "max": "amax", "count": "count_nonzero"}.get(
            job.op, job.op
        )
    scans = {"logsumexp": "logcumsumexp", "sum": "cumsum", "prod": "cumprod"}
    scans |= {op: f"cum{op[-3:]}" for op in ("min", "max", "argmin", "argmax")}
    return None if job.reverse or job.exclusive else scans.get(job.op)
