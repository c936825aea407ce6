"""Random jobs, against NumPy. Floats hold small integers, so that every order of summing is exact."""

import math
from typing import Any

import numpy as np
import pytest
from conftest import HAS_GPU, LONG, SEED, assert_same

import scand

DTYPES = [np.dtype(code) for code in "?bhiqBHIQefdFD"]
# name: the ufunc, and the kinds of input that it takes
OPERATORS = {
    "sum": (np.add, "biufc"),
    "prod": (np.multiply, "biufc"),
    "min": (np.minimum, "biuf"),
    "max": (np.maximum, "biuf"),
    "and": (np.bitwise_and, "biu"),
    "or": (np.bitwise_or, "biu"),
    "xor": (np.bitwise_xor, "biu"),
    "any": (np.logical_or, "biufc"),
    "all": (np.logical_and, "biufc"),
    "logsumexp": (np.logaddexp, "f"),
    "count": (None, "biufc"),
    "argmin": (None, "biuf"),
    "argmax": (None, "biuf"),
}
POISON = 0xA5


def pick(rng: np.random.Generator, choices: Any) -> Any:
    choices = list(choices)
    return choices[rng.integers(len(choices))]


# ---- Arrays ----


def random_shape(rng: np.random.Generator) -> tuple[int, ...]:
    rank = pick(rng, [0, 1, 1, 1, 2, 2, 3, 4, 8, 9, 11])
    extents = [0, 1, 2, 7, 40, 150] if rank == 1 else [0, 1, 2, 2, 3, 3, 4, 5] if rank < 5 else [1, 1, 2]
    return tuple(pick(rng, extents) for _ in range(rank))


def random_values(rng: np.random.Generator, shape: tuple[int, ...], dtype: np.dtype, op: str) -> np.ndarray:
    if dtype.kind in "iu":
        limits = np.iinfo(dtype) if rng.random() < 0.5 else None
        low, high = (limits.min, limits.max) if limits else (0, 3)
        return np.asarray(rng.integers(low, high, shape, dtype, endpoint=True))
    numbers = [False, True] if dtype.kind == "b" else [-1, 1] if op == "prod" else [-2, -1, 0, 1, 2]
    values = np.asarray(rng.choice(numbers, shape)).astype(dtype)
    if dtype.kind == "c":
        values *= rng.choice([1, 1j], shape).astype(dtype)
    return values


