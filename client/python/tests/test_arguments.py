"""What calls take and return, and how they refuse the rest."""

import inspect
import pickle
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from conftest import HAS_GPU, assert_same, run_python

import scand

X = np.arange(6)
M = X.reshape(2, 3)


@pytest.mark.parametrize(
    "a", [5, 2.5, True, [], [[1, 2], [3, 4]], range(4), (1j, 2), memoryview(b"ab"), np.int8(3)]
)
def test_array_likes(a: Any) -> None:
    assert_same(scand.cumsum(a), np.cumsum(a))
    assert_same(scand.reduce(a), np.sum(a))
    assert type(scand.reduce(a)) is type(np.sum(a))


def test_cumsum_has_numpys_parameters() -> None:
    assert list(inspect.signature(scand.cumsum).parameters) == [
        "a",
        "axis",
        "dtype",
        "out",
        "include_initial",
        "groups",
        "group_count",
    ]
    assert_same(scand.cumsum(a=M, axis=np.int8(1)), np.cumsum(M, 1))
    assert pickle.loads(pickle.dumps(scand.cumsum)) is scand.cumsum


def test_types_are_chosen_separately() -> None:
    x = np.array([2**24, 1, 1], np.float32)
    assert scand.reduce(x) == 2**24 + 2
    assert scand.scan(x[:2], acc_dtype="f4", dtype="f8")[-1] == 2**24
    assert_same(scand.scan(np.int8([100, 100]), dtype=np.int8), np.int8([100, -56]))
    assert_same(scand.cumsum([0.5, 0.5, 0.5], out=np.empty(3, int)), np.array([0, 1, 1]))
    assert_same(scand.scan([1, 256], op="max", out=np.empty(2, np.uint8)), np.uint8([1, 0]))
    assert scand.reduce(np.uint64([1]), init=2**64 - 2) == 2**64 - 1
    assert scand.reduce([0, 0], op="logsumexp") == pytest.approx(np.log(2))


@pytest.mark.parametrize("dtype", ["i1", "i4", "u2"])
def test_a_narrow_out_receives_its_own_identity(dtype: str) -> None:
    out, limits = np.empty(2, dtype), np.iinfo(dtype)
    assert scand.scan([2, 1], op="min", exclusive=True, out=out).tolist() == [limits.max, 2]
    assert scand.reduce([2, 1], op="max", offsets=[0, 0, 2], out=out).tolist() == [limits.min, 2]


def test_positions_need_room_only_for_a_segment() -> None:
    assert_same(
        scand.reduce(np.arange(256), op="argmax", dtype="i1", segment_length=128), np.int8([127, 127])
    )


def test_dates_are_keys() -> None:
    days = np.array(["2020-01-01", "2020-01-01", "2020-03-01"], "M8[D]")
    keys, sums = scand.reduce_by_key([1, 2, 4], days)
    assert_same(keys, days[1:])
    assert_same(sums, np.array([3, 4]))


def test_keys_are_compared_bit_for_bit() -> None:
    keys = np.array([0.0, -0.0, 0.0, np.nan, np.nan, 1])
    for given in (keys, keys.astype(">c8")):
        assert scand.submit(scand.reduce, X, keys=given).result().tolist() == [0, 1, 2, 7, 5]


