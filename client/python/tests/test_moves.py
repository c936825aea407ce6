"""Random copies, gathers, scatters, selects and repeats against NumPy, and what they refuse."""

from __future__ import annotations

import concurrent.futures
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pytest
from conftest import HAS_GPU, LONG, SEED, Daemon, assert_same
from test_property import DTYPES, as_input, pick, random_view

import scand

Rng = np.random.Generator
RECORDS = [np.dtype(code) for code in ("i4,f8", "S3", "U5", "M8[s]", "(16,)i8,", "(17,)i8,", "S131")]
RECORDS.append(np.dtype("u1,f8", align=True))
INDICES = ["i1", "u1", "i2", "i4", "u4", "i8", "u8"]
# On a GPU each new kind of job is a kernel to compile.
JOBS = 12 if HAS_GPU else 200


def random_shape(rng: Rng) -> tuple[int, ...]:
    rank = pick(rng, [0, 1, 1, 1, 2, 2, 3, 4])
    return tuple(
        pick(rng, [0, 1, 2, 7, 40, 100] if rank == 1 else [0, 1, 2, 2, 3, 3, 4, 5]) for _ in range(rank)
    )


def random_values(rng: Rng, shape: tuple[int, ...], dtype: Any = None) -> np.ndarray:
    dtype = np.dtype(pick(rng, DTYPES + RECORDS) if dtype is None else dtype)
    values = np.zeros(shape, dtype)
    for part in [values[name] for name in dtype.names] if dtype.names else [values]:
        part[...] = rng.integers(0, 2 if dtype.kind == "b" else 100, part.shape).astype(part.dtype)
    return values


def device_view(rng: Rng, values: np.ndarray) -> scand.DeviceArray:
    """In any order, with gaps or backwards."""
    order, steps = rng.permutation(values.ndim), [pick(rng, [1, 1, -1, 2, -2]) for _ in values.shape]
    whole = scand.device_empty([values.shape[d] * abs(step) for d, step in zip(order, steps)], values.dtype)
    view = whole[tuple(slice(None, None, step) for step in steps)].transpose(np.argsort(order))
    view[...] = values
    return view


def placed(rng: Rng, values: np.ndarray, on_device: bool | None = None) -> Any:
    return (
        device_view(rng, values)
        if (rng.random() < 0.4 if on_device is None else on_device)
        else as_input(rng, values)
    )


def output(rng: Rng, values: np.ndarray, on_device: bool) -> Any:
    if on_device:
        return device_view(rng, values)
    view = random_view(rng, values.shape, values.dtype)
    view[...] = values
    return view


def call(rng: Rng, function: Any, *arguments: Any, **options: Any) -> Any:
    if rng.random() < 0.4:  # That way libscand copies the arrays, as it does long ones.
        return scand.submit(function, *arguments, **options).result(60)
    return function(*arguments, **options)


def on_device(a: object) -> bool:
    return isinstance(a, scand.DeviceArray)


def check(got: Any, wanted: Any, a: object) -> None:
    assert on_device(got) == on_device(a)
    host, wanted = got.numpy() if on_device(got) else np.asarray(got), np.asarray(wanted)
    assert_same(host.astype(host.dtype.newbyteorder("=")), wanted)


def random_axis(rng: Rng, values: np.ndarray) -> tuple[int | None, int]:
    axis = pick(rng, [None, *range(-values.ndim, values.ndim)])
    return axis, values.size if axis is None else values.shape[axis]


def random_index(rng: Rng, length: int, dtype: Any = None) -> np.ndarray:
    shape = pick(rng, [(), (0,), (1,), (9,), (50,), (2, 3)]) if length else (0,)
    return np.asarray(rng.integers(0, min(max(length, 1), 128), shape)).astype(dtype or pick(rng, INDICES))


def take(rng: Rng) -> None:
    values = random_values(rng, random_shape(rng))
    (axis, length), a = random_axis(rng, values), placed(rng, values)
    index = random_index(rng, length)
    wanted = np.take(values, index.astype(int), axis)
    if values.dtype.kind in "SU":  # A scalar forgets its length.
        wanted = np.asarray(wanted, values.dtype)
    out = None
    if rng.random() < 0.4 or (values.dtype.kind in "SU" and not wanted.shape):
        blank = np.zeros(wanted.shape, wanted.dtype)
        out = scand.to_device(blank) if on_device(a) else output(rng, blank, False)
    got = call(rng, scand.take, a, placed(rng, index), axis, out=out)
    assert out is None or got is out
    check(got, wanted, a)


