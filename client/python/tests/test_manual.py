"""The examples of docs/python.md, docs/groups.md and examples/, and Python's column in docs/porting.md."""

import doctest
import re

import numpy as np
import pytest
from conftest import TOP, run_python
from test_fields import DOT, RECURRENCE

import scand


@pytest.mark.parametrize("page", ["python.md", "groups.md"])
def test_the_examples_print_what_they_show(page: str) -> None:
    failed, attempted = doctest.testfile(str(TOP / "docs" / page), module_relative=False)
    assert attempted > 0 and failed == 0


def test_coo_becomes_scipys_csr() -> None:
    program = f"import runpy; runpy.run_path({str(TOP / 'examples/coo_to_csr.py')!r}, run_name='__main__')"
    assert run_python(program) == "100000 entries in 3000 rows, just as SciPy has them"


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
    "reduce((a, b), op=dot)": 11,
    'scan({"a": a, "b": b}, op=step)': [(3, 1), (3, 3), (12, 13), (12, 15)],
    "compress(mask, x)": [3, 1],
    "select(x, op)": [3, 4],
    "select(x, op, out=x)": [3, 4],
    "partition(x, mask)": [[3, 1], [1, 4]],
    "flatnonzero(mask)": [0, 3],
    "take(x, index)": [4, 3, 1, 1],
    "put(y, index, x)": [1, 1, 3, 4],
    "Indexed(x, index)": [4, 3, 1, 1],
    "copy(x, op=op)": [-3, -1, -4, -1],
    "reduce_by_key(ones, x)": [[3, 1, 4, 1], [1, 1, 1, 1]],
    'reduce(x, op="max", keys=x)': [3, 1, 4, 1],
    "repeat(x, counts)": [1, 1, 4],
    "bincount(g)": [1, 0, 3],
    "reduce(x, groups=g)": [1, 0, 8],
    'reduce(x, op="max", groups=g, init=0)': [1, 0, 4],
    "reduce(x, groups=g, group_count=m, init=t, out=t)": [11, 20, 38],
    'reduce(x, op="mean", groups=g)': [1, np.nan, 8 / 3],
    "cumsum(x, groups=g)": [3, 1, 7, 8],
    "group(g, m)": [[1, 0, 2, 3], [0, 1, 1, 4]],
}


def test_the_calls_to_port_to() -> None:
    calls = re.findall(r"`([^`]+\))` \|$", (TOP / "docs/porting.md").read_text(), re.MULTILINE)
    assert calls == list(PORTED)
    op = scand.Operator("bool keep(long x) { return x > 2; } long load(long x) { return -x; }")
    names = {"axis": 0, "k": [7, 7, 2, 7], "o": [0, 1, 1, 4], "b": [1, 2, 1, 2], "ones": [1] * 4}
    names.update(mask=[1, 0, 0, 1], index=[2, 0, 3, 1], counts=[0, 2, 1, 0])
    names.update(g=[2, 0, 2, 2], m=3, t=np.array([10, 20, 30]))
    names.update(op=op, dot=scand.Operator(DOT), step=scand.Operator(RECURRENCE))
    for call, wanted in PORTED.items():
        x, y = np.array([3, 1, 4, 1]), np.zeros(4, int)
        names.update(x=x, y=y, a=x.reshape(2, 2) if "axis" in call else x)
        got = eval(call, dict(vars(scand)), names)
        got = y if got is None else scand.copy(got) if isinstance(got, scand.Indexed) else got
        np.testing.assert_equal(np.asarray(got).tolist(), wanted, call)
