"""Groups, cuts along an axis, an init for each segment and the mean, against NumPy."""

import gc
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
from conftest import LONG, assert_same
from test_fields import DOT, RECURRENCE

import scand

PLACES = [np.array, scand.array, scand.to_device]
places = pytest.mark.parametrize("place", PLACES, ids=["ordinary", "shared", "device"])
CUTS = ["none", "segment_length", "offsets", "heads", "keys", "groups"]


def on_host(a: Any) -> Any:
    return a.numpy() if isinstance(a, scand.DeviceArray) else a


def by_future(function: Any, *arguments: Any, **options: Any) -> Any:
    """It takes scand_run's way, where a short blocking call takes the scratch buffer's."""
    return scand.submit(function, *arguments, **options).result()


def directly(function: Any, *arguments: Any, **options: Any) -> Any:
    return function(*arguments, **options)


def pick(rng: np.random.Generator, choices: list[Any]) -> Any:
    return choices[rng.integers(len(choices))]


def random_keys(rng: np.random.Generator, count: int, m: int) -> np.ndarray:
    """Uniform, skewed, or all in one."""
    keys = pick(rng, [rng.integers(m, size=count), (m * rng.random(count) ** 6), np.full(count, m - 1)])
    return keys.astype(
        pick(rng, [t for t in ("i1", "u1", ">i2", "i4", "u4", "i8", "u8") if np.iinfo(t).max >= m])
    )


def random_cut(rng: np.random.Generator, cut: str, length: int) -> tuple[dict[str, Any], list[np.ndarray]]:
    """The options, and the positions of each segment's elements."""
    line = np.arange(length)
    if cut == "none":
        return {}, [line]
    if cut == "segment_length":
        period = int(rng.integers(1, length + 2))
        return {cut: period}, np.split(line, line[period::period])
    if cut == "offsets":
        inner = np.sort(rng.integers(length + 1, size=rng.integers(6)))
        return {cut: np.array([0, *inner, length])}, np.split(line, inner)
    if cut == "groups":
        m = int(rng.integers(1, 9))
        keys = random_keys(rng, length, m)
        return {cut: keys, "group_count": m}, [line[keys == j] for j in range(m)]
    heads = rng.random(length) < 0.3
    return {cut: heads if cut == "heads" else heads.cumsum() % 3}, np.split(line, line[1:][heads[1:]])


def sums(a: Any, axis: int, segments: list[np.ndarray], init: Any, reverse: bool, exclusive: bool) -> Any:
    """The scan and the totals. `init` has the totals' shape."""
    lines, starts = np.moveaxis(a, axis, 0), np.moveaxis(init, axis, 0)
    scan, totals = np.empty_like(lines), np.empty_like(starts)
    for j, members in enumerate(segments):
        members = members[::-1] if reverse else members
        running = np.concatenate([starts[j : j + 1], lines[members]]).cumsum(0)
        scan[members], totals[j] = running[:-1] if exclusive else running[1:], running[-1]
    return np.moveaxis(scan, 0, axis), np.moveaxis(totals, 0, axis)


@places
@pytest.mark.parametrize("cut", CUTS)
def test_every_cut_along_any_axis_with_an_init_for_each_segment(
    rng: np.random.Generator, place: Callable[..., Any], cut: str
) -> None:
    for _ in range(40):
        shape = tuple(rng.integers(1, 7, size=rng.integers(1, 4))) if rng.random() < 0.9 else (2, 1, 2) * 3
        axis, call = int(rng.integers(len(shape))), pick(rng, [directly, by_future])
        a = rng.integers(-99, 99, shape)
        options, segments = random_cut(rng, cut, shape[axis])
        options = {k: pick(rng, PLACES)(v) if np.ndim(v) else v for k, v in options.items()}
        reverse, exclusive = rng.random(2) < 0.3
        whole = (*shape[:axis], len(segments), *shape[axis + 1 :])
        init = rng.integers(-999, 999, [pick(rng, [n, n, 1]) for n in whole]) * (rng.random() < 0.7)
        scan, totals = sums(a, axis, segments, np.broadcast_to(init, whole), reverse, exclusive)
        if cut == "none":
            init, totals = init.squeeze(axis), totals.squeeze(axis)
        if init.any():
            options["init"] = pick(rng, PLACES)(init.astype(pick(rng, ["i2", "i8"])))
        given = place(a.T).T if rng.random() < 0.3 else place(a)
        options["reverse"] = reverse

        assert_same(call(scand.scan, given, axis, exclusive=exclusive, **options), scan)
        assert_same(call(scand.reduce, given, axis, **options), totals)
        both = call(scand.scan_with_totals, given, axis, exclusive=exclusive, **options)
        assert_same(both[0], scan)
        assert_same(both[1], totals)


