"""Device arrays, and their hand-over to the driver, PyTorch and CuPy."""

import importlib.util
import os
import pickle
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from conftest import HAS_GPU, LONG, Daemon, assert_same, run_python
from test_property import pick

import scand


def test_arrays_go_there_and_back(rng: np.random.Generator) -> None:
    for a in (rng.random(LONG), rng.random((3, 4)).T, np.int8(3), np.zeros((0, 2)), np.ones(2, "i4,f8")):
        device = scand.to_device(a)
        assert (device.shape, device.dtype, device.nbytes) == (a.shape, a.dtype, a.nbytes)
        assert_same(device.numpy(), a)


def test_results_stay_on_the_device() -> None:
    a, keys = scand.to_device([1, 2, 3, 4]), scand.to_device([7, 7, 9, 9])
    assert scand.cumsum(a, out=a) is a
    results = [scand.reduce(a), *scand.reduce_by_key(a, keys), scand.reduce(a, offsets=[0, 1, 4])]
    assert [result.numpy().tolist() for result in results] == [20, [7, 9], [4, 16], [1, 19]]


def test_nothing_is_copied_or_converted_unasked() -> None:
    a = scand.to_device([1, 2])
    for words, call in [
        (r"use \.numpy", lambda: np.asarray(a)),
        (r"use \.numpy", lambda: pickle.dumps(a)),
        (r"use \.numpy", lambda: bool(a)),
        (r"use \.numpy", lambda: scand.reduce(a) == 3),
        (r"use \.numpy", lambda: 3 != scand.reduce(a)),
        ("out must be on the device", lambda: scand.cumsum(a, out=np.empty(2, int))),
        ("out must be on the host", lambda: scand.cumsum([1, 2], out=a)),
        ("needs float64", lambda: scand.cumsum(a, dtype=float, out=a)),
    ]:
        with pytest.raises(scand.InvalidTypeError, match=words):
            call()


def random_key(rng: np.random.Generator, shape: tuple[int, ...]) -> tuple[Any, ...]:
    def bound() -> Any:
        return pick(rng, [None, None, int(rng.integers(-7, 7))])

    key = [
        int(rng.integers(-n, n))
        if n and rng.random() < 0.2
        else slice(bound(), bound(), pick(rng, [1, 1, -1, 2, -3]))
        for n in shape
    ]
    start = rng.integers(len(key) + 1)
    key[start : start + rng.integers(3)] = [...]
    if rng.random() < 0.2:
        key.insert(rng.integers(len(key) + 1), None)
    return tuple(key)


def random_factors(rng: np.random.Generator, size: int) -> list[int]:
    factors = []
    for _ in range(rng.integers(3)):
        factors.append(pick(rng, [n for n in range(1, 13) if size % n == 0]))
        size //= factors[-1]
    return [*factors, pick(rng, [size, -1])]


def test_views_are_numpys(rng: np.random.Generator) -> None:
    for _ in range(20 if HAS_GPU else 300):
        whole = rng.integers(0, 999, (4, 6, 5)).astype(np.int32)
        device = scand.to_device(whole)
        host, view = whole, device
        for _ in range(3):
            key, order = random_key(rng, host.shape), rng.permutation(host.ndim)
            shape = random_factors(rng, host.size)
            ways = [lambda a: a[key], lambda a: a.transpose(order), lambda a: a.reshape(shape)]  # noqa: B023
            host, view = map(pick(rng, ways), (host, view))
        assert_same(view, host)
        host[...] = view[...] = pick(
            rng, [-1, -np.arange(host.size).reshape(host.shape), -np.ones(host.shape[1:])]
        )
        assert_same(device, whole)  # So a reshape copies only where NumPy's does.


