"""scand.mpi against NumPy on the whole array. All ranks draw the same numbers, and each checks its own part."""

import itertools
import os
import sys
import traceback
from fractions import Fraction

import numpy as np
import scand
import scand.mpi
from mpi4py import MPI
from numpy.testing import assert_array_equal

WORLD = MPI.COMM_WORLD
ENGINE = "cpu" if os.environ.get("SCAND_TEST_ENGINE", "cpu") == "cpu" else "gpu"
rng = np.random.default_rng(int(os.environ.get("SCAND_TEST_SEED", "0")))


def same(got, wanted):
    assert_array_equal(got, wanted, strict=True)


def cut(length, ranks=WORLD.size):
    """This rank's slice. The parts of so many ranks are uneven, and one of three or more is empty."""
    ends = [0, *rng.integers(length + 1, size=ranks - 1).tolist(), length]
    if ranks > 2:
        ends[1] = ends[rng.choice([0, 2, -1])]
    ends = sorted(ends) + [length] * WORLD.size
    return slice(ends[WORLD.rank], ends[WORLD.rank + 1])


def refused(kind, words, function, *args, **options):
    try:
        function(*args, **options)
    except scand.Error as failure:
        assert type(failure) is kind and words in str(failure), repr(failure)
    else:
        raise AssertionError(f"nothing said {words!r}")


def test_a_vector_is_scanned_and_reduced_in_rank_order():
    for length, dtype in zip(
        (0, 3, 1000, 400_000), (np.int64, np.uint8, np.float32, np.int32)
    ):
        x, own = rng.integers(100, size=length).astype(dtype), cut(length)
        same(scand.mpi.cumsum(WORLD, x[own]), np.cumsum(x)[own])
        offsets, size = scand.mpi.scan_with_totals(
            WORLD, x[own], exclusive=True, init=7, engine=ENGINE
        )
        same(offsets, (np.cumsum(x) - x + 7)[own])
        assert size == x.sum() + 7
        peaks = np.maximum.accumulate(x[::-1])[::-1]
        same(scand.mpi.scan(WORLD, x[own], op=np.maximum, reverse=True), peaks[own])
        if length:
            assert scand.mpi.reduce(WORLD, x[own], op="argmin") == x.argmin()
            assert scand.mpi.reduce(WORLD, x[own], op="mean", dtype=float) == x.mean(
                dtype=float
            )
    assert scand.mpi.reduce(WORLD, WORLD.rank) == sum(range(WORLD.size))


def test_an_exact_sum_is_the_true_one_on_any_number_of_ranks():
    x = rng.normal(size=3000) * 2.0 ** rng.integers(60, size=3000)
    wanted = np.array(
        [float(total) for total in itertools.accumulate(map(Fraction, x))]
    )
    assert (wanted != np.cumsum(x)).any()
    for size in range(1, WORLD.size + 1):
        comm, own = WORLD.Split(WORLD.rank < size), cut(len(x), size)
        if WORLD.rank < size:
            sums, total = scand.mpi.scan_with_totals(
                comm, x[own], exact=True, engine=ENGINE
            )
            same(sums, wanted[own])
            assert total == wanted[-1] == scand.mpi.reduce(comm, x[own], exact=True)
        comm.Free()


def test_an_array_is_spread_along_its_axis():
    for shape, axis in ((40, 3, 5), 0), ((3, 50, 2), 1), ((0, 9), 1), ((2, 30_000), -1):
        x = rng.integers(-1000, 1000, shape, np.int16)
        own = (*[slice(None)] * (axis % x.ndim), cut(shape[axis]))
        for part in x[own], np.asfortranarray(x[own]):
            sums, totals = scand.mpi.scan_with_totals(WORLD, part, axis, engine=ENGINE)
            same(sums, np.cumsum(x, axis)[own])
            same(totals, x.sum(axis))
            same(scand.mpi.reduce(WORLD, part, axis, op="argmax"), x.argmax(axis))
    cells = rng.integers(9, size=(WORLD.size, 4, 6))
    same(
        scand.mpi.cumsum(WORLD, cells[WORLD.rank][None], 0)[0],
        cells.cumsum(0)[WORLD.rank],
    )
    same(scand.mpi.reduce(WORLD, cells[WORLD.rank][None], (0, 2)), cells.sum((0, 2)))


def test_arrays_may_be_views_shared_or_on_the_device():
    x, own = rng.integers(100, size=500), cut(500)
    wanted = np.cumsum(x)[own]
    for part in (
        x[own].copy(),
        scand.array(x)[own],
        np.repeat(x, 2)[::2][own],
        x[own].astype(">i8"),
    ):
        assert scand.mpi.cumsum(WORLD, part, out=part) is part
        assert_array_equal(part, wanted)
    same(scand.mpi.cumsum(WORLD, scand.to_device(x[own])).numpy(), wanted)
    same(
        scand.mpi.cumsum(WORLD, scand.to_device(x[own, None]), 0).numpy()[:, 0], wanted
    )


def test_a_call_waits_for_the_jobs_submitted_before_it():
    x = np.ones(1 << 20, np.int64)
    for _ in range(3):
        scand.submit(scand.scan, x, op="max", init=2, out=x)
    scand.submit(scand.cumsum, x, out=x)
    assert scand.mpi.reduce(WORLD, x[-1:]) == WORLD.size << 21


