"""What no protocol tells of PyTorch and CuPy: their current stream, and how to make an array of theirs.

Neither is imported here unless its allocator is asked for. A program that has their arrays has done that.
"""

from __future__ import annotations

import importlib
import sys
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

from . import _c
from ._errors import InvalidValueError
from ._views import View


class Library(Protocol):
    def current_stream(self, device: int) -> int: ...

    def allocate(self, size: int, device: int) -> tuple[object, int]:
        """An array of so many bytes, for the current stream, and its address."""

    def view(self, owner: Any, view: View, dtype: np.dtype[Any]) -> object:
        """An array at an address in the memory of `owner`; None if the library has no such type."""


class Torch:
    def __init__(self, module: Any) -> None:
        self._torch = module

    def current_stream(self, device: int) -> int:
        return int(self._torch.cuda.current_stream(device).cuda_stream)

    def allocate(self, size: int, device: int) -> tuple[object, int]:
        array = self._torch.empty(size, dtype=self._torch.uint8, device=self._torch.device("cuda", device))
        return array, array.data_ptr()

    def view(self, owner: Any, view: View, dtype: np.dtype[Any]) -> object:
        if dtype not in _c.DTYPES.values():
            return None
        theirs = getattr(self._torch, "bfloat16" if dtype == _c.BFLOAT16 else dtype.name)
        if 0 in view.shape:
            return owner.new_empty(view.shape, dtype=theirs)
        storage = owner.untyped_storage()
        start, *strides = (n // view.itemsize for n in (view.start - storage.data_ptr(), *view.strides))
        return owner.new_empty(0, dtype=theirs).set_(storage, start, view.shape, strides)


class CuPy:
    def __init__(self, module: Any) -> None:
        self._cupy = module

    def current_stream(self, device: int) -> int:
        return int(self._cupy.cuda.get_current_stream(device).ptr)

    def allocate(self, size: int, device: int) -> tuple[object, int]:
        with self._cupy.cuda.Device(device):
            array = self._cupy.empty(size, np.uint8)
        return array, array.data.ptr

    def view(self, owner: Any, view: View, dtype: np.dtype[Any]) -> object:
        if dtype == _c.BFLOAT16 and "ml_dtypes" not in sys.modules:
            return None
        theirs = sys.modules["ml_dtypes"].bfloat16 if dtype == _c.BFLOAT16 else dtype
        start = owner.data + (0 if 0 in view.shape else view.start - owner.data.ptr)
        return self._cupy.ndarray(view.shape, theirs, start, view.strides)


def library_of(name: str, array: Any) -> Library | None:
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and isinstance(array, torch.Tensor):
        if array.is_neg():  # DLPack would drop the sign.
            raise InvalidValueError(f"{name} is a negated view: pass its resolve_neg()")
        return Torch(torch)
    return CuPy(cupy) if cupy and isinstance(array, cupy.ndarray) else None


def libraries_in_use() -> Iterator[Library]:
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and torch.cuda.is_initialized():
        yield Torch(torch)
    if cupy:
        yield CuPy(cupy)


def plain_dtype(value: object) -> object:
    """NumPy's for one of PyTorch's dtypes, ours for anybody's bfloat16, and any other value as it is."""
    kind = type(value)
    if kind.__name__ == "dtype" and kind.__module__ == "torch":
        name = str(value).removeprefix("torch.")
        return _c.BFLOAT16 if name == "bfloat16" else name
    scalar = value.type if isinstance(value, np.dtype) else value
    return _c.BFLOAT16 if isinstance(scalar, type) and scalar.__name__ == "bfloat16" else value


# ---- Their memory from the daemon, for one of another user ----


def torch_allocator() -> Any:
    """For `torch.cuda.MemPool(scand.torch_allocator().allocator())`: memory that any user's daemon takes."""
    _c.interruptibly(lambda: _c.check(_c.reconnect, None))  # PyTorch would not say why it got no memory.
    pluggable = importlib.import_module("torch").cuda.memory.CUDAPluggableAllocator
    return pluggable(_c.LIBRARY_PATH, "scand_torch_alloc", "scand_torch_free")


def cupy_allocator() -> Any:
    """For `cupy.cuda.set_allocator`: a pool of memory that any user's daemon takes."""
    cuda = importlib.import_module("cupy").cuda

    def allocate(size: int, _device: int) -> int:
        _c.notice_loss()
        error = _c.Error()
        address: int | None = _c.device_alloc(None, size, error)
        if error.code in (_c.ERR_NO_MEMORY, _c.ERR_LIMIT):  # The pool then frees what it can, and asks again.
            raise cuda.runtime.CUDARuntimeError(cuda.runtime.errorMemoryAllocation) from _c.exception(error)
        if not address:
            raise _c.exception(error)
        return address

    free = _c.free  # This module's names may be gone by the time that the pool is.
    return cuda.MemoryPool(
        cuda.PythonFunctionAllocator(allocate, lambda address, _: free(address)).malloc
    ).malloc
