"""An argument reaches the daemon with the values that it has, or is refused."""

import collections
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from conftest import LONG, assert_same

import scand

ODD = 2**53 + 1  # the least integer that no double holds
LAST_DOUBLE = "double combine(double a, double b) { return b; }"
LAST_LONG = "long combine(long a, long b) { return b; }"

INTEGER_COLUMNS: dict[str, Callable[[list[Any]], Any]] = {
    "pandas": lambda x: pd.Series(x, dtype="Int64", index=np.arange(len(x))[::-1] / 2),
    "pandas unsigned": lambda x: pd.Series(x, dtype="UInt64"),
    "pandas array": lambda x: pd.array(x, dtype="Int64"),
    "pandas index": lambda x: pd.Index(x, dtype="Int64"),
    "pandas categories": lambda x: pd.Series(pd.Categorical(x)),
    "pandas on arrow": lambda x: pd.Series(x, dtype="int64[pyarrow]"),
    "pandas table": lambda x: pd.DataFrame({"x": pd.array(x, dtype="Int64")}),
    "arrow": pa.array,
    "arrow chunks": lambda x: pa.chunked_array([x[:1], x[1:]], pa.int64()),
    "arrow dictionary": lambda x: pa.array(x).dictionary_encode(),
    "arrow table": lambda x: pa.table({"x": x}),
    "polars": pl.Series,
    "polars table": lambda x: pl.DataFrame({"x": x}),
    "polars rows": lambda x: pl.Series([x], dtype=pl.Array(pl.Int64, len(x))),
    "list of columns": lambda x: [pa.array(x)],
}
MIXTURES: dict[str, Callable[[list[int], list[Any]], Any]] = {
    "lists": lambda x, y: [[*row] for row in zip(x, y)],
    "tuples in a deque": lambda x, y: collections.deque(zip(x, y)),
    "scalars": lambda x, y: [[np.int64(i), j] for i, j in zip(x, y)],
    "arrays": lambda x, y: [np.array(x), np.array(y)],
    "pandas": lambda x, y: pd.DataFrame({"x": x, "y": y}).set_axis(["same", "same"], axis=1),
    "arrow": lambda x, y: pa.table({"x": x, "y": y}),
    "arrow batch": lambda x, y: pa.record_batch({"x": x, "y": y}),
    "polars": lambda x, y: pl.DataFrame({"x": x, "y": y}),
    "polars structs": lambda x, y: pl.DataFrame({"x": x, "y": y}).to_struct(),
}
# Each way in, for an argument of n elements.
USES: dict[str, Callable[[Any, int], object]] = {
    "cumsum": lambda a, n: scand.cumsum(a),
    "skip_nan": lambda a, n: scand.reduce(a, skip_nan=True),
    "submit": lambda a, n: scand.submit(scand.scan, a).result(),
    "keys": lambda a, n: scand.reduce_by_key(np.ones(n), a),
    "heads": lambda a, n: scand.scan(np.ones(n), heads=a),
    "offsets": lambda a, n: scand.scan(np.ones(n), offsets=a),
    "array": lambda a, n: scand.array(a),
    "to_device": lambda a, n: scand.to_device(a),
    "operator": lambda a, n: scand.scan(a, op=scand.Operator(LAST_DOUBLE)),
}


def assert_refused(a: Any, size: int, words: str) -> None:
    for name, use in USES.items():
        argument = name if name in ("keys", "heads", "offsets") else "a"
        with pytest.raises(scand.Error, match=f"^{argument}: .*{words}"):
            use(a, size)


@pytest.mark.parametrize("kind", INTEGER_COLUMNS)
def test_a_whole_column_of_integers_keeps_every_digit(kind: str, rng: np.random.Generator) -> None:
    values = rng.integers(2**53, 2**56, 50).tolist()
    column = INTEGER_COLUMNS[kind](values)
    assert scand.cumsum(column).tolist() == list(itertools.accumulate(values))
    keys = INTEGER_COLUMNS[kind]([ODD - 1, ODD, ODD])
    got = scand.reduce_by_key(np.ones_like(np.asarray(keys)), keys)
    assert [part.tolist() for part in got] == [[ODD - 1, ODD], [1, 2]]


# In the last a double holds each element, but not their sum.
@pytest.mark.parametrize("values", [[ODD, None, 1], [None, None, ODD], [ODD - 2, 2, None]])
@pytest.mark.parametrize("kind", INTEGER_COLUMNS)
def test_integers_with_a_gap_are_refused(kind: str, values: list[Any]) -> None:
    column = INTEGER_COLUMNS[kind](values)
    assert_refused(column, 3, f"gap, here at {values.index(None)}")