def test_an_operator_need_not_commute():
    affine = scand.Operator("""
        typedef struct { unsigned a, b; } map;
        map combine(map f, map g) { return (map){f.a * g.a, f.b * g.a + g.b}; }""")
    maps, own = np.zeros(200, affine.input_dtype), cut(200)
    maps["a"], maps["b"] = rng.integers(1 << 20, size=(2, 200)) | 1
    wanted = list(
        itertools.accumulate(
            maps.tolist(), lambda h, m: (h * m[0] + m[1]) % 2**32, initial=0
        )
    )
    assert (
        scand.mpi.scan(WORLD, maps[own], op=affine, engine=ENGINE)["b"].tolist()
        == wanted[1:][own]
    )
    assert (
        scand.mpi.reduce(WORLD, maps[own, None], 0, op=affine)["b"].tolist()
        == wanted[-1:]
    )


def test_a_select_tells_each_rank_where_its_elements_belong():
    positive = scand.Operator("bool keep(double x) { return x > 0; }")
    for length in 0, 4, 5000:
        x, own = rng.normal(size=length), cut(length)
        offset, end = (
            np.count_nonzero(x[: own.start] > 0),
            np.count_nonzero(x[: own.stop] > 0),
        )
        for kept, whole in (
            (scand.mpi.select(WORLD, x[own], x[own] > 0, engine=ENGINE), x[x > 0]),
            (scand.mpi.select(WORLD, x[own], positive, np.empty(length)), x[x > 0]),
            (scand.mpi.flatnonzero(WORLD, x[own] > 0), np.flatnonzero(x > 0)),
            (scand.mpi.flatnonzero(WORLD, x[own], op=positive), np.flatnonzero(x > 0)),
        ):
            same(kept.values, whole[offset:end])
            assert (kept.offset, kept.total) == (offset, len(whole))


def test_errors_name_what_the_caller_gave():
    x, scan, value = np.ones(4), scand.mpi.scan, scand.InvalidValueError
    dot = scand.Operator("""
        typedef struct { double x, y; } pair;
        double load(pair p) { return p.x * p.y; }
        double combine(double a, double b) { return a + b; }""")
    indexed = scand.Indexed(x, np.arange(4) + (WORLD.rank == 2))
    refused(value, "one value, not an", scan, WORLD, np.ones((4, 2)), 0, init=[1, 2])
    refused(value, "takes records, not an array", scan, WORLD, (x, x), op=dot)
    refused(value, "takes no Indexed array", scan, WORLD, indexed)
    refused(value, "rank 2: a.index[3] is 4", scand.mpi.select, WORLD, indexed, x)


def test_all_ranks_raise_the_failure_of_one():
    def on_2(wrong, right):
        return wrong if WORLD.rank == 2 else right

    x, out, scan = np.ones(4), np.full(4, -1.0), scand.mpi.scan
    value, kind = scand.InvalidValueError, scand.InvalidTypeError
    refused(
        value, "rank 2: out has the shape (3,)", scan, WORLD, x, out=on_2(out[:3], out)
    )
    refused(
        scand.Error,
        "rank 2: TypeError",
        scand.mpi.cumsum,
        WORLD,
        x,
        **on_2({"exact": True}, {}),
    )
    refused(
        value, "rank 2: exact is given here", scan, WORLD, x, exact=on_2(True, False)
    )
    refused(scand.AxisError, "rank 2: axis", scan, WORLD, x, on_2(1, 0), out=out)
    refused(kind, "rank 2: a", scan, WORLD, on_2(np.array(["x"]), x))
    refused(
        value,
        "rank 2: the input's type is f32 here, but f64",
        scan,
        WORLD,
        on_2(x.astype("f4"), x),
        out=out,
    )
    refused(
        value,
        "an extent of 3 here, but 2",
        scan,
        WORLD,
        np.ones((1, on_2(3, 2))),
        0,
    )
    refused(
        value, "cannot be cut into segments", scan, WORLD, x, keys=[1, 1, 2, 2], out=out
    )
    refused(
        value,
        "rank 2: an element's size is 4 here, but 8",
        scand.mpi.select,
        WORLD,
        on_2(x.astype("f4"), x),
        x,
    )
    refused(
        value,
        "rank 2: out has room for 3",
        scand.mpi.select,
        WORLD,
        x,
        x,
        np.empty(on_2(3, 4)),
    )
    refused(
        scand.LimitError,
        "128 bytes at most",
        scand.mpi.select,
        WORLD,
        np.zeros(4, "V200"),
        x,
    )
    for shape in (100,), (100, 2):
        narrow = {"op": "argmax", "dtype": np.int64, "out": np.empty(shape, np.uint8)}
        refused(
            value,
            "positions need an integer type",
            scan,
            WORLD,
            np.ones(shape),
            0,
            **narrow,
        )
    refused(kind, "not ndarray", scan, x, WORLD)
    refused(kind, "not MPI.COMM_NULL", scan, MPI.COMM_NULL, x)
    assert (out == -1).all()
    assert scand.mpi.reduce(WORLD, x) == 4 * WORLD.size


for name, test in list(globals().items()):
    if name.startswith("test_") and all(word in name for word in sys.argv[1:]):
        try:
            test()
        except Exception:  # noqa: BLE001  The other ranks would wait for this one.
            traceback.print_exc()
            WORLD.Abort(1)
        if WORLD.rank == 0:
            print(f"ok    {name.replace('test_', 'python: ', 1)}", flush=True)
