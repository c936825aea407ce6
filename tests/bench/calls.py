"""Whole calls from Python beside NumPy's: a cumsum of 1,000 float64, and a sum of 10^7.

For each it prints two medians, in nanoseconds.
Usage: scanctl run -- python tests/bench/calls.py
"""

import timeit
from functools import partial
from typing import Any

import numpy as np
import scand


def compare(ours: Any, numpys: Any, values: Any, number: int) -> None:
    """They take turns, of so many calls."""
    calls = partial(ours, values), partial(numpys, values)
    turns = [[timeit.timeit(call, number=number) for call in calls] for _ in range(31)]
    assert np.array_equal(ours(values), numpys(values))
    print(*1e9 * np.median(turns, axis=0) / number)


if __name__ == "__main__":
    # Whole numbers keep the sums exact.
    large = np.random.default_rng(1).integers(0, 9, 10**7).astype(float)
    compare(scand.cumsum, np.cumsum, large[:1000].copy(), 500)
    compare(scand.reduce, np.sum, large, 1)
