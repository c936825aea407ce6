"""Device arrays, and their hand-over to the driver, PyTorch and CuPy."""

import importlib.util
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import HAS_GPU, LONG, assert_same, run_python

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
        (r"use \.numpy", lambda: bool(scand.reduce(a, op="any"))),
        (r"use \.numpy", lambda: scand.reduce(a) == 3),
        (r"use \.numpy", lambda: 3 != scand.reduce(a)),
        ("out must be a DeviceArray", lambda: scand.cumsum(a, out=np.empty(2, int))),
        ("out must be an ndarray", lambda: scand.cumsum([1, 2], out=a)),
        ("needs float64", lambda: scand.cumsum(a, dtype=float, out=a)),
    ]:
        with pytest.raises(scand.InvalidTypeError, match=words):
            call()


@pytest.mark.skipif(HAS_GPU, reason="the daemon has a GPU")
def test_without_a_gpu_nothing_is_exported() -> None:
    with pytest.raises(AttributeError, match="no GPU"):
        _ = scand.device_empty(1).__cuda_array_interface__


# The simulated driver does queued work only once it is waited for, so a missing wait shows every time.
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

    arrays = [scand.to_device(np.zeros(1000, "i4"))]
    interface = arrays[0].__cuda_array_interface__  # before CUDA has started
    assert (interface["shape"], interface["typestr"], interface["strides"]) == ((1000,), "<i4", None)
    assert current_context() is None
    on_another_thread(lambda: (scand.device_empty(1).__cuda_array_interface__, print(current_context())))
    assert scand.device_empty(0).__cuda_array_interface__["data"] == (0, False)

    context, stream, address = c_void_p(), c_void_p(), c_void_p(interface["data"][0])
    cu("cuDevicePrimaryCtxRetain", 7000, byref(context), 0)
    cu("cuCtxSetCurrent", 4000, context)
    cu("cuStreamCreate", 2000, byref(stream), 1)
    written, read = np.arange(1000, dtype="i4"), np.zeros(1000, "i4")

    cu("cuMemcpyAsync", 4000, address, c_void_p(written.ctypes.data), c_size_t(4000), stream)
    on_another_thread(lambda: print(np.array_equal(arrays[0].numpy(), written)))
    cu("cuMemcpyAsync", 4000, c_void_p(read.ctypes.data), address, c_size_t(4000), stream)
    on_another_thread(arrays.clear)
    print(np.array_equal(read, written), current_context() == context.value)
    kept_until_exit = scand.to_device([1])
    kept_until_exit.__cuda_array_interface__
"""


def test_a_job_and_an_unmapping_wait_for_the_consumer() -> None:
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
