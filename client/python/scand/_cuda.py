"""Device buffers and streams: the hand-over to and from this process's own CUDA code.

All is done in a GPU's primary context, which PyTorch and CuPy use too. The calling thread's current context
is left as it was.
"""

from __future__ import annotations

import ctypes
import functools
from ctypes import POINTER, byref, c_int, c_uint, c_uint64, c_void_p
from typing import Any, Callable, NamedTuple

from . import _c
from ._errors import GPUError
from ._memory import Buffer

LEGACY_STREAM = 1  # CUDA's handle of the default stream, and DLPack's


class Driver:
    """What we need of the NVIDIA driver. Each function returns 0 or CUDA's error."""

    _handle = c_void_p  # The module's names may be gone by the time the last buffer is collected.

    def __init__(self) -> None:
        try:
            self._look_up = ctypes.CDLL("libcuda.so.1").cuGetProcAddress_v2
        except (OSError, AttributeError) as failure:
            raise GPUError(f"cannot load an NVIDIA driver for CUDA 12 or later: {failure}") from None
        self.get_context = self._find("cuCtxGetCurrent", 4000, POINTER(c_void_p))
        self.set_context = self._find("cuCtxSetCurrent", 4000, c_void_p)
        self.synchronize = self._find("cuCtxSynchronize", 2000)
        self.synchronize_stream = self._find("cuStreamSynchronize", 2000, c_void_p)
        self.get_device = self._find("cuDeviceGet", 2000, POINTER(c_int), c_int)
        self.retain_context = self._find("cuDevicePrimaryCtxRetain", 7000, POINTER(c_void_p), c_int)
        self.describe = self._find("cuPointerGetAttributes", 7000, c_uint, c_void_p, c_void_p, c_uint64)

    def _find(self, name: str, version: int, *parameters: Any) -> Callable[..., int]:
        address = c_void_p()
        self._look_up(name.encode(), byref(address), version, c_uint64(0), None)
        if not address.value:
            raise GPUError(f"the NVIDIA driver lacks {name}")
        return ctypes.CFUNCTYPE(c_int, *parameters)(address.value)

    def within(self, context: c_void_p | None, work: Callable[[], int]) -> int:
        previous = self._handle()
        self.get_context(previous)  # Before CUDA has started this fails, and there is none.
        try:
            self.set_context(context)
            return work()
        finally:
            self.set_context(previous)


load_driver = functools.cache(Driver)


def device_of(address: int) -> int:
    """The number of its GPU in this process, or 0 if it has none."""
    device, ordinal_attribute = c_int(), c_int(9)
    load_driver().describe(1, byref(ordinal_attribute), byref(c_void_p(ctypes.addressof(device))), address)
    return max(device.value, 0)


@functools.cache
def _primary_context(ordinal: int) -> c_void_p:
    driver, device, context = load_driver(), c_int(), c_void_p()
    if status := driver.get_device(device, ordinal) or driver.retain_context(context, device):
        raise GPUError(f"cannot use GPU {ordinal}: CUDA error {status}")
    return context


class Stream(NamedTuple):
    device: int
    handle: int

    def within(self, work: Callable[[], int]) -> int:
        return load_driver().within(_primary_context(self.device), work)

    def synchronize(self) -> None:
        if status := self.within(lambda: load_driver().synchronize_stream(self.handle)):
            raise GPUError(f"cannot wait for this process's own work on the GPU: CUDA error {status}")


class Mapping:
    """A buffer's address in a context."""

    def __init__(self, buffer: Buffer) -> None:
        self._driver, self._context = load_driver(), c_void_p()
        pointer = c_void_p()

        def map_into_primary_context() -> int:
            _c.check(_c.buffer_map, buffer.handle, pointer)
            return self._driver.get_context(self._context)

        self._driver.within(None, map_into_primary_context)
        self.address = pointer.value or 0
        self.device = device_of(self.address)

    def synchronize(self, then: Callable[[], None] = lambda: None) -> int:
        """Waits for all the work in the context, and calls `then` within it. Returns 0 or CUDA's error."""

        def work() -> int:
            status = self._driver.synchronize()
            then()
            return status

        return self._driver.within(self._context, work)


class DeviceBuffer(Buffer):
    """Once it has been mapped, this process's own kernels may be at work on it."""

    _mapping: Mapping | None = None

    def __init__(self, size: int) -> None:
        super().__init__(_c.MAPPABLE, size)

    def map(self) -> Mapping:
        """For this process's kernels."""
        if self._mapping is None:
            self._mapping = _c.interruptibly(lambda: Mapping(self))
        return self._mapping

    def synchronize(self) -> int:
        """Waits for those kernels. Returns 0 or CUDA's error."""
        return self._mapping.synchronize() if self._mapping else 0

    def __del__(self) -> None:
        if self._mapping and not self.is_inherited:
            self._mapping.synchronize(then=super().__del__)
        else:
            super().__del__()