def random_view(rng: np.random.Generator, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Poisoned, in any memory and any order: with gaps, backwards, unaligned or byte-swapped."""
    order = rng.permutation(len(shape))
    steps = [pick(rng, [1, 1, 1, -1] + [2, -2] * (len(shape) < 5)) for _ in shape]
    whole = tuple(shape[d] * abs(step) for d, step in zip(order, steps))
    offset = pick(rng, [0, 0, 0, 16, 1])
    memory = pick(rng, [np.empty, scand.empty])(offset + math.prod(whole) * dtype.itemsize, np.uint8)
    memory[...] = POISON
    array = np.ndarray(whole, dtype.newbyteorder() if rng.random() < 0.15 else dtype, memory, offset)
    return array[(*(slice(None, None, step) for step in steps), ...)].transpose(np.argsort(order))


def as_input(rng: np.random.Generator, values: np.ndarray) -> np.ndarray:
    if rng.random() < 0.15:
        return values.copy()
    view = random_view(rng, values.shape, values.dtype)
    view[...] = values
    view.flags.writeable = rng.random() < 0.8
    return view


# ---- The reference ----


def identity(op: str, dtype: np.dtype) -> Any:
    if op in ("min", "max"):
        if dtype.kind in "iu":
            return np.iinfo(dtype).max if op == "min" else np.iinfo(dtype).min
        return op == "min" if dtype.kind == "b" else np.inf if op == "min" else -np.inf
    if op == "and":
        return ~dtype.type(0)
    return {"prod": 1, "all": True, "logsumexp": -np.inf, "argmin": -1, "argmax": -1}.get(op, 0)


def result_dtype(op: str, dtype: np.dtype) -> np.dtype:
    ufunc = OPERATORS[op][0]
    return ufunc.accumulate(np.zeros(1, dtype)).dtype if ufunc else np.dtype(np.int64)


def running(segment: np.ndarray, op: str, options: dict[str, Any]) -> np.ndarray:
    """The results on 0, 1, ... all of a segment's elements, in the job's direction."""
    dtype, n = result_dtype(op, segment.dtype), len(segment)
    if op in ("argmin", "argmax"):
        starts = [n - k if options["reverse"] else 0 for k in range(1, n + 1)]
        return np.array(
            [-1] + [s + getattr(np, op)(segment[s : s + k + 1]) for k, s in enumerate(starts)], dtype
        )
    if options.get("skip_nan"):
        segment = np.where(np.isnan(segment), segment.dtype.type(identity(op, segment.dtype)), segment)
    values = segment != 0 if op in ("count", "any", "all") else segment
    first = np.array([options.get("init", identity(op, dtype))]).astype(dtype)
    line = np.concatenate([first, values[:: -1 if options["reverse"] else 1].astype(dtype)])
    wide = line.astype(np.float64) if op == "logsumexp" else line
    with np.errstate(invalid="ignore"):
        return (OPERATORS[op][0] or np.add).accumulate(wide, dtype=wide.dtype).astype(dtype)


def bounds_of(options: dict[str, Any], marks: np.ndarray) -> list[int]:
    n = len(marks)
    if "segment_length" in options:
        return [*range(0, n, options["segment_length"]), n]
    if "offsets" in options:
        return [int(offset) for offset in options["offsets"]]
    if "heads" in options:
        return [i for i in range(n) if i == 0 or marks[i]] + [n]
    if "keys" in options:
        return [i for i in range(n) if i == 0 or marks[i] != marks[i - 1]] + [n]
    return [0, n]


def reference(values: np.ndarray, axis: Any, op: str, options: dict[str, Any]) -> tuple[np.ndarray, ...]:
    """The scan, the totals, and the first mark of each segment."""
    marks = np.asarray(options.get("heads", options.get("keys", values)))
    if axis is None or values.ndim == 0:
        values, marks, axis = values.ravel(), marks.ravel(), 0
    lines, marks = np.moveaxis(values, axis, -1), np.moveaxis(marks, axis, -1)
    scan, totals, firsts = np.empty(lines.shape, result_dtype(op, values.dtype)), [], []
    for line in np.ndindex(lines.shape[:-1]):
        bounds = bounds_of(options, marks[line])
        for start, end in zip(bounds, bounds[1:]):
            results = running(lines[line][start:end], op, options)
            written = results[:-1] if options.get("exclusive") else results[1:]
            scan[line][start:end] = written[:: -1 if options["reverse"] else 1]
            totals.append(results[-1])
            firsts.extend(marks[line][start:end][:1])
    is_cut = options.keys() & {"segment_length", "offsets", "heads", "keys"}
    return (
        np.moveaxis(scan, -1, axis),
        np.array(totals, scan.dtype).reshape(len(totals) if is_cut else lines.shape[:-1]),
        np.array(firsts, marks.dtype.newbyteorder("=")),
    )


# ---- The properties ----


def random_cut(
    rng: np.random.Generator, values: np.ndarray, is_vector: bool, has_totals: bool
) -> dict[str, Any]:
    ways = (
        ["segment_length", "offsets", "heads", "keys"]
        if is_vector
        else []
        if has_totals
        else ["heads", "keys"]
    )
    way = pick(rng, [*ways, None, None])
    if way == "segment_length":
        return {way: pick(rng, [1, 2, 5, 1000, 2**70])}
    if way == "offsets":
        offsets = [0, *sorted(rng.integers(0, values.size + 1, rng.integers(6)).tolist()), values.size]
        as_view = as_input(rng, np.array(offsets, pick(rng, ["i2", "i4", "i8", "u4", "u8"])))
        return {way: pick(rng, [offsets, as_view])}
    return (
        {way: as_input(rng, np.asarray(rng.random(values.shape) < 0.3).astype(pick(rng, DTYPES)))}
        if way
        else {}
    )


def check_one_job(rng: np.random.Generator) -> None:
    op = pick(rng, OPERATORS)
    ufunc, kinds = OPERATORS[op]
    dtype, shape = pick(rng, [d for d in DTYPES if d.kind in kinds]), random_shape(rng)
    values = random_values(rng, shape, dtype, op)
    axis = None if rng.random() < 0.25 else int(rng.integers(-len(shape) or -1, len(shape) or 1))
    function = pick(rng, [scand.scan, scand.scan, scand.reduce, scand.scan_with_totals])

    options = random_cut(rng, values, axis is None or len(shape) < 2, function is not scand.scan)
    options["reverse"] = rng.random() < 0.3
    if function is not scand.reduce:
        options["exclusive"] = rng.random() < 0.3
    if not op.startswith("arg") and rng.random() < 0.3:
        options["init"] = 1
    if dtype.kind == "f" and op in ("sum", "prod", "min", "max") and rng.random() < 0.3:
        values[rng.random(shape) < 0.1] = np.nan
        options["skip_nan"] = rng.random() < 0.7
    a = as_input(rng, values)
    if shape and shape[0] and rng.random() < 0.1:
        a = np.broadcast_to(a[:1], shape)
        values = a.astype(dtype)
    scan, totals, run_keys = reference(values, axis, op, options)
    wanted = {scand.scan: [scan], scand.reduce: [totals], scand.scan_with_totals: [scan, totals]}[function]

    # On a GPU each new kind of job is a kernel to compile, so few go there.
    out, arguments = None, (axis,)
    if rng.random() < (0.02 if HAS_GPU else 0.15):
        a = scand.to_device(a)
        if rng.random() < 0.5:
            out = scand.to_device(random_view(rng, wanted[0].shape, wanted[0].dtype))
    elif rng.random() < 0.6:
        out = random_view(rng, wanted[0].shape, wanted[0].dtype)
    if function is scand.reduce and "keys" in options and rng.random() < 0.7:
        function, arguments, wanted = scand.reduce_by_key, (options.pop("keys"),), [run_keys, totals]
    options.update(op=pick(rng, [op, ufunc or op]), out=out)
    if rng.random() < 0.4:  # That way libscand copies the arrays, as it does long ones.
        got = scand.submit(function, a, *arguments, **options).result(60)
    else:
        got = function(a, *arguments, **options)

    results = got if isinstance(got, tuple) else (got,)
    assert len(results) == len(wanted)
    assert out is None or any(result is out for result in results)
    for result, expected in zip(results, wanted):
        assert isinstance(result, scand.DeviceArray) == isinstance(a, scand.DeviceArray)
        host = result.numpy() if isinstance(result, scand.DeviceArray) else np.asarray(result)
        host = host.astype(host.dtype.newbyteorder("="))
        if op == "logsumexp":
            assert (host.shape, host.dtype) == (expected.shape, expected.dtype)
            tolerance = 16 * np.finfo(dtype).eps
            np.testing.assert_allclose(host, expected, rtol=tolerance, atol=tolerance)
        else:
            assert_same(host, expected)
    assert_same(a if isinstance(a, scand.DeviceArray) else a.astype(dtype), values)


@pytest.mark.parametrize("batch", range(6))
def test_results_are_numpys(batch: int) -> None:
    for case in range(250):
        try:
            check_one_job(np.random.default_rng([SEED, batch, case]))
        except Exception as failure:
            raise AssertionError(f"case {case} of seed {SEED}") from failure


@pytest.mark.filterwarnings("ignore:Casting complex")  # NumPy's own, as it reads a complex out
def test_cumsum_is_numpys_with_any_dtype_and_out(rng: np.random.Generator) -> None:
    for _ in range(1000):
        shape = random_shape(rng)
        a = as_input(rng, np.asarray(rng.integers(0, 4, shape)).astype(pick(rng, DTYPES[:-2])))
        axis = pick(rng, [None, *range(-len(shape), len(shape))])
        dtype = pick(rng, [None, None, None, *DTYPES[:-2]])
        outs: list[Any] = [None, None]
        if a.size < 40 and rng.random() < 0.5:  # Sums that any type can hold.
            out_shape, out_dtype = np.cumsum(a, axis).shape, pick(rng, DTYPES)
            outs = [random_view(rng, out_shape, out_dtype)]
            outs.append(np.zeros_like(outs[0]))
        elif a.size > 500:
            continue
        assert_same(scand.cumsum(a, axis, dtype, outs[0]), np.cumsum(a, axis, dtype, outs[1]))


def test_a_tuple_of_axes_is_reduced_as_by_numpy(rng: np.random.Generator) -> None:
    for _ in range(600):
        values = random_values(rng, random_shape(rng), pick(rng, DTYPES[1:5]), "sum")
        chosen = rng.permutation(values.ndim)[: rng.integers(values.ndim + 1)].tolist()
        axes = tuple(d - pick(rng, [0, values.ndim]) for d in chosen)
        a, wanted = as_input(rng, values), np.sum(values, axes)
        out = pick(rng, [None, random_view(rng, wanted.shape, wanted.dtype)])
        if np.all(np.diff(sorted(chosen)) == 1) and rng.random() < 0.2:
            assert_same(scand.reduce(scand.to_device(a), axes), wanted)
        elif rng.random() < 0.5:
            assert_same(scand.submit(scand.reduce, a, axes, out=out).result(60).astype(np.int64), wanted)
        else:
            assert_same(scand.reduce(a, axes, out=out).astype(np.int64), wanted)


def test_long_views_are_summed_as_by_numpy(rng: np.random.Generator) -> None:
    for shape in [(LONG,), (LONG,), (701, 1003), (3, 400, 601), (LONG // 2, 2)] * 2:
        a = as_input(rng, random_values(rng, shape, pick(rng, DTYPES[3:5]), "sum"))
        axis = pick(rng, [None, *range(len(shape))])
        wanted = np.cumsum(a, axis)
        out = pick(rng, [None, random_view(rng, wanted.shape, wanted.dtype)])
        assert_same(scand.cumsum(a, axis, out=out).astype(np.int64), wanted)
        assert_same(scand.reduce(a, axis), np.sum(a, axis))
        keys, starts = np.unique(np.arange(a.size) // 999, return_index=True)
        got = scand.reduce_by_key(a, as_input(rng, np.arange(a.size).reshape(shape) // 999))
        assert_same(got, (keys, np.add.reduceat(a.ravel(), starts, dtype=np.int64)))


@pytest.mark.parametrize("make", [np.array, scand.array])
def test_an_out_that_overlaps_is_as_if_it_did_not(rng: np.random.Generator, make: Any) -> None:
    def window(memory: np.ndarray, choice: list[int]) -> np.ndarray:
        view = memory[choice[0] :: choice[1] + 1, choice[2] :: choice[3] + 1][:4, :4]
        return [view, view.T, view[::-1], view[:, ::-1]][choice[4]]

    for _ in range(500):
        memory = make(rng.integers(0, 3, (12, 12)))
        model = memory.copy()
        source, target, marks = (rng.integers(0, [3, 2, 3, 2, 4]).tolist() for _ in range(3))
        target = pick(rng, [target, target, source])
        axis, way = int(rng.integers(2)), pick(rng, ["scan", "heads", "reduce"])
        a, out = window(memory, source), window(memory, target)
        options = {"heads": window(memory, marks)} if way == "heads" else {}
        if way == "reduce":
            window(model, target)[0] = np.sum(a, axis)
        else:
            window(model, target)[...] = reference(a, axis, "sum", {"reverse": False, **options})[0]
        function, out = (scand.reduce, out[0]) if way == "reduce" else (scand.scan, out)
        if rng.random() < 0.5:
            function(a, axis, out=out, **options)
        else:
            scand.submit(function, a, axis, out=out, **options).result(60)
        assert_same(memory, model)
