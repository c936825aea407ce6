"""Users' operators, and their structs as dtypes."""

import itertools
import pickle
from pathlib import Path

import numpy as np
import pytest
from conftest import LONG, TOP, assert_same

import scand

EXAMPLES = TOP / "examples/operators"
ITEM = np.dtype([("id", "i4"), ("value", "i4")])


@pytest.fixture
def least() -> scand.Operator:
    return scand.Operator.from_file(EXAMPLES / "least.c")


def test_records_are_scanned_in_any_packing(least: scand.Operator, rng: np.random.Generator) -> None:
    rows = [tuple(row) for row in rng.integers(0, 100, (300, 2)).tolist()]
    wanted = np.array(list(itertools.accumulate(rows, lambda a, b: min(a, b, key=lambda r: r[::-1]))), ITEM)
    for a in (
        rows,
        np.array(rows, ITEM),
        scand.array(rows, ITEM),
        np.array(rows, [("id", "i1"), ("value", ">i4")]),
    ):
        assert_same(scand.scan(a, op=least), wanted)
        assert_same(scand.submit(scand.scan, a, op=least).result(), wanted)
    assert_same(scand.scan(scand.to_device(rows, ITEM), op=least), wanted)
    totals = scand.reduce(rows[:1], op=least, offsets=[0, 0, 1], init=(7, 1000))
    assert totals.tolist() == [(7, 1000), rows[0]]


def test_order_is_kept(rng: np.random.Generator) -> None:
    product = scand.Operator.from_file(EXAMPLES / "matrix_product.c")
    a = np.zeros(20, product.input_dtype)
    a["m"] = rng.integers(-1, 2, (20, 2, 2))
    assert_same(scand.scan(a, op=product)["m"], np.array(list(itertools.accumulate(a["m"], np.matmul))))


def test_load_and_store_have_types_of_their_own(rng: np.random.Generator) -> None:
    moments = scand.Operator.from_file(EXAMPLES / "mean_variance.c")
    assert (moments.input_dtype, moments.acc_dtype.names) == (np.float64, ("count", "mean", "squares"))
    for a in (rng.random(LONG), rng.integers(0, 9, 50)):
        summary = scand.reduce(a, op=moments)
        assert (summary["mean"], summary["variance"]) == pytest.approx((a.mean(), a.var()))


def test_nested_structs_have_the_layout_of_c() -> None:
    last = scand.Operator("""
        #include <stdbool.h>
        typedef struct { double x; signed char y; } point;
        typedef struct { bool flag; point path[2]; short grid[2][3]; point end; float z; } shape;
        shape combine(shape a, shape b) { return b; }
    """)
    point = np.dtype([("x", "f8"), ("y", "i1")], align=True)
    fields = [("flag", "?"), ("path", point, (2,)), ("grid", "i2", (2, 3)), ("end", point), ("z", "f4")]
    assert last.output_dtype == np.dtype(fields, align=True)
    a = np.zeros(3, last.input_dtype)
    a[2] = (True, [(1, 2), (3, 4)], [[5, 6, 7], [8, 9, 10]], (11, 12), 13)
    assert scand.reduce(a, op=last) == a[2]


def test_a_pickle_and_a_job_outlive_their_operator() -> None:
    source = "long combine(long a, long b) { return a + b; }"
    assert scand.reduce([1, 2], op=pickle.loads(pickle.dumps(scand.Operator(source)))) == 3
    futures = [scand.submit(scand.reduce, [1, n], op=scand.Operator(source)) for n in range(20)]
    assert [future.result() for future in futures] == list(range(1, 21))


def test_refusals(least: scand.Operator, tmp_path: Path) -> None:
    path = tmp_path / "loop.c"
    path.write_text("int combine(int a, int b)\n{ while (a) a--; }")
    with pytest.raises(scand.InvalidValueError, match=r"loop\.c:2:3"):
        scand.Operator.from_file(path)
    with pytest.raises(scand.Error, match="64 KiB|65536"):
        scand.Operator.from_file("/dev/zero")
    with pytest.raises(scand.InvalidTypeError, match="from_file"):
        scand.Operator(path)
    for dtype in ([("value", "i4"), ("id", "i4")], [("id", "i8"), ("value", "i8")], "i8"):
        with pytest.raises(scand.InvalidTypeError, match="not safe|fields are id, value, not"):
            scand.scan(np.zeros(2, dtype), op=least)
    with pytest.raises(scand.InvalidValueError, match="leave out dtype"):
        scand.scan([(1, 2)], op=least, dtype=ITEM)
    with pytest.raises(scand.InvalidValueError, match="init has the shape"):
        scand.scan([(1, 2)], op=least, init=[(1, 2)])
    with pytest.raises(scand.InvalidTypeError, match="a record is a tuple of id, value"):
        scand.scan([[1, 2]], op=least)
    with pytest.raises(scand.InvalidValueError, match="cannot hold"):
        scand.scan([(1, 2.5)], op=least)


@pytest.mark.parametrize("number", [1.5, np.float64(0.5), np.int64(2**40), np.array(2**40), "3", 1j, [None]])
def test_numbers_are_not_changed_to_fit(number: object) -> None:
    first = scand.Operator("int combine(int a, int b) { return a; }")
    with pytest.raises(scand.Error, match="^a: .*cannot"):
        scand.scan([number], op=first)
    with pytest.raises(scand.Error, match="^init: .*cannot"):
        scand.scan([1], op=first, init=number)


def test_large_integers_keep_every_digit() -> None:
    first = scand.Operator("unsigned long combine(unsigned long a, unsigned long b) { return a; }")
    assert scand.reduce([2**64 - 3, 1], op=first) == np.uint64(2**64 - 3)