@places
@pytest.mark.parametrize("call", [directly, by_future])
def test_arrays_without_elements(place: Callable[..., Any], call: Any) -> None:
    none, no_rows, init = np.zeros(0, int), place(np.zeros((0, 2), int)), np.array([[1, 2], [3, 4]])
    assert_same(call(scand.reduce, no_rows, 0, groups=none, group_count=2, init=init), init)
    assert_same(call(scand.reduce, no_rows, 0, offsets=[0, 0, 0], init=init), init)
    assert_same(call(scand.reduce, no_rows, 0, init=init[0]), init[0])
    assert call(scand.reduce, no_rows, 0, keys=none, init=init[0]).shape == (0, 2)
    assert call(scand.reduce, no_rows, 1, groups=[0, 4]).shape == (0, 5)
    assert call(scand.reduce, no_rows, 1, keys=[0, 4]).shape == (0, 0)


@places
def test_group_is_a_stable_sort(rng: np.random.Generator, place: Callable[..., Any]) -> None:
    for count, m in [(0, 3), (1, 1), (50, 7), (20, 100_000), (5000, 300), (LONG, 70_000)]:
        keys = random_keys(rng, count, m)
        order, offsets = scand.group(place(keys), m)
        assert isinstance(order, scand.DeviceArray) == (place is scand.to_device)
        assert_same(order, np.argsort(keys, kind="stable"))
        assert_same(offsets, np.searchsorted(np.sort(keys).astype(int), np.arange(m + 1)))


@places
def test_bincount_is_numpys(rng: np.random.Generator, place: Callable[..., Any]) -> None:
    for count, m in [(1, 1), (50, 7), (20, 100_000), (LONG, 300)]:
        keys, minlength = random_keys(rng, count, m), pick(rng, [0, 3, m + 5])
        weights = rng.integers(-99, 99, count).astype(pick(rng, ["?", "i1", "i8", "f4", "f8"]))
        assert_same(
            scand.bincount(place(keys), minlength=minlength), np.bincount(keys.astype(int), None, minlength)
        )
        got = scand.bincount(place(keys), pick(rng, PLACES)(weights), minlength)
        assert isinstance(got, scand.DeviceArray) == (place is scand.to_device)
        assert_same(got, np.bincount(keys.astype(int), weights, minlength))
    assert_same(scand.bincount([], minlength=2), np.array([0, 0]))
    assert_same(scand.bincount([True, False, True]), np.array([1, 2]))


def test_there_are_by_default_as_many_groups_as_the_largest_key_needs() -> None:
    assert_same(scand.reduce([1, 2, 4], groups=[3, 0, 3]), np.array([2, 0, 0, 5]))
    assert_same(scand.cumsum([[1, 2], [4, 8]], groups=[[1, 0], [0, 1]]), np.array([1, 2, 6, 9]))
    assert_same(scand.reduce(np.zeros(0), groups=np.zeros(0, "u1")), np.zeros(0))
    assert [x.tolist() for x in scand.group([2, 0])] == [[1, 0], [0, 1, 1, 2]]
    assert [x.tolist() for x in scand.group([])] == [[], [0]]


def test_keys_and_inits_may_be_what_an_unfinished_job_writes() -> None:
    keys, totals = np.zeros(LONG, int), np.zeros(3, "i4")
    scand.submit(scand.copy, np.arange(LONG) % 3, out=keys)
    scand.submit(scand.reduce, keys, groups=keys, out=totals)
    twice = scand.submit(scand.reduce, keys, groups=keys, group_count=3, init=totals)
    assert_same(twice.result(), 2 * np.bincount(keys) * np.arange(3))


