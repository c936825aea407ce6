"""scand.cumsum beside numpy.cumsum, on float64: the least time of several turns each. Then row I4.

Usage: scanctl run -- python tests/bench/cumsum.py
"""

import timeit
from collections.abc import Callable
from functools import partial

import numpy as np
import scand

TURNS = {10**3: 5000, 10**6: 100, 10**8: 4}


def measure(count: int, turns: int) -> dict[str, float]:
    a = np.random.default_rng(1).integers(0, 9, count).astype(float)
    out, shared, shared_out = np.empty(count), scand.array(a), scand.empty(count)
    calls: dict[str, Callable[[], object]] = {
        "NumPy": partial(np.cumsum, a),
        "scand": partial(scand.cumsum, a),
        "NumPy, out=": partial(np.cumsum, a, out=out),
        "scand, out=": partial(scand.cumsum, a, out=out),
        "scand, shared": partial(scand.cumsum, shared, out=shared_out),
    }
    times = [
        [timeit.timeit(call, number=1) for call in calls.values()] for _ in range(turns)
    ]
    wanted = np.cumsum(a)
    assert np.array_equal(out, wanted) and np.array_equal(shared_out, wanted)
    return dict(zip(calls, np.min(times, axis=0)))


def print_row(
    job: str,
    ours: Callable[[], object],
    numpys: Callable[[], object],
    number: int,
    target: int,
) -> None:
    turns = [
        [timeit.timeit(call, number=number) for call in (ours, numpys)]
        for _ in range(31)
    ]
    mine, theirs = 1e6 * np.median(turns, axis=0) / number
    assert np.array_equal(np.asarray(ours()), np.asarray(numpys()))
    verdict = "met" if mine <= target * theirs else "MISSED"
    print(
        f"I4 {job}: {mine:,.1f} us, {mine / theirs:.2f} times NumPy's {theirs:,.1f}; at most {target}: {verdict}"
    )


def print_calls() -> None:
    """Medians, of runs of calls."""
    large = np.random.default_rng(1).integers(0, 9, 10**7).astype(float)
    small = large[:1000].copy()
    print_row(
        "cumsum of 1,000",
        partial(scand.cumsum, small),
        partial(np.cumsum, small),
        500,
        3,
    )
    print_row("sum of 10^7", partial(scand.reduce, large), partial(np.sum, large), 1, 1)


if __name__ == "__main__":
    for count, turns in TURNS.items():
        times = "; ".join(
            f"{name} {1e6 * time:,.0f} us"
            for name, time in measure(count, turns).items()
        )
        print(f"{count:.0e} elements: {times}")
    print_calls()
