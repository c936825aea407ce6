"""An array for each field of an operator's struct, and an operator's keep, load and store in moves."""

import itertools
from typing import Any

import numpy as np
import pandas as pd
import pytest
from conftest import HAS_GPU, LONG, SEED, assert_same
from test_moves import call, check, on_device, output, placed, random_axis, random_shape
from test_property import pick

import scand

RECURRENCE = """
    typedef struct { long a, b; } step;
    step identity(void) { return (step){1, 0}; }
    step combine(step f, step g) { return (step){f.a * g.a, f.b * g.a + g.b}; }"""
DOT = """
    typedef struct { double x, y; } pair;
    double load(pair p) { return p.x * p.y; }
    double combine(double a, double b) { return a + b; }
    double identity(void) { return 0; }"""
PARTICLE = """
    typedef struct { float x; short life; } particle;
    bool keep(particle p) { return p.life > 0; }
    particle load(particle p) { return (particle){p.x + 1, p.life - 1}; }"""
MAKERS = [np.array, scand.array, scand.to_device]


def recurrence(a: np.ndarray, b: np.ndarray, axis: Any) -> np.ndarray:
    a, b = (x.ravel() if axis is None else np.moveaxis(x, axis, 0) for x in (a, b))
    h = b.copy()
    for i in range(1, len(h)):
        h[i] += a[i] * h[i - 1]
    return h if axis is None else np.moveaxis(h, 0, axis)


def random_field(rng: np.random.Generator, shape: tuple[int, ...], is_on_device: bool) -> tuple[Any, Any]:
    """A field that broadcasts to the shape, and its values."""
    values = np.asarray(
        rng.integers(-1, 2, [pick(rng, [n, n, 1]) for n in shape[rng.integers(len(shape) + 1) :]])
    )
    if values.ndim == 0:
        return pick(rng, [int(values), np.int8(values), values, placed(rng, values, is_on_device)]), values
    if rng.random() < 0.3:
        axis = int(rng.integers(values.ndim))
        index = rng.permutation(values.shape[axis])
        return scand.Indexed(placed(rng, values, is_on_device), placed(rng, index), axis), values.take(
            index, axis
        )
    return placed(
        rng, values if is_on_device else values.astype(pick(rng, ["i2", "i8"])), is_on_device
    ), values


def test_random_recurrences() -> None:
    op = scand.Operator(RECURRENCE)
    for number in range(10 if HAS_GPU else 300):
        print("job", number)
        rng = np.random.default_rng([SEED, number])
        b_values = np.asarray(rng.integers(-9, 9, random_shape(rng)))
        b = placed(rng, b_values)
        a, a_values = random_field(rng, b.shape, on_device(b) and rng.random() < 0.6)
        a_values, (axis, _) = np.broadcast_to(a_values, b.shape), random_axis(rng, b_values)
        wanted = {"a": np.cumprod(a_values, axis), "b": recurrence(a_values, b_values, axis)}
        out = {name: output(rng, x + 99, on_device(b)) for name, x in wanted.items()} if number % 2 else None
        got = call(rng, scand.scan, pick(rng, [(a, b), {"b": b, "a": a}]), axis, op=op, out=out)
        assert out is None or got is out
        for name, values in wanted.items():
            check(got[name], values, b)


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize("size", [300, LONG])
def test_a_sparse_matrix_times_a_vector(make: Any, size: int, rng: np.random.Generator) -> None:
    data, x = rng.integers(-9, 9, size) / 2, rng.integers(-9, 9, 70) / 4
    columns, rows = rng.integers(0, 70, size, np.int32), np.sort(rng.integers(0, 90, size))
    offsets, dot = make(np.searchsorted(rows, np.arange(91))), scand.Operator(DOT)
    got = scand.reduce((make(data), scand.Indexed(make(x), make(columns))), op=dot, offsets=offsets)
    assert_same(got, np.bincount(rows, data * x[columns], 90))
    assert float(scand.reduce({"x": make(data), "y": 2}, op=dot)) == 2 * data.sum()
    columns[7] = 70
    with pytest.raises(scand.InvalidIndexError, match=r"^a\['y'\].index\[7\] is 70"):
        scand.reduce((make(data), scand.Indexed(make(x), make(columns))), op=dot)