@pytest.mark.parametrize("make", [np.array, scand.array])
def test_totals_of_runs_fill_only_the_start_of_out(make: Any) -> None:
    for call in (scand.reduce, lambda *a, **k: scand.submit(scand.reduce, *a, **k).result()):
        out = make([-1] * 4)
        filled = call(X, keys=X // 3, out=out)
        assert (filled.tolist(), out.tolist()) == ([3, 12], [3, 12, -1, -1])
        with pytest.raises(ValueError, match="6"):
            call(X, keys=X, out=out)


REFUSALS = [
    (IndexError, "axis 2 is out of bounds", M, {"axis": 2}),
    (TypeError, "axis must be an integer", M, {"axis": (0, 1)}),
    (TypeError, "no option 'revers'", X, {"revers": True}),
    (TypeError, "a: <U1 is none of", ["a"], {}),
    (TypeError, "a: object is none of", None, {}),
    (TypeError, "a: timedelta64", np.zeros(1, "m8[s]"), {}),
    (TypeError, "records need a scand.Operator", np.zeros(1, "i4,i4"), {}),
    (TypeError, "masked", np.ma.array(X, mask=X > 2), {}),
    (ValueError, "a: .*inhomogeneous", [[1], [2, 3]], {}),
    (ValueError, r"no operator 'summ'; there are sum \(np.add\)", X, {"op": "summ"}),
    (ValueError, "no operator <ufunc 'subtract'>", X, {"op": np.subtract}),
    (TypeError, "op must be", X, {"op": max}),
    (ValueError, "xor is not defined on f64", X * 1.0, {"op": "xor"}),
    (ValueError, "engine: 'fast'", X, {"engine": "fast"}),
    (TypeError, "dtype: .*not understood", X, {"dtype": "real"}),
    (ValueError, "complex", X * 1j, {"dtype": float}),
    (TypeError, "cannot hold complex", X, {"dtype": complex, "out": np.empty(6)}),
    (ValueError, "init: uint8 cannot hold 300", X.astype("u1"), {"op": "max", "init": 300}),
    (ValueError, "init: uint8 cannot hold array", X.astype("u1"), {"op": "max", "init": np.array(300)}),
    (ValueError, "init: int64 cannot hold 0.5", X, {"init": 0.5}),
    (ValueError, "init: int64 cannot hold nan", X, {"op": "max", "init": np.nan}),
    (ValueError, "init: int64 cannot hold .*1e", X, {"init": np.float32(1e30)}),
    (TypeError, "holds 128, not int8", np.arange(129), {"op": "argmax", "dtype": "i1"}),
    (
        TypeError,
        "holds 256, not uint8",
        np.arange(257),
        {"op": "argmin", "dtype": int, "out": np.empty(257, "u1")},
    ),
    (TypeError, "no option 'kind'", X, {"kind": 1}),
    (ValueError, r"init has the shape \(2,\), which does not broadcast to \(\)", X, {"init": [1, 2]}),
    (TypeError, "init: <U1", X, {"init": "1"}),
    (ValueError, "init: argmax takes none", X, {"op": "argmax", "init": 0}),
    (TypeError, "out must be an ndarray", X, {"out": [0] * 6}),
    (ValueError, r"out has the shape \(2, 3\), and the result has \(6,\)", M, {"out": M.copy()}),
    (ValueError, "read-only", X, {"out": np.broadcast_to(0, 6)}),
    (ValueError, "1 or more, not 0", X, {"segment_length": 0}),
    (TypeError, "segment_length must be an integer", X, {"segment_length": 2.5}),
    (ValueError, "offsets", X, {"offsets": [0, 4, 2, 6]}),
    (ValueError, "offsets", X, {"offsets": [0, 7]}),
    (ValueError, "offsets must be a vector", X, {"offsets": []}),
    (TypeError, "offsets must be integers", X, {"offsets": [0.0, 6.0]}),
    (ValueError, r"keys has the shape \(2,\)", X, {"keys": [1, 2]}),
    (ValueError, "heads and keys", X, {"heads": X, "keys": X}),
]


@pytest.mark.parametrize(("kind", "words", "a", "options"), REFUSALS, ids=[row[1] for row in REFUSALS])
def test_bad_arguments_are_named(kind: type[Exception], words: str, a: Any, options: dict[str, Any]) -> None:
    for call in (scand.scan, lambda a, **k: scand.submit(scand.scan, a, **k).result()):
        with pytest.raises(kind, match=words) as raised:
            call(a, **options)
        assert isinstance(raised.value, scand.Error)
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


def test_other_refusals() -> None:
    with pytest.raises(getattr(np, "exceptions", np).AxisError):
        scand.cumsum(X, 1)
    with pytest.raises(scand.InvalidValueError, match="exclusive"):
        scand.reduce(X, exclusive=True)
    with pytest.raises(scand.InvalidValueError, match="keys must be one vector for all lines"):
        scand.reduce(M, 0, keys=M)
    with pytest.raises(scand.InvalidValueError, match="twice"):
        scand.reduce(M, (1, -1))
    with pytest.raises(scand.InvalidValueError, match="tuple of axes"):
        scand.reduce(np.zeros((2, 3, 4)), (0, 2), keys=np.zeros((2, 3, 4)))
    with pytest.raises(scand.InvalidTypeError, match="no option 'revers'"):
        scand.reduce_by_key(X, X, revers=True)
    with pytest.raises(scand.InvalidTypeError, match="one of scand's cumsum, scan"):
        scand.submit(X)


def test_the_engine_can_be_chosen() -> None:
    assert_same(scand.scan(X, engine="cpu"), np.cumsum(X))
    if HAS_GPU:
        assert_same(scand.scan(X, engine="gpu"), np.cumsum(X))
    else:
        with pytest.raises(scand.GPUError, match="no GPU"):
            scand.scan(X, engine="gpu")


def test_no_daemon_says_what_to_do(tmp_path: Path) -> None:
    program = """
        for call in (lambda: scand.cumsum([1]), lambda: scand.empty(1), lambda: scand.submit(scand.scan, [1]),
                     lambda: scand.Operator(""), lambda: scand.to_device([1]), scand.gpu_name):
            try:
                call()
            except scand.NoDaemonError as error:
                print(error)
    """
    assert run_python(program, SCAND_SOCKET=str(tmp_path / "none")).count("scanctl run -- python ...") == 6


def test_a_limit_is_an_exception() -> None:
    program = """
        try:
            scand.empty(1 << 20)
        except scand.LimitError as error:
            print(error)
    """
    assert "map-limit" in run_python(program, "scanctl", "run", "--engine", "cpu", "--map-limit", "4M", "--")
