"""The examples of docs/python.md, and Python's column in docs/porting.md."""

import doctest
import re

import numpy as np
from conftest import TOP

import scand


def test_the_examples_print_what_they_show() -> None:
    failed, attempted = doctest.testfile(str(TOP / "docs/python.md"), module_relative=False)
    assert attempted > 0 and failed == 0


PORTED = {
    "cumsum(x)": [3, 4, 8, 9],
    'scan(x, op="max")': [3, 3, 4, 4],
    "scan(x, exclusive=True)": [0, 3, 4, 8],
    "scan(x, init=10)": [13, 14, 18, 19],
    "scan(x, out=x)": [3, 4, 8, 9],
    "scan(x, reverse=True)": [9, 6, 5, 1],
    "scan(x, keys=k)": [3, 4, 4, 1],
    "cumsum(a, axis)": [[3, 1], [7, 2]],
    "scan(x, skip_nan=True)": [3, 4, 8, 9],
    "reduce(x)": 9,
    'reduce(x, op="max")': 4,
    'reduce(x, op="argmax")': 2,
    "reduce(x, offsets=o)": [3, 0, 6],
    "reduce_by_key(x, k)": [[7, 2, 7], [4, 4, 1]],
}


def test_the_calls_to_port_to() -> None:
    calls = re.findall(r"\| `([^`]+\))` \|$", (TOP / "docs/porting.md").read_text(), re.MULTILINE)
    assert calls == list(PORTED)
    for call, wanted in PORTED.items():
        x = np.array([3, 1, 4, 1])
        names = {"x": x, "a": x.reshape(2, 2), "axis": 0, "k": [7, 7, 2, 7], "o": [0, 1, 1, 4]}
        assert np.array_equal(eval(call, dict(vars(scand)), names), wanted), call