@pytest.mark.parametrize("make", MAKERS)
def test_totals_go_to_fields_and_are_scattered(make: Any) -> None:
    op, steps = scand.Operator(RECURRENCE), (2, make([1, 2, 3]))
    a, b = make([-1] * 4), make([-1] * 4)
    filled = scand.reduce(steps, op=op, keys=[5, 5, 6], out=(a, scand.Indexed(b, [3, 1, 0, 2])))
    assert (filled[0].shape, filled[1].shape) == ((2,), (2,))
    assert_same(a, np.array([4, 2, -1, -1]))
    assert_same(b, np.array([-1, 3, -1, 4]))
    scand.scan((a, b), op=op, out={"a": b, "b": a})
    assert_same(a, np.array([-1, 1, -2, 6]))
    assert_same(b, np.array([4, 8, -8, 8]))


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize("size", [0, 200, LONG])
def test_particles_move_and_die(make: Any, size: int, rng: np.random.Generator) -> None:
    op = scand.Operator(PARTICLE)
    values = np.zeros(size, op.input_dtype)
    values["x"], values["life"] = rng.integers(0, 999, size), rng.integers(0, 3, size)
    a, is_alive = make(values), values["life"] > 0
    assert_same(scand.select(a, op), values[is_alive])
    assert_same(scand.flatnonzero(a, op=op), np.flatnonzero(is_alive))
    x, life = make(values["x"]), make(values["life"])
    assert_same(scand.partition((x, life), op)[1], values[~is_alive])

    assert_same(scand.copy(a, op=op)["life"], values["life"] - 1)
    scand.copy((x, life), op=op, out=(x, life))
    x, life = scand.select((x, life), op, out=(x, life))
    assert_same(x, values["x"][values["life"] > 1] + 1)
    assert_same(life, np.ones(len(x), np.int16))


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize("length", [2, 20])
def test_nested_structs_and_arrays(make: Any, length: int, rng: np.random.Generator) -> None:
    op = scand.Operator(f"""
        typedef struct {{ int x, y; }} point;
        typedef struct {{ point at; int v[{length}]; point to; }} body;
        body load(body b) {{ b.at.x += b.v[1] + b.to.y; return b; }}""")
    wanted = rng.integers(0, 99, (5, length + 4), np.int32).view(op.input_dtype).ravel()
    wanted["at"]["y"] = 7
    order = rng.permutation(5)
    to = scand.Indexed(make(wanted["to"][np.argsort(order)]), order)
    got = scand.copy({"at": (make(wanted["at"]["x"]), 7), "v": make(wanted["v"]), "to": to}, op=op)
    wanted["at"]["x"] += wanted["v"][:, 1] + wanted["to"]["y"]
    assert_same(got, wanted)


GAPPED = """
    typedef struct { int32_t id; double x; } point;
    point load(point p) { p.x += 1; return p; }
    point combine(point p, point q) { return q; }
    bool keep(point p) { return p.id > 0; }"""


@pytest.mark.parametrize("make", [np.array, scand.array])
@pytest.mark.parametrize("size", [4, LONG])
def test_an_operator_leaves_the_fields_in_the_gaps_of_out(make: Any, size: int) -> None:
    op, n = scand.Operator(GAPPED), np.arange(size)
    a = make(np.zeros(size, [("id", "i4"), ("cell", "i4"), ("x", "f8")]))
    some = a[["id", "x"]]
    for function, options, x in [
        (scand.copy, {"op": op, "out": some}, n + 1),
        (scand.scan, {"op": op, "out": some}, n + 1),
        (scand.reduce, {"op": op, "out": some, "segment_length": 1}, n + 1),
        (scand.reduce, {"op": op, "out": some, "keys": n}, n + 1),
        (scand.copy, {"op": op, "out": scand.Indexed(some, n[::-1])}, n[::-1] + 1),
        (scand.select, {"keep": op, "out": some}, np.minimum(n + 1, size - 1)),
    ]:
        a["id"], a["cell"], a["x"] = n, n + 7, n
        function(some, **options)
        assert np.array_equal(a["cell"], n + 7)
        assert np.array_equal(a["x"], x)


def test_mere_padding_costs_no_copy() -> None:
    op = scand.Operator(GAPPED)
    a = scand.zeros(4, op.input_dtype)[1:]
    assert not scand.copy.__wrapped__(a, op=op, out=a).outsiders  # type: ignore[attr-defined]