@pytest.mark.parametrize("align", [False, True])
def test_fields_are_views(align: bool) -> None:
    dtype = np.dtype([("flag", "?"), ("at", [("x", "f8"), ("y", "i2")]), ("v", "f4", (2,))], align=align)
    host, device = np.zeros(5, dtype), scand.device_zeros(5, dtype)
    for a in (host, device):
        a["at"]["x"] = np.arange(5)
        a["v"][1:, 1] = 3
        a[4] = (True, (7, 8), [9, 10])
        a["at"]["y"][::2] = [1, 2, 3]
    assert_same(device, host)
    assert_same(scand.cumsum(device["at"]["x"]), np.cumsum(host["at"]["x"]))
    assert_same(device["v"].astype(int), host["v"].astype(int))
    assert_same(device[:0]["v"], host[:0]["v"])


@pytest.mark.parametrize("columns", [4, 2, 0])
def test_arrays_as_subscripts(columns: int, rng: np.random.Generator) -> None:
    whole = rng.integers(0, 9, (5, 4, 3))
    on_device = scand.to_device(whole)
    host, device = whole[:, :columns], on_device[:, :columns]
    for key in ([3, 0], np.int8([[1], [2]]), whole[:, 0, 0] > 3, host[..., 0] > 3, host > 3, []):
        for given in (key, scand.to_device(key)) if len(key) else (key,):
            assert_same(device[given], host[key])
            host[key] = device[given] = rng.integers(0, 9, host[key].shape)
            assert_same(on_device, whole)


def test_assignments_are_numpys() -> None:
    a = scand.device_zeros(3, "i1")
    a[...], a[[1]], a[2] = np.ones((1, 1, 3)), [[5]], np.float32(-7.5)
    for value in (300, np.int64(300), np.uint8(200), np.float64(300), np.float32("nan"), [np.int64(300)]):
        with pytest.raises(scand.InvalidValueError, match=r"values: .*(bounds|NaN)"):
            a[:1] = value
    assert_same(a, np.int8([1, 5, -7]))


def test_one_element_is_a_number() -> None:
    a = scand.to_device([0.0, 2.5, 4.0])
    assert (len(a), float(a[1]), int(a[-1]), complex(a[1]), bool(a[0]), a[1:2].item()) == (
        3,
        2.5,
        4,
        2.5,
        False,
        2.5,
    )
    assert [float(x) for x in a[: scand.reduce(a, op="count")]] == [0, 2.5]


def test_bad_subscripts_are_named() -> None:
    a, packed = scand.device_zeros((2, 3)), scand.device_zeros(2, "u1,f8")["f1"]
    for kind, words, call in [
        (IndexError, "index -3 is out of bounds", lambda: a[-3]),
        (IndexError, "too many indices", lambda: a[0, 0, 0]),
        (IndexError, "does not fit", lambda: a[[True]]),
        (TypeError, "takes integers, slices", lambda: a[0.5]),
        (TypeError, "takes integers, slices", lambda: a[True]),
        (TypeError, "takes integers, slices", lambda: a[:, [0]]),
        (TypeError, "one field at a time", lambda: scand.device_zeros(2, "u1,f8")[["f0", "f1"]]),
        (TypeError, "astype: .* only numbers", lambda: scand.device_zeros(2, "M8[s]").astype("M8[ms]")),
        (TypeError, "no length", lambda: len(a[0, 0])),
        (TypeError, "one element", lambda: float(a)),
        (ValueError, "zero", lambda: a[::0]),
        (ValueError, "no field 'x'", lambda: a["x"]),
        (ValueError, "6 elements", lambda: a.reshape(4, -1)),
        (ValueError, "each of 2 once", lambda: a.transpose(0, 0)),
        (ValueError, "does not broadcast", lambda: a.__setitem__(..., [1, 2])),
        (ValueError, "not aligned", lambda: scand.cumsum(packed, out=packed)),
    ]:
        with pytest.raises(kind, match=words) as raised:
            call()
        assert isinstance(raised.value, scand.Error)