@pytest.mark.filterwarnings("ignore:invalid value")  # NumPy's own, as it casts a NaN
@pytest.mark.parametrize("kind", INTEGER_COLUMNS)
def test_a_gap_becomes_a_nan_only_if_floats_are_asked_for(kind: str) -> None:
    column = INTEGER_COLUMNS[kind]([3, None, 4])
    assert_same(scand.array(column, float).ravel(), np.array([3, np.nan, 4]))
    with pytest.raises(scand.Error):
        scand.array(column, np.int64)


@pytest.mark.parametrize(
    "make",
    [pd.Series, lambda x: pd.Series(x, dtype="Float64"), pa.array, pl.Series, lambda x: pa.table({"x": x})],
)
def test_a_gap_among_floats_is_a_nan(make: Callable[[list[Any]], Any]) -> None:
    assert scand.scan(make([None, 2.0, None, 2.0**60]), skip_nan=True).tolist() == [0, 2, 2, 2.0**60]


@pytest.mark.parametrize("kind", MIXTURES)
def test_integers_among_floats_must_keep_their_digits(kind: str) -> None:
    assert_refused(MIXTURES[kind]([1, ODD], [0.5, 2.0]), 4, f"{ODD} would lose digits")
    assert_refused(MIXTURES[kind]([1, 2**63 - 1], [0.5, 2.0]), 4, "would lose digits")
    assert scand.reduce(MIXTURES[kind]([-(2**60), 2**60], [0.5, 2.0]), op="min") == -(2**60)
    assert scand.reduce(MIXTURES[kind]([1, 2], [0.5, math.nan]), skip_nan=True) == 3.5


def test_a_table_reaches_integers_by_no_float() -> None:
    with pytest.raises(scand.InvalidValueError, match="would lose digits"):
        scand.array(pd.DataFrame({"x": [ODD], "y": [2.0]}), np.int64)
    assert scand.array([ODD, 2.0], np.int64).tolist() == [ODD, 2]


@pytest.mark.parametrize(
    ("a", "words"),
    [
        ([2**63, -1], "one integer type"),
        (range(2**63 - 1, 2**63 + 1), "one integer type"),
        ([np.int64(ODD - 2), np.uint64(2)], "one integer type"),
        (pd.DataFrame({"x": [1], "y": np.uint64([2])}), "one integer type"),
        ([1, 2**64], "65 bits"),
        ([0.5, -(10**400)], "1329 bits"),
    ],
)
def test_integers_need_a_type_in_common(a: Any, words: str) -> None:
    with pytest.raises(scand.InvalidTypeError, match=f"^a: .*{words}"):
        scand.cumsum(a)


@pytest.mark.filterwarnings("ignore:.*converting a masked element")
def test_a_mask_is_never_dropped() -> None:
    masked = np.ma.array([1, 2], mask=[False, True])
    for a in (masked, [masked], ([masked],), [1.0, np.ma.masked]):
        assert_refused(a, 2, "mask")
    for options in ({"out": masked}, {"init": np.ma.array(1, mask=True)}):
        with pytest.raises(scand.InvalidTypeError, match="mask"):
            scand.scan([1, 2], **options)


@pytest.mark.parametrize("size", [2, LONG])
def test_an_operator_on_floats_rounds_no_integer(size: int) -> None:
    a, last = np.full(size, 2**60), scand.Operator(LAST_DOUBLE)
    assert scand.reduce(a, op=last) == 2**60
    a[0] = ODD
    with pytest.raises(scand.InvalidValueError, match=f"^a: {ODD} would lose digits"):
        scand.reduce(a, op=last)
    assert scand.reduce([2.0, ODD], op=scand.Operator(LAST_LONG)) == ODD


def test_the_fields_of_records_are_not_changed_to_fit() -> None:
    last = scand.Operator("typedef struct { long n; float x; } r; r combine(r a, r b) { return b; }")
    assert scand.reduce([(ODD, 0.1)], op=last).tolist() == (ODD, float(np.float32(0.1)))
    for record in ((1, 2**24 + 1), (1, 1e39), (1, None), (1, "2"), ("1", 2), (2**63, 2)):
        with pytest.raises(scand.InvalidValueError, match=r"^a: .*(cannot hold|lose digits)"):
            scand.reduce([record], op=last)
    pair = scand.Operator("typedef struct { double x; } r; r combine(r a, r b) { return b; }")
    with pytest.raises(scand.InvalidValueError, match="lose digits"):
        scand.reduce(np.array([(ODD,)], [("x", "i8")]), op=pair)


