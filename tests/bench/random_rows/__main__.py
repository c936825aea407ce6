"""Rows L1 to L3: scans and reduces of every shape in device memory, beside PyTorch.

Usage: PYTHONPATH=tests/bench scanctl run -- python -m random_rows L1|L2|L3|JOB...

A JOB is a name, as jobs.py writes them. Our outputs are poisoned first, and then
checked by samples.
"""

from __future__ import annotations

import argparse
import os
import statistics
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING

from .client import compile_kernels, shrunk
from .jobs import Job, draw, pytorch_name

if TYPE_CHECKING:
    from .bench import Bench, Shares

COMPILERS = 8

C_SHAPES = ("8192x8192", "4194304x16", "16x4194304")
L2_JOBS = [
    "reduce sum f32 268435456",
    *(f"reduce sum f32 {shape} axis={axis}" for axis in (1, 0) for shape in C_SHAPES),
    "reduce sum f32 64x1024x1024 axis=1",
]
L3_JOBS = [f"{kind} logsumexp f32 268435456" for kind in ("scan", "reduce")]


# ---- The rows. A figure's line is for the benchmark's table: see random_rows.c. ----


def print_figure(job: str, percent: float, target: int, note: str = "") -> None:
    print(f"figure\t{job}\t{100 * percent:.1f}\t{target}\t{note}")


def print_jobs(title: str, shares: Iterable[Shares]) -> None:
    print(f"{title}:\nscand PyTorch")
    for one in shares:
        print(one, flush=True)


def row_l1(bench: Bench, jobs: list[Job], options: argparse.Namespace) -> None:
    shares = sorted((bench.run(job, False) for job in jobs), key=lambda s: s.ours)
    worst = shares[: options.worst]
    again = (replace(s, pytorch=bench.run(s.job, True).pytorch) for s in worst)
    print_jobs(f"The worst {len(worst)}", worst if options.alone else again)
    ours, note = [s.ours for s in shares], f"of {len(jobs)}, seed {options.seed}"
    print_figure("random jobs: the worst", ours[0], 60, note)
    print_figure("random jobs: nine in ten", ours[len(ours) // 10], 80, note)
    print_figure("random jobs: the median", statistics.median(ours), 93, note)


def row_l2(bench: Bench, jobs: list[Job], options: argparse.Namespace) -> None:
    shares = [s for job in jobs if (s := bench.run(job, True)).pytorch]
    shares.sort(key=lambda s: s.ours / s.pytorch)
    print_jobs("The worst beside PyTorch", shares[: options.worst])
    ratios = [s.ours / s.pytorch for s in shares]
    note = f"{sum(r >= 0.97 for r in ratios)} of {len(ratios)} are at 97% or more"
    print_figure("reduces over PyTorch's: the worst", ratios[0], 97, note)
    print_figure("the geometric mean", statistics.geometric_mean(ratios), 100)


def row_l3(bench: Bench, jobs: list[Job], options: argparse.Namespace) -> None:
    for job, target in zip(jobs, (45, 70)):
        shares = bench.run(job, not options.alone)
        note = f"PyTorch: {100 * shares.pytorch:.1f}" if shares.pytorch else ""
        print_figure(f"{job.kind} logsumexp, 2^28 f32", shares.ours, target, note)


def row_of_one(bench: Bench, jobs: list[Job], options: argparse.Namespace) -> None:
    print(bench.run(jobs[0], not options.alone), flush=True)


def jobs_of(name: str, options: argparse.Namespace) -> list[Job]:
    drawn = [draw(options.seed, i, options.bytes) for i in range(options.count)]
    drawn = [job for job in drawn if all(word in str(job) for word in options.only)]
    if name == "L1":
        return drawn
    if name == "L2":
        rivalled = [job for job in drawn if job.kind == "reduce" and pytorch_name(job)]
        return [*map(Job.named, L2_JOBS), *rivalled]
    return list(map(Job.named, L3_JOBS if name == "L3" else [name]))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("rows", nargs="+")
    add("--seed", type=int, default=int(os.environ.get("SEED", "1")))
    add("--count", type=int, default=200, help="how many jobs to draw")
    add("--only", action="append", default=[], help="keep those with this in the name")
    add("--bytes", type=int, default=1 << 31, help="the most that one of them moves")
    add("--worst", type=int, default=10, help="how many to list")
    add("--alone", action="store_true", help="do not time PyTorch, but in L2")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    rows = {name: jobs_of(name, options) for name in options.rows}
    if not all(rows.values()):
        sys.exit("no job has all those words")
    small = [shrunk(job) for jobs in rows.values() for job in jobs]
    with ThreadPoolExecutor(COMPILERS) as pool:
        compiles = pool.map(compile_kernels, [iter(small)] * COMPILERS)
        from .bench import Bench  # PyTorch takes seconds to import

        list(compiles)
    bench = Bench(options.bytes)
    for name, jobs in rows.items():
        row = {"L1": row_l1, "L2": row_l2, "L3": row_l3}.get(name, row_of_one)
        row(bench, jobs, options)


if __name__ == "__main__":
    main()
