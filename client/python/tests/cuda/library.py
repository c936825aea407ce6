"""The library that $SCAND_TEST_LIBRARY names, behind the few words that the cases need."""

import contextlib
import ctypes
import importlib
import os
import sys
from ctypes import c_void_p

import numpy as np

import scand

NAME = os.environ["SCAND_TEST_LIBRARY"]
IS_SIMULATED = NAME == "simulated"
xp = importlib.import_module("simulated_cupy" if IS_SIMULATED else NAME)

if NAME == "torch":
    Array = xp.Tensor
    get, copy = lambda array: array.cpu().numpy(), xp.Tensor.copy_
    put = lambda values: xp.from_numpy(values.copy()).cuda()
    side_stream = lambda: xp.cuda.stream(xp.cuda.Stream())
    current_stream = lambda: xp.cuda.current_stream().cuda_stream
else:
    sys.modules["cupy"] = xp
    Array, get, copy, put = xp.ndarray, xp.ndarray.get, xp.copyto, xp.asarray
    side_stream = lambda: xp.cuda.Stream(non_blocking=True)
    current_stream = lambda: xp.cuda.get_current_stream().ptr


def cu(name, version, *arguments):
    address = c_void_p()
    find = ctypes.CDLL("libcuda.so.1").cuGetProcAddress_v2
    find(name.encode(), ctypes.byref(address), version, ctypes.c_uint64(0), None)
    function = ctypes.CFUNCTYPE(ctypes.c_int)(address.value)
    function.argtypes = None
    return function(*arguments)


def stall(seconds):
    """Has the current stream stand still."""
    pause = ctypes.CDLL(None).usleep, c_void_p(int(seconds * 1e6))
    assert cu("cuLaunchHostFunc", 10000, c_void_p(current_stream()), *pause) == 0


@contextlib.contextmanager
def held():
    """The same, until the block ends."""
    libc, semaphore = ctypes.CDLL(None), ctypes.create_string_buffer(64)
    libc.sem_init(semaphore, 0, 0)
    assert cu("cuLaunchHostFunc", 10000, c_void_p(current_stream()), libc.sem_wait, semaphore) == 0
    try:
        yield
    finally:
        libc.sem_post(semaphore)
        await_stream()


def ones(count):
    if NAME == "torch":
        return xp.ones(count, dtype=xp.int64, device="cuda")
    return put(np.ones(count, np.int64)) if IS_SIMULATED else xp.ones(count, np.int64)


def is_idle():
    return cu("cuStreamQuery", 2000, c_void_p(current_stream())) == 0


def await_stream():
    assert cu("cuStreamSynchronize", 2000, c_void_p(current_stream())) == 0


def memory_in_use(daemon):
    """On the whole GPU, once the library has given back what it can."""
    scand.synchronize()
    if IS_SIMULATED:
        with open(f"/proc/{daemon.process.pid}/maps") as maps:
            return len(xp.allocated - {0}) + maps.read().count("sim-loan")
    xp.cuda.empty_cache() if NAME == "torch" else xp.get_default_memory_pool().free_all_blocks()
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    assert cu("cuMemGetInfo", 3020, ctypes.byref(free), ctypes.byref(total)) == 0
    return total.value - free.value


def is_lendable(array):
    answer, address = ctypes.c_int(), array.__cuda_array_interface__["data"][0]
    assert cu("cuPointerGetAttribute", 4000, ctypes.byref(answer), 10, c_void_p(address)) == 0
    return bool(answer.value)