def put(rng: Rng) -> None:
    wanted = random_values(rng, random_shape(rng) or (3,))
    axis, a = int(rng.integers(wanted.ndim)), output(rng, wanted, rng.random() < 0.5)
    index = rng.permutation(wanted.shape[axis])[: rng.integers(8)].astype(pick(rng, INDICES))
    index = index.reshape(2, -1) if index.size in (4, 6) and rng.random() < 0.5 else index
    key = (*[slice(None)] * axis, index.astype(int))
    shape = wanted[key].shape
    values = random_values(rng, pick(rng, [shape, shape, shape[1:], ()]), wanted.dtype)
    assert call(rng, scand.put, a, placed(rng, index), placed(rng, values), axis) is None
    wanted[key] = values
    check(a, wanted, a)


def compress(rng: Rng) -> None:
    values = random_values(rng, random_shape(rng))
    (axis, length), a = random_axis(rng, values), placed(rng, values)
    mask = random_values(
        rng, (pick(rng, [length, length, length, length // 2, length + 2]),), pick(rng, DTYPES)
    )
    mask[(rng.random(mask.size) < pick(rng, [0, 0.5, 1])) | (np.arange(mask.size) >= length)] = 0
    wanted = np.compress(mask, values, axis)
    if wanted.ndim > 1 or rng.random() < 0.5:
        check(call(rng, scand.compress, placed(rng, mask), a, axis), wanted, a)
        return
    room = random_values(rng, (len(wanted) + rng.integers(3),), values.dtype)
    out = output(rng, room, on_device(a))
    check(call(rng, scand.compress, placed(rng, mask), a, axis, out), wanted, a)
    check(out, np.concatenate([wanted, room[len(wanted) :]], dtype=room.dtype), a)


def partition(rng: Rng) -> None:
    values = random_values(rng, random_shape(rng), pick(rng, DTYPES + RECORDS[:5]))
    mask, a = np.asarray(rng.random(values.shape) < rng.random()), placed(rng, values)
    marks = placed(rng, mask)
    kept, others = call(rng, scand.partition, a, marks)
    check(kept, values[mask], a)
    check(others, values[~mask], a)
    check(call(rng, scand.select, a, marks), values[mask], a)
    check(call(rng, scand.flatnonzero, marks), np.flatnonzero(mask), marks)


def repeat(rng: Rng) -> None:
    values = random_values(rng, random_shape(rng))
    (axis, length), a = random_axis(rng, values), placed(rng, values)
    counts = np.asarray(
        rng.integers(0, 4, pick(rng, [(), (1,), (length,), (length,)])), pick(rng, ["?", *INDICES])
    )
    given = int(counts) if counts.ndim == 0 and rng.random() < 0.7 else placed(rng, counts)
    check(call(rng, scand.repeat, a, given, axis), np.repeat(values, counts.astype(int), axis), a)


def copy(rng: Rng) -> None:
    values = random_values(rng, random_shape(rng))
    is_number = values.dtype in DTYPES
    dtype = pick(rng, DTYPES[-2:] if values.dtype.kind == "c" else DTYPES) if is_number else values.dtype
    a = placed(rng, values)
    check(call(rng, scand.copy, a, dtype), values.astype(dtype), a)
    shape = (*pick(rng, [(), (), (3,)]), *values.shape)
    out = output(rng, np.zeros(shape, dtype), rng.random() < 0.5)
    assert call(rng, scand.copy, a, out=out) is out
    check(out, np.broadcast_to(values, shape).astype(dtype), out)


def cumsum(rng: Rng) -> None:
    values = random_values(rng, random_shape(rng), pick(rng, ["?", "i1", "u4", "f4", "f8", "c16"]))
    (axis, _), a = random_axis(rng, values), placed(rng, values)
    sums = np.cumsum(values, axis)
    wanted = np.insert(sums, 0, 0, axis)
    out = output(rng, np.ones_like(wanted), on_device(a)) if rng.random() < 0.5 else None
    check(call(rng, scand.cumsum, a, axis, out=out, include_initial=True), wanted, a)


def indexed_fold(rng: Rng) -> None:
    values = random_values(rng, random_shape(rng) or (4,), np.int64)
    along, a = int(rng.integers(values.ndim)), placed(rng, values)
    index = random_index(rng, values.shape[along])
    indexed, taken = scand.Indexed(a, placed(rng, index), along), np.take(values, index.astype(int), along)
    axis, _ = random_axis(rng, np.asarray(taken))
    check(call(rng, scand.cumsum, indexed, axis), np.cumsum(taken, axis), a)
    axes = pick(rng, [axis, tuple(range(0, taken.ndim, 2))])
    check(call(rng, scand.reduce, indexed, axes), np.sum(taken, axes), a)


def overlapping(rng: Rng) -> None:
    """As in NumPy, it is as if the input were read first."""
    values = random_values(rng, (6, 6), np.int64)
    m = pick(rng, [np.array, scand.array, scand.to_device])(values)
    views = [lambda m: m[0], lambda m: m[:, 0], lambda m: m[0, ::-1], lambda m: m[:, 1]]
    views += [lambda m: m.reshape(-1)[1:7], lambda m: m.reshape(-1)[::7]]
    source, target, order = pick(rng, views), pick(rng, views), rng.permutation(6)
    before = source(values).copy()
    function, arguments, result = pick(
        rng,
        [
            (scand.copy, (), before),
            (scand.cumsum, (), np.cumsum(before)),
            (scand.take, (order,), before[order]),
            (scand.select, (order < 3,), before[order < 3]),
            (scand.select, (source(m),), before[before != 0]),
        ],
    )
    call(rng, function, source(m), *arguments, out=target(m))
    target(values)[: len(result)] = result
    call(rng, scand.put, target(m), order, source(m))
    target(values)[order] = source(values).copy()
    assert_same(m, values)


@pytest.mark.parametrize(
    "job", [take, put, compress, partition, repeat, copy, cumsum, indexed_fold, overlapping]
)
def test_results_are_numpys(job: Callable[[Rng], None]) -> None:
    for number in range(JOBS):
        print("job", number)
        job(np.random.default_rng([SEED, number]))


@pytest.mark.parametrize("make", [np.array, scand.array, scand.to_device])
def test_long_arrays(make: Any, rng: Rng) -> None:
    values, order, counts = rng.random(LONG), rng.permutation(LONG), rng.integers(0, 3, LONG)
    a, mask = make(values), values < 0.3
    assert_same(scand.take(a, make(order)), values[order])
    assert_same(scand.compress(make(mask), a), values[mask])
    assert_same(scand.flatnonzero(make(mask)), np.flatnonzero(mask))
    assert_same(scand.partition(a, make(mask))[1], values[~mask])
    assert_same(scand.repeat(a, make(counts)), np.repeat(values, counts))
    assert_same(scand.repeat(a, 2), np.repeat(values, 2))
    assert_same(scand.copy(a, "f4"), values.astype("f4"))
    assert_same(scand.cumsum(make(counts), include_initial=True), np.insert(np.cumsum(counts), 0, 0))
    scand.put(a, make(order[:99]), -1)
    values[order[:99]] = -1
    assert_same(a, values)


def test_lists_and_columns() -> None:
    column = pd.Series([5, 6, 7], index=[2, 0, 1])
    assert_same(scand.take(column, pd.Series([2, 0], dtype="Int8")), np.array([7, 5]))
    assert_same(scand.compress(column > 5, column), np.array([6, 7]))
    assert_same(scand.repeat(["ab", "c"], [2, 1]), np.array(["ab", "ab", "c"]))
    assert_same(scand.take((1.5, 2.5), []), np.array([]))
    assert_same(scand.repeat([], []), np.array([]))
    assert_same(scand.flatnonzero([0.0, -0.0, np.nan, 2]), np.array([2, 3]))
    assert type(scand.take([1, 2], 1)) is np.int64


def test_many_dimensions(rng: Rng) -> None:
    values = rng.random((2,) * 10)
    for a in (values.T.copy().T, scand.to_device(values)):
        assert_same(scand.take(a, [1, 1, 0], 4), np.take(values, [1, 1, 0], 4))
        assert_same(scand.copy(a, "f4"), values.astype("f4"))
        assert_same(scand.repeat(a, 2, 9), np.repeat(values, 2, 9))
    with pytest.raises(scand.LimitError, match="8 dimensions"):
        scand.to_device(values).T.numpy()


@pytest.mark.parametrize("make", [np.array, scand.array])
@pytest.mark.parametrize("size", [3, LONG])
def test_a_view_of_some_fields_leaves_the_others(make: Any, size: int) -> None:
    a = make(np.ones(size, "i4,i4,f8"))
    some = a[["f0", "f2"]]
    scand.put(some, [1], (7, 8))
    scand.compress([1], np.zeros(1, some.dtype), out=some)
    assert a[:3].tolist() == [(0, 1, 0), (7, 1, 8), (1, 1, 1)]


@pytest.mark.parametrize("make", [np.array, scand.array, scand.to_device])
@pytest.mark.parametrize("shape", [(4000,), (40, 100)])
def test_a_long_record_stays_whole_where_an_index_repeats(make: Any, shape: Any, rng: Rng) -> None:
    values, index = np.zeros(shape, [("f0", "i4", 513)]), rng.integers(0, 3, shape)
    values["f0"] = np.arange(index.size).reshape(*shape, 1)
    a, source = make(np.zeros(3, values.dtype)), make(values)
    for _ in range(10):
        scand.put(a, index, source)
        words = scand.copy(a, out=np.empty(3, values.dtype))["f0"]
        assert (words == words[:, :1]).all()
        assert index.ravel()[words[:, 0]].tolist() == [0, 1, 2]


def test_the_advice_for_objects_works() -> None:
    dates = pd.Series(pd.to_datetime(["2020-01-01", "2021-01-01"], utc=True))
    for column, dtype, words in [(pd.Series(["a", "bc"]), str, "str"), (dates, "M8[ns]", r"'M8\[ns\]'")]:
        with pytest.raises(scand.InvalidTypeError, match=rf"np.asarray\(a, {words}\)"):
            scand.take(column, [1])
        assert_same(scand.take(np.asarray(column, dtype), [1]), np.asarray(column, dtype)[1:])


def test_a_job_reads_what_the_last_wrote(daemon: Daemon) -> None:
    m, index, device = np.zeros((2, 3), int), np.zeros(2, "i1"), scand.device_empty((2, 3), int)
    narrow = scand.device_empty(2, "i1")
    scand.device_empty(1)
    with daemon.paused():
        futures = [
            scand.submit(scand.copy, [[1, 2, 3], [4, 5, 6]], out=m),
            scand.submit(scand.copy, [1, 4], out=index),
            scand.submit(scand.copy, m, out=device),
            scand.submit(scand.copy, index, out=narrow),
            scand.submit(scand.take, m.T, index, None),
            scand.submit(scand.take, device.T, narrow, None),
        ]
    assert scand.submit(scand.repeat, [7, 8], index).result(30).tolist() == [7, 8, 8, 8, 8]
    assert not concurrent.futures.wait(futures, 30).not_done
    for future in futures[-2:]:
        assert_same(future.result(), np.array([4, 3]))


X = np.arange(4)
REFUSALS = [
    (IndexError, r"^index\[1\] is -1, but the array has 4", lambda f: f(scand.take, X, [0, -1])),
    (IndexError, r"^index\[2\] is 4,", lambda f: f(scand.put, X.copy(), np.int8([0, 1, 4]), 0)),
    (IndexError, r"^index\[0\] is 0, but the array has 0", lambda f: f(scand.take, [], [0])),
    (IndexError, r"^index\[0\] is 9,", lambda f: f(scand.cumsum, scand.Indexed([X, X], [9]))),
    (IndexError, r"^index\[0\] is 7, but the array has 3", lambda f: f(scand.take, np.zeros((3, 0)), [7])),
    (IndexError, r"^index\[1\] is 3,", lambda f: f(scand.put, scand.device_empty((0, 3)), [2, 3], 0, 1)),
    (TypeError, "such as a > 2, not a function", lambda f: f(scand.select, X, lambda v: v > 2)),
    (TypeError, "such as a > 2, not a str", lambda f: f(scand.compress, "x > 2", X)),
    (IndexError, r"mask\[4\] is set", lambda f: f(scand.compress, [0, 0, 0, 0, 1], X)),
    (IndexError, "axis 1 is out of bounds", lambda f: f(scand.take, X, [0], 1)),
    (TypeError, "not bool: compress takes a mask", lambda f: f(scand.take, X, X > 1)),
    (TypeError, "index must be integers, not float64", lambda f: f(scand.take, X, [1.0])),
    (TypeError, "counts must be integers", lambda f: f(scand.repeat, X, 1.5)),
    (TypeError, "plain data", lambda f: f(scand.take, pd.Series(["a"], dtype=object), [0])),
    (TypeError, "mask: object", lambda f: f(scand.compress, pd.array([True, None]), [1, 2])),
    (TypeError, "masked", lambda f: f(scand.take, np.ma.array(X), [0])),
    (TypeError, "a must be an ndarray", lambda f: f(scand.put, [1, 2], [0], 1)),
    (TypeError, "a must be an ndarray", lambda f: f(scand.put, pd.Series([1]), [0], 1)),
    (TypeError, "out must be on the host", lambda f: f(scand.take, X, [0], out=scand.to_device([1]))),
    (
        ValueError,
        "^out has room for 1, but 2 are kept",
        lambda f: f(scand.select, [4, 5], [1, 1], np.zeros(1, int)),
    ),
    (ValueError, "^a reduce cannot be exclusive", lambda f: f(scand.reduce, X, exclusive=True)),
    (TypeError, "converts nothing", lambda f: f(scand.compress, X, X, out=np.empty(4))),
    (TypeError, "scand.Operator", lambda f: f(scand.compress, X, {"x": X})),
    (TypeError, "op must be", lambda f: f(scand.copy, X, op="sum")),
    (TypeError, "cannot safely become", lambda f: f(scand.copy, ["12"], int)),
    (ValueError, "complex", lambda f: f(scand.copy, [1j], float)),
    (ValueError, "read-only", lambda f: f(scand.put, np.broadcast_to(0, 3), [0], 1)),
    (ValueError, r"values has the shape \(3,\)", lambda f: f(scand.put, X.copy(), [0, 1], [1, 2, 3])),
    (ValueError, r"out has the shape \(3,\)", lambda f: f(scand.take, X, [0], out=np.empty(3))),
    (ValueError, "3", lambda f: f(scand.compress, X, X, out=np.empty(2, int))),
    (ValueError, "mask must be a vector", lambda f: f(scand.compress, [[1, 0]], X)),
    (ValueError, r"mask has the shape \(2,\)", lambda f: f(scand.select, X, [1, 0])),
    (ValueError, "counts is -1", lambda f: f(scand.repeat, X, -1)),
    (ValueError, r"counts\[1\] is -1", lambda f: f(scand.repeat, X, scand.to_device([1, -1, 0, 0]))),
    (ValueError, r"counts has the shape \(2,\)", lambda f: f(scand.repeat, X, [1, 2])),
    (
        ValueError,
        "only along the axis",
        lambda f: f(scand.cumsum, [X], 1, out=scand.Indexed(X[None].copy(), [0])),
    ),
    (scand.LimitError, r"2\^40", lambda f: f(scand.repeat, X, [2**62] * 4)),
    (scand.LimitError, r"2\^40", lambda f: f(scand.repeat, [1, 2], np.uint64([2, 2**64 - 1]))),
    (scand.LimitError, "128 bytes", lambda f: f(scand.partition, np.zeros(1, "S129"), [1])),
]


@pytest.mark.parametrize(("kind", "words", "attempt"), REFUSALS, ids=[row[1] for row in REFUSALS])
def test_bad_arguments_are_named(kind: type[Exception], words: str, attempt: Any) -> None:
    for way in (lambda f, *a, **k: f(*a, **k), lambda *a, **k: scand.submit(*a, **k).result(30)):
        with pytest.raises(kind, match=words) as raised:
            attempt(way)
        assert isinstance(raised.value, scand.Error)