@places
def test_totals_go_on_from_job_to_job_in_place(rng: np.random.Generator, place: Callable[..., Any]) -> None:
    a, keys = rng.integers(99, size=(4, 30)).astype("f4"), rng.integers(5, size=(4, 30))
    totals, whole = place(np.zeros(5, "f4")), place(np.zeros((), "f4"))
    for values, groups in zip(a, keys):
        scand.reduce(place(values), groups=groups, group_count=5, init=totals, out=totals)
        scand.reduce(place(values), init=whole, out=whole)
    assert_same(totals, np.bincount(keys.ravel(), a.ravel(), 5).astype("f4"))
    assert float(whole) == a.sum()


@places
@pytest.mark.parametrize("call", [directly, by_future])
@pytest.mark.parametrize("axis", [0, 1])
def test_runs_along_an_axis_fill_only_the_start_of_out(
    place: Callable[..., Any], call: Any, axis: int
) -> None:
    def turned(rows: list[list[int]]) -> np.ndarray:
        return np.array(rows).T.copy() if axis == 0 else np.array(rows)

    a, out = place(turned([[1, 2, 4], [8, 16, 32]])), place(turned([[-1] * 4] * 2))
    init = turned([[100, 200, 0], [300, 400, 0]])
    keys, filled = call(scand.reduce_by_key, a, [7, 7, 2], axis, out=out, init=init)
    assert_same(keys, np.array([7, 2]))
    assert_same(filled, turned([[103, 204], [324, 432]]))
    assert_same(out, turned([[103, 204, -1, -1], [324, 432, -1, -1]]))
    with pytest.raises(scand.InvalidValueError, match="3"):
        call(scand.scan, a, axis, keys=[1, 2, 3], init=turned([[0, 0], [0, 0]]))


@places
def test_keys_may_lie_in_out(place: Callable[..., Any]) -> None:
    out = place(np.array([[5, 5, 6], [0, 0, 0]]))
    assert_same(
        scand.reduce(place(np.ones((2, 3), int)), 1, keys=out[0], out=out), np.array([[2, 1], [2, 1]])
    )


@places
def test_mean(rng: np.random.Generator, place: Callable[..., Any]) -> None:
    for dtype in ("?", "i1", "u8", "f2", "f4", "f8", "c16"):
        a, keys = rng.integers(99, size=(40, 3)).astype(dtype), np.arange(40) % 3 * 2
        means = on_host(scand.reduce(place(a), 0, op="mean", groups=keys))
        assert means.dtype == a.mean().dtype and np.isnan(means[1::2]).all()
        close = {"rtol": 4 * np.finfo(means.dtype).eps}
        np.testing.assert_allclose(means[::2], [a[keys == j].mean(0) for j in (0, 2, 4)], **close)
        running = on_host(scand.scan(place(a), 1, op="mean"))
        np.testing.assert_allclose(running, a.cumsum(1) / [1, 2, 3], **close)
    assert scand.reduce([1, np.nan, 2], op="mean", skip_nan=True) == 1.5
    assert scand.reduce([1, 2, 4], op="mean", out=np.empty((), int)) == 2


def test_positions_count_in_the_whole_line() -> None:
    assert scand.reduce([5, 9, 7, 1], op="argmax", groups=[0, 1, 0, 1]).tolist() == [2, 1]


def test_an_operator_folds_each_group_in_order_from_its_own_init() -> None:
    step, dot, groups = scand.Operator(RECURRENCE), scand.Operator(DOT), [1, 0, 1, 0]
    got = scand.scan({"a": 2, "b": [1, 2, 3, 4]}, op=step, groups=groups, init=[(1, 10), (1, 100)])
    assert got["b"].tolist() == [201, 22, 405, 48]
    again = scand.reduce({"a": 2, "b": [0, 0]}, op=step, groups=[0, 1], init=scand.to_device(got[2:]))
    assert again["b"].tolist() == [810, 96]
    assert scand.reduce(([1, 2, 3, 4], 10), op=dot, groups=groups, init=[1, 2]).tolist() == [61, 42]


