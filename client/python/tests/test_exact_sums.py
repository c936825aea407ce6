"""With exact=True, a sum or a mean is the true one, rounded once."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

import scand


def test_exact_results_are_those_of_fractions() -> None:
    random = np.random.default_rng(1)
    a = random.normal(size=2000) * 2.0 ** random.integers(-30, 30, 2000)
    sums = list(itertools.accumulate(map(Fraction, a.tolist())))
    assert scand.scan(a, exact=True).tolist() == [float(total) for total in sums]
    assert scand.reduce(a, op="mean", exact=True) == float(sums[-1] / len(a))
    table = a.reshape(-1, 4)
    assert scand.reduce(table, 0, exact=True).tolist() == [math.fsum(column) for column in table.T]


def test_the_init_of_an_exact_sum_of_halves_is_not_rounded() -> None:
    assert scand.reduce(np.array([-1, 2**-11], np.float16), init=2 + 2.0**-40, exact=True) == 1 + 2**-10


def test_an_exact_product_is_refused() -> None:
    with pytest.raises(scand.InvalidValueError, match="exact: prod rounds"):
        scand.scan(np.ones(3), op="prod", exact=True)
