"""Small vectors without options, which take a short way once their dtype has been seen."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import scand
from scand._vectors import MOST_ELEMENTS


@pytest.mark.parametrize("dtype", [*"?bhilBHILefdFD", ">i4", ">f8", "m8[s]"])
@pytest.mark.parametrize("function", [scand.cumsum, scand.scan, scand.reduce])
def test_the_short_way_gives_what_the_long_way_does(function, dtype):
    rng = np.random.default_rng(1)
    results = []
    for count in (5, 1, 2, 1000, 0, MOST_ELEMENTS, MOST_ELEMENTS + 1, 50_000, 7):
        whole = rng.integers(0, 3, 2 * count).astype(dtype)
        for a in (whole[:count].copy(), whole[::-2], np.broadcast_to(whole[:1], count)):
            try:
                wanted = function(a, axis=None)
            except scand.Error as refusal:
                with pytest.raises(type(refusal)):
                    function(a)
            else:
                results.append((function(a), wanted))
    for got, wanted in results:  # only now, since a later call must not change an earlier result
        assert type(got) is type(wanted) and got.dtype == wanted.dtype
        assert got.shape == wanted.shape and got.tobytes() == wanted.tobytes()


def test_the_short_way_waits_for_the_future_that_writes_its_vector():
    ones = np.ones(1000, np.int64)
    for make in (np.zeros, scand.zeros) * 10:
        counts = make(1000, np.int64)
        scand.submit(scand.cumsum, ones, out=counts)
        assert scand.reduce(counts) == 500500


def test_threads_that_take_the_short_way_get_their_own_results():
    def work(seed):
        vectors = np.random.default_rng(seed).integers(0, 99, (300, 10 + seed))
        return all(np.array_equal(scand.cumsum(a), np.cumsum(a)) for a in vectors)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(4)))
