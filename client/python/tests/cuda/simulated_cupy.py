"""As much of CuPy as scand and its tests use, on the driver alone. An array's layout is a NumPy array's."""

import contextlib
import ctypes
import threading
from ctypes import byref, c_size_t, c_uint64, c_void_p
from types import SimpleNamespace

import numpy as np

_driver = ctypes.CDLL("libcuda.so.1")
_current = threading.local()
allocated = set()


def cu(name, version, *arguments):
    address = c_void_p()
    _driver.cuGetProcAddress_v2(name.encode(), byref(address), version, c_uint64(0), None)
    function = ctypes.CFUNCTYPE(ctypes.c_int)(address.value)
    function.argtypes = None
    return function(*arguments)


_context = c_void_p()
cu("cuDevicePrimaryCtxRetain", 7000, byref(_context), 0)
cu("cuCtxSetCurrent", 4000, _context)


class Stream:
    def __init__(self, non_blocking=True):
        handle = c_void_p()
        cu("cuStreamCreate", 2000, byref(handle), int(non_blocking))
        self.ptr = handle.value

    def __enter__(self):
        self._outer, _current.stream = get_current_stream(), self
        return self

    def __exit__(self, *_):
        _current.stream = self._outer


def get_current_stream(_device=0):
    return getattr(_current, "stream", SimpleNamespace(ptr=0))


class Memory:
    """Like a pool's, it is given back without a wait."""

    def __init__(self, size):
        address = c_void_p()
        assert not size or cu("cuMemAlloc", 3020, byref(address), c_size_t(size)) == 0
        self.ptr, self.size = address.value or 0, size
        allocated.add(self.ptr)

    def __del__(self, allocated=allocated):
        allocated.discard(self.ptr)


class Pointer:
    def __init__(self, memory, offset=0):
        self.mem, self.ptr = memory, memory.ptr + offset

    def __add__(self, offset):
        return Pointer(self.mem, self.ptr - self.mem.ptr + offset)


class ndarray:
    def __init__(self, shape, dtype, data, strides=None):
        self.shape, self.dtype, self.data = tuple(shape), np.dtype(dtype), data
        self.strides = np.empty(shape, dtype).strides if strides is None else tuple(strides)

    def _over(self, memory):
        return np.ndarray(self.shape, self.dtype, memory, self.data.ptr - self.data.mem.ptr, self.strides)

    def _viewed(self, how):
        layout = self._over(np.empty(self.data.mem.size, "u1"))
        view = how(layout)
        moved = view.ctypes.data - layout.ctypes.data if view.size else 0
        return ndarray(view.shape, view.dtype, self.data + moved, view.strides)

    def __getitem__(self, key):
        return self._viewed(lambda layout: layout[key])

    @property
    def T(self):
        return self._viewed(np.transpose)

    def get(self):
        memory = np.empty(self.data.mem.size, "u1")
        _copy(memory.ctypes.data, self.data.mem.ptr, memory.size, waits=True)
        return self._over(memory)

    def __dlpack_device__(self):
        return 2, 0

    @property
    def __cuda_array_interface__(self):
        layout = {"shape": self.shape, "strides": self.strides, "typestr": self.dtype.str}
        return {
            **layout,
            "version": 3,
            "data": (self.data.ptr, False),
            "stream": get_current_stream().ptr or 1,
        }


def _copy(to, source, size, waits=False):
    stream = c_void_p(get_current_stream().ptr)
    assert cu("cuMemcpyAsync", 4000, c_void_p(to), c_void_p(source), c_size_t(size), stream) == 0
    assert not waits or cu("cuStreamSynchronize", 2000, stream) == 0


def empty(size, dtype):
    return ndarray((size,), dtype, Pointer(Memory(size * np.dtype(dtype).itemsize)))


def asarray(values):
    array, packed = ndarray(values.shape, values.dtype, Pointer(Memory(values.nbytes))), values.copy()
    _copy(array.data.ptr, packed.ctypes.data, packed.nbytes, waits=True)
    return array


def copyto(to, source):
    """Of packed arrays."""
    _copy(to.data.ptr, source.data.ptr, int(np.prod(source.shape)) * source.dtype.itemsize)


cuda = SimpleNamespace(Stream=Stream, get_current_stream=get_current_stream, Device=contextlib.nullcontext)