def test_small_arrays_share_buffers() -> None:
    program = """
        for size in (8, 9000, 8):  # The slabs of one size make way for those of another.
            arrays = [scand.device_empty(size, "u1") for _ in range(20000 if size == 8 else 500)]
            for n, a in enumerate(arrays[::97]):
                a[...] = n
            assert all((a.numpy() == n).all() for n, a in enumerate(arrays[::97]))
            del arrays, a
        kept = [(scand.device_empty(1 << 16), scand.device_empty(1))[1] for _ in range(100)]
    """
    limits = ("--client-buffer-limit", "10", "--device-limit", "12M")
    assert run_python(program, "scanctl", "run", "--engine", "cpu", *limits, "--") == ""


def test_a_block_is_not_reused_while_a_job_has_it(daemon: Daemon) -> None:
    total = scand.device_empty(())
    a = scand.to_device([1.0, 2.0])
    with daemon.paused():
        future = scand.submit(scand.reduce, a, out=total)
        place = a._block.offset
        del a
        assert place not in [b._block.offset for b in [scand.device_empty(1) for _ in range(9)]]
    assert float(future.result(30)) == 3


@pytest.mark.parametrize(
    "first",
    [lambda: None, lambda: scand.cumsum([1]), lambda: scand.empty(1), scand.gpu_name],
    ids=["nothing", "a job", "a buffer", "gpu_name"],
)
def test_new_arrays_do_not_lie_in_a_lost_slab(daemon: Daemon, first: Any) -> None:
    lost = scand.to_device([1])
    daemon.kill()
    daemon.start()
    first()
    assert int(scand.to_device([2])) == 2
    with pytest.raises(scand.LostError):
        lost.numpy()


@pytest.mark.skipif(HAS_GPU, reason="the daemon has a GPU")
def test_without_a_gpu_nothing_is_exported() -> None:
    with pytest.raises(AttributeError, match="no GPU"):
        _ = scand.device_empty(1).__cuda_array_interface__


# The copies are held back for a moment, so that a missing wait shows.
DRIVER_AS_CONSUMER = """
    import ctypes, threading
    from ctypes import byref, c_size_t, c_uint64, c_void_p

    def cu(name, version, *arguments):
        address = c_void_p()
        ctypes.CDLL("libcuda.so.1").cuGetProcAddress_v2(name.encode(), byref(address), version, c_uint64(0), None)
        function = ctypes.CFUNCTYPE(ctypes.c_int)(address.value)
        function.argtypes = None
        assert function(*arguments) == 0, name

    def current_context():
        context = c_void_p()
        cu("cuCtxGetCurrent", 4000, byref(context))
        return context.value

    def on_another_thread(work):
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()

    neighbour = scand.to_device(np.full(1000, -1, "i4"))
    arrays = [scand.to_device(np.zeros(1000, "i4"))]
    interface = arrays[0].__cuda_array_interface__  # before CUDA has started
    assert (interface["shape"], interface["typestr"], interface["strides"]) == ((1000,), "<i4", None)
    view = arrays[0][10::5].__cuda_array_interface__
    assert (view["data"][0] - interface["data"][0], view["shape"], view["strides"]) == (40, (198,), (20,))
    assert current_context() is None
    on_another_thread(lambda: (scand.device_empty(1).__cuda_array_interface__, print(current_context())))
    assert scand.device_empty(0).__cuda_array_interface__["data"] == (0, False)

    context, stream, address = c_void_p(), c_void_p(), c_void_p(interface["data"][0])
    cu("cuDevicePrimaryCtxRetain", 7000, byref(context), 0)
    cu("cuCtxSetCurrent", 4000, context)
    cu("cuStreamCreate", 2000, byref(stream), 1)
    written, read = np.arange(1000, dtype="i4"), np.zeros(1000, "i4")

    cu("cuLaunchHostFunc", 10000, None, ctypes.CDLL(None).usleep, c_void_p(200_000))
    cu("cuMemcpyAsync", 4000, address, c_void_p(written.ctypes.data), c_size_t(4000), None)
    on_another_thread(lambda: print(np.array_equal(arrays[0].numpy(), written)))
    cu("cuLaunchHostFunc", 10000, stream, ctypes.CDLL(None).usleep, c_void_p(200_000))
    cu("cuMemcpyAsync", 4000, c_void_p(read.ctypes.data), address, c_size_t(4000), stream)
    on_another_thread(arrays.clear)
    print(np.array_equal(read, written), current_context() == context.value)
    assert (neighbour.numpy() == -1).all()
    kept_until_exit = scand.to_device([1])
    kept_until_exit.__cuda_array_interface__
"""