def test_keep_chooses_among_the_inputs_own_elements() -> None:
    for c_type, a in [("double", np.array([3, 1])), ("float", [1234567.891, 1]), ("int", np.uint8([3, 1]))]:
        op, own = scand.Operator(f"bool keep({c_type} x) {{ return x > 2; }}"), np.array(a)
        assert_same(scand.select(a, op), own[:1])
        assert_same(scand.select(a, op, out=np.zeros_like(own)), own[:1])
        assert_same(scand.submit(scand.partition, a, op).result(30)[1], own[1:])

    op, records = scand.Operator(GAPPED), np.array([(0, 5), (1, 6)], [("id", "u1"), ("x", "i8")])
    assert_same(scand.select(records, op), records[1:])
    assert_same(scand.select(scand.Indexed(records, [1, 0, 1]), op), records[[1, 1]])
    fields = {name: records[name].copy() for name in ("id", "x")}
    kept, filled = scand.partition(fields, op)[0], scand.select(fields, op, out=fields)
    for name in fields:
        assert_same(kept[name], records[name][1:])
        assert_same(filled[name], records[name][1:])
    assert scand.select((scand.to_device([0, 1], "i4"), [5, 6]), op)["x"].numpy().tolist() == [6]


def test_tuples_that_were_arrays_or_records_still_are() -> None:
    add = scand.Operator("long combine(long a, long b) { return a + b; }")
    for op, a in itertools.product(("sum", add), ((1, 2), ([1], [2]), (np.array([1]), np.array([2])))):
        assert scand.scan(a, op=op).tolist() == [1, 3]
    step = scand.Operator(RECURRENCE)
    assert scand.scan((2, 3), op=step).tolist() == [(2, 3)]
    assert scand.scan([(2, 3), (4, 5)], op=step).tolist() == [(2, 3), (8, 17)]


def test_what_loads_index_counts_in_a_copy() -> None:
    op, a = scand.Operator("long load(long x, int64_t i) { return i; }"), np.zeros((2, 2), int)
    assert scand.copy(a, op=op).tolist() == [[0, 0], [1, 1]]
    assert scand.copy(scand.Indexed(a, [1, 1], 1), op=op).tolist() == [[0, 1], [0, 1]]
    assert scand.copy(scand.Indexed(a[0], a), op=op).tolist() == [[0, 1], [2, 3]]
    assert scand.copy(scand.Indexed(a[0], [1, 1]), op=op, out=a).tolist() == [[0, 0], [1, 1]]


def test_refusals() -> None:
    dot, step, x = scand.Operator(DOT), scand.Operator(RECURRENCE), np.arange(3)
    for words, a, options in [
        ("fields are x, y, not x, z", {"x": x, "z": x}, {}),
        ("fields are x, y, not a tuple of 3", (x, x, x), {}),
        ("fields are x, y, not none: .* a dict", pd.DataFrame({"x": x, "y": x}), {}),
        ("fields are x, y, not y, x: .* a dict", np.zeros(3, [("y", "f8"), ("x", "f8")]), {}),
        ("records or fields", ((1, 2), (3, 4)), {}),
        (r"a\['x'\] has \(3,\), a\['y'\] has \(2,\)", (x, x[:2]), {}),
        (r"a\['y'\]: .*not safe", (x, x * 1j), {}),
        (r"a\['y'\]: .*lose digits", (x, x + 2**60 + 1), {}),
        (r"a\['y'\]: .*lose digits", (scand.to_device(x, float), x[:1] + 2**60 + 1), {}),
        (r"a\['y'\]: the job needs float64", (x, scand.to_device(x)), {}),
        (r"a\['a'\]: int64 cannot hold 0.5", (0.5, x), {"op": step}),
        ("fields overlap", (x, x), {"op": step, "out": (x, x)}),
        (r"out\['b'\] must be an ndarray", (x, x), {"op": step, "out": (x, [0, 0, 0])}),
        ("struct of a scand.Operator", {"x": x}, {"op": "sum"}),
        ("combine", (x.astype("f4"), 1), {"op": scand.Operator(PARTICLE)}),
    ]:
        with pytest.raises(scand.Error, match=words):
            scand.scan(a, **{"op": dot, **options})
    with pytest.raises(scand.InvalidValueError, match="lose digits"):  # The fields are first packed.
        scand.reduce((1, np.full((2, 2, 2), 2**60 + 1)), (0, 2), op=dot)
    with pytest.raises(scand.InvalidValueError, match="keep"):
        scand.select((x, x), dot)