# ---- init ----


@pytest.mark.parametrize("init", [10, 10.0, np.float32(10), np.float16(10), np.int8(10), np.array(10, ">u4")])
def test_init_may_have_any_type(init: Any) -> None:
    for dtype in ("i1", "u8", "f2", "f4", "f8", "c8"):
        assert scand.scan(np.ones(2, dtype), init=init).tolist() == [11, 12]
    assert scand.scan([0.5, 0.5], init=init, dtype=int).tolist() == [10, 11]
    adding = scand.Operator("float combine(float a, float b) { return a + b; }")
    assert scand.reduce([1], op=adding, init=init) == 11


def test_init_keeps_the_accumulators_precision() -> None:
    assert scand.reduce(np.float32([-1]), init=1 + 2.0**-40) == 2.0**-40
    assert scand.reduce(np.float32([-(2**24)]), init=2**24 + 1) == 1
    assert scand.reduce([0.5], init=0.5, dtype=int) == 1
    assert scand.reduce([1], init=ODD - 1) == ODD
    assert scand.reduce([1j], init=2 + 1j) == 2 + 2j


def test_an_init_that_would_change_is_refused() -> None:
    for a, options in (
        ([1.0], {"init": ODD}),
        ([1j], {"init": np.int64(ODD)}),
        ([0.0], {"init": ODD, "out": np.empty(1, int)}),
        ([0], {"init": 2**24 + 1, "acc_dtype": "f4"}),
        (np.float32([0]), {"init": 1e39, "op": "max"}),
        ([0], {"init": 5, "op": "any", "dtype": int}),
        ([0.0], {"init": 1j}),
        ([0.0], {"init": ODD, "op": scand.Operator(LAST_DOUBLE)}),
    ):
        with pytest.raises(scand.Error, match=r"^init: .*(cannot|lose digits)"):
            scand.scan(a, **options)


# ---- Results of another type ----


@pytest.mark.parametrize("given", ["f2", "f4", "f8"])
@pytest.mark.parametrize("wanted", ["i2", "u4", "i8"])
def test_floats_become_integers_last(given: str, wanted: str, rng: np.random.Generator) -> None:
    a = (rng.integers(0, 8, 5000) / 8).astype(given)
    sums = np.array([int(total) for total in itertools.accumulate(a.tolist())], wanted)
    assert_same(scand.scan(a, dtype=wanted), sums)
    assert_same(scand.cumsum(a, out=np.full_like(sums, 99)), sums)
    assert scand.reduce(np.array([0.5, 0.5, 12], given), op="prod", dtype=wanted) == 3
    assert scand.reduce(np.full(3000, 0.01, given)[:2950], out=np.full((), 99, "i1")) == 29


def test_floats_become_integers_first_if_that_is_the_type_to_sum_in() -> None:
    a = np.full(4, 1.5)
    assert_same(scand.cumsum(a, dtype=int), np.cumsum(a, dtype=int))
    assert scand.scan(a, dtype=int, acc_dtype=int).tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(("given", "wanted"), [("i8", "u8"), ("u8", "i8")])
@pytest.mark.parametrize(
    ("op", "fold"), [("sum", int.__add__), ("min", min), ("max", max), ("xor", int.__xor__)]
)
def test_an_out_of_the_other_sign_keeps_every_digit(
    given: str, wanted: str, op: str, fold: Any, rng: np.random.Generator
) -> None:
    a = rng.integers(2**53, 2**56, 50, given)
    got = scand.scan(a, op=op, out=np.full(50, 99, wanted))
    assert got.tolist() == list(itertools.accumulate(a.tolist(), fold))


@pytest.mark.parametrize("dtype", [np.float16, np.complex64])
def test_a_count_into_a_narrow_float_does_not_stop(dtype: Any) -> None:
    ones = np.ones(10_000)
    expected = np.arange(1, len(ones) + 1).astype(dtype)
    assert np.array_equal(scand.scan(ones, op="count", dtype=dtype), expected)
    assert scand.reduce(ones, op="count", dtype=dtype, init=2**14) == dtype(2**14 + len(ones))