def test_a_result_is_freed_without_the_collector() -> None:
    gc.disable()
    try:
        result = weakref.ref(scand.reduce(np.ones((2, 2)), 0, keys=[1, 2], init=[1, 2]))
        assert result() is None
    finally:
        gc.enable()


X = [1, 2, 4]
REFUSALS = [
    (ValueError, r"groups\[1\] is 3", lambda: scand.reduce(X, groups=[0, 3, 1], group_count=3)),
    (ValueError, r"groups\[2\] is -1", lambda: scand.scan(X, groups=[0, 3, -1])),
    (ValueError, r"keys\[2\] is 4", lambda: scand.group(X, 4)),
    (ValueError, r"x\[0\] is -5, but must be 0 or more$", lambda: scand.bincount([-5])),
    (ValueError, "^init has values for 2, but there are 3", lambda: scand.reduce(X, keys=X, init=[1, 2])),
    (ValueError, "^init has values for 2", lambda: scand.scan(X, heads=[1, 1, 1], init=[1, 2])),
    (ValueError, "^out has room for 2", lambda: scand.reduce(X, keys=X, out=np.zeros(2, np.int64))),
    (ValueError, r"x\[1\] is -5", lambda: scand.bincount([1, -5], [0.5, 0.5])),
    (TypeError, "groups must be integers, not float64", lambda: scand.reduce(X, groups=[0.0, 1, 1])),
    (ValueError, r"groups has the shape \(2,\)", lambda: scand.reduce(X, groups=[0, 1])),
    (ValueError, "a line needs 1", lambda: scand.scan([X], 0, groups=[X])),
    (ValueError, "group_count needs groups", lambda: scand.reduce(X, group_count=3)),
    (ValueError, "group_count is -1", lambda: scand.reduce(X, groups=X, group_count=-1)),
    (ValueError, "minlength is -1", lambda: scand.bincount(X, minlength=-1)),
    (scand.LimitError, "a key of 2147483648", lambda: scand.bincount([2**31])),
    (scand.LimitError, "m: 2147483649 groups", lambda: scand.group(X, 2**31 + 1)),
    (ValueError, "keys and groups", lambda: scand.scan(X, keys=X, groups=X)),
    (ValueError, "include_initial and groups", lambda: scand.cumsum(X, groups=X, include_initial=True)),
    (ValueError, "keys must be a vector", lambda: scand.group([X])),
    (ValueError, "weights has the shape", lambda: scand.bincount(X, [1])),
    (TypeError, "weights must be real", lambda: scand.bincount(X, [1j] * 3)),
    (ValueError, "init: mean takes none", lambda: scand.scan(X, op="mean", init=0)),
    (ValueError, r"not broadcast to \(5,\)", lambda: scand.scan(X, groups=X, init=X)),
    (TypeError, "init: .*float64 to become int64", lambda: scand.scan(X, groups=X, init=np.zeros(5))),
    (ValueError, "init: int64 cannot hold", lambda: scand.scan([X], 1, init=[0.5])),
    (ValueError, "init: .* would lose digits", lambda: scand.scan([[0.5]], 1, init=np.array([2**53 + 1]))),
]


@pytest.mark.parametrize(("kind", "words", "call"), REFUSALS, ids=[row[1] for row in REFUSALS])
def test_bad_arguments_are_named(kind: type[Exception], words: str, call: Callable[[], object]) -> None:
    with pytest.raises(kind, match=words) as raised:
        call()
    assert isinstance(raised.value, scand.Error)


@pytest.mark.parametrize("name", ["groups", "offsets"])
def test_floats_are_not_advised_for_a_gap_where_integers_are_needed(name: str) -> None:
    pandas = pytest.importorskip("pandas")
    with pytest.raises(ValueError, match=f"^{name}: integers with a gap.*fill or drop the gaps$"):
        scand.reduce(X, **{name: pandas.Series([0, None, 3], dtype="Int64")})