def test_a_job_waits_for_the_default_stream_and_an_unmapping_for_all() -> None:
    if HAS_GPU:
        printed = run_python(DRIVER_AS_CONSUMER)
    else:
        simulator = Path(shutil.which("scand") or "").parents[1] / "sim"
        if not (simulator / "bin/scand").exists():
            pytest.skip("it needs a GPU, or the simulator")
        libraries = f"{simulator}:{os.environ.get('LD_LIBRARY_PATH', '')}"
        printed = run_python(
            DRIVER_AS_CONSUMER,
            f"{simulator}/bin/scanctl",
            "run",
            "--engine",
            "gpu",
            "--",
            LD_LIBRARY_PATH=libraries,
        )
    assert printed.split() == ["None", "True", "True", "True"]


FRAMEWORKS = {
    "torch": """
    import torch
    start = lambda: torch.zeros(1, device="cuda")
    opened = lambda a: torch.as_tensor(a, device="cuda")
    address = lambda t: t.data_ptr()
    fetched = lambda t: t.cpu().numpy()
    side_stream = lambda: torch.cuda.stream(torch.cuda.Stream())
    """,
    "cupy": """
    import cupy
    start = lambda: cupy.zeros(1)
    opened = cupy.asarray
    address = lambda t: t.data.ptr
    fetched = lambda t: t.get()
    side_stream = lambda: cupy.cuda.Stream(non_blocking=True)
    """,
}

FRAMEWORK_AS_CONSUMER = """
    import gc, threading
    if starts_first:
        start()
    values = np.random.default_rng(1).integers(0, 99, 1 << 24)
    a = scand.to_device(values)
    t = opened(a)
    assert address(t) == a.__cuda_array_interface__["data"][0]

    with side_stream():  # Far more work than a job's latency, and nobody waits for it.
        for _ in range(300):
            t += 1
        scand.cumsum(a, out=a)
    wanted = np.cumsum(values + 300)
    assert np.array_equal(fetched(t), wanted)

    del a
    gc.collect()
    with side_stream():
        for _ in range(300):
            t += 1
        copy = t + 0
    last = [t]
    del t
    thread = threading.Thread(target=last.clear)  # It has no context.
    thread.start()
    thread.join()
    assert np.array_equal(fetched(copy), wanted + 300)

    for dtype in ("?", "i1", "u1", "i2", "i4", "f2", "f4", "f8", "c8", "c16"):
        host = np.arange(6).reshape(2, 3).astype(dtype)
        np.testing.assert_array_equal(fetched(opened(scand.to_device(host))), host, strict=True)
    assert fetched(opened(scand.device_empty((0, 2)))).shape == (0, 2)
    kept_until_exit = opened(scand.reduce(scand.to_device([1, 2])))
    print(fetched(kept_until_exit))
"""


@pytest.mark.skipif(not HAS_GPU, reason="it needs a GPU")
@pytest.mark.parametrize("starts_first", [False, True])
@pytest.mark.parametrize("name", FRAMEWORKS)
def test_a_framework_opens_it_without_a_copy(name: str, starts_first: bool) -> None:
    if not importlib.util.find_spec(name):
        pytest.skip(f"it needs {name}")
    program = f"{FRAMEWORKS[name]}\n    starts_first = {starts_first}\n{FRAMEWORK_AS_CONSUMER}"
    assert run_python(program, PYTHONWARNINGS="ignore") == "3"
