"""Device buffers, and their hand-over to and from this process's own CUDA code.

A mapping is always in the primary context of the daemon's GPU, which PyTorch and CuPy use too. The
calling thread's current context is left as it was.
"""

from __future__ import annotations

import ctypes
import functools
from ctypes import POINTER, byref, c_int, c_uint64, c_void_p
from typing import Any, Callable

from . import _c
from ._errors import GPUError
from ._memory import Buffer


class Driver:
    """What we need of the NVIDIA driver. Each function returns 0 or CUDA's error."""

    def __init__(self) -> None:
        try:
            self._look_up = ctypes.CDLL("libcuda.so.1").cuGetProcAddress_v2
        except (OSError, AttributeError) as failure:
            raise GPUError(f"cannot load an NVIDIA driver for CUDA 12 or later: {failure}") from None
        self.get_context = self._find("cuCtxGetCurrent", 4000, POINTER(c_void_p))
        self.set_context = self._find("cuCtxSetCurrent", 4000, c_void_p)
        self.synchronize = self._find("cuCtxSynchronize", 2000)

    def _find(self, name: str, version: int, *parameters: Any) -> Callable[..., int]:
        address = c_void_p()
        self._look_up(name.encode(), byref(address), version, c_uint64(0), None)
        if not address.value:
            raise GPUError(f"the NVIDIA driver lacks {name}")
        return ctypes.CFUNCTYPE(c_int, *parameters)(address.value)


load_driver = functools.cache(Driver)


class Mapping:
    """A buffer's address in a context."""

    def __init__(self, buffer: Buffer) -> None:
        self._driver, self._context = load_driver(), c_void_p()
        pointer = c_void_p()

        def map_into_primary_context() -> int:
            _c.check(_c.buffer_map, buffer.handle, pointer)
            return self._driver.get_context(self._context)

        self._within(None, map_into_primary_context)
        self.address = pointer.value or 0

    def _within(self, context: c_void_p | None, work: Callable[[], int]) -> int:
        previous = type(self._context)()
        self._driver.get_context(previous)  # Before CUDA has started this fails, and there is none.
        try:
            self._driver.set_context(context)
            return work()
        finally:
            self._driver.set_context(previous)

    def synchronize(self, then: Callable[[], None] = lambda: None) -> int:
        """Waits for all the work in the context, and calls `then` within it. Returns 0 or CUDA's error."""

        def work() -> int:
            status = self._driver.synchronize()
            then()
            return status

        return self._within(self._context, work)


class DeviceBuffer(Buffer):
    """Once it has been mapped, this process's own kernels may be at work on it."""

    _mapping: Mapping | None = None

    def __init__(self, size: int) -> None:
        super().__init__(_c.MAPPABLE, size)

    def map(self) -> int:
        """Its address for this process's kernels."""
        if self._mapping is None:
            self._mapping = _c.interruptibly(lambda: Mapping(self))
        return self._mapping.address

    def synchronize(self) -> int:
        """Waits for those kernels. Returns 0 or CUDA's error."""
        return self._mapping.synchronize() if self._mapping else 0

    def __del__(self) -> None:
        if self._mapping and not self.is_inherited:
            self._mapping.synchronize(then=super().__del__)
        else:
            super().__del__()
