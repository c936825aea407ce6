"""Buffers, and ordinary ndarrays in those that are shared with the daemon."""

from __future__ import annotations

import ctypes
import math
import operator
import os
from collections.abc import Sequence
from typing import Any, Literal, SupportsIndex, Union

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _c
from ._coerce import FOR_OBJECTS, as_array
from ._errors import InvalidTypeError, InvalidValueError, OutOfMemoryError

ShapeLike = Union[SupportsIndex, Sequence[SupportsIndex]]

# The handles that jobs may name. To a child, those of its parent are memory like any other.
own_handles: set[int] = set()
os.register_at_fork(after_in_child=own_handles.clear)


class Buffer:
    """Owns a buffer of libscand's. Collecting it takes no lock of ours, so any thread may, at any time."""

    handle = 0
    # The module's names may be gone by the time the last buffer is collected.
    _destroy, _own_handles = _c.buffer_destroy, own_handles

    def __init__(self, where: int, size: int) -> None:
        if size >= 1 << 63:
            raise OutOfMemoryError(f"an array of {size} bytes is larger than any memory")
        handle = ctypes.c_void_p()
        _c.check(_c.buffer_create, None, where, size, handle)
        self.handle = handle.value or 0
        own_handles.add(self.handle)

    @property
    def is_inherited(self) -> bool:
        return self.handle not in self._own_handles

    def __del__(self) -> None:
        self._own_handles.discard(self.handle)
        self._destroy(self.handle)


class HostBuffer(Buffer):
    """The base of every array in it, so it lasts as long as they do. `dtype` is that of the first."""

    def __init__(self, size: int, dtype: np.dtype[Any] | None = None) -> None:
        super().__init__(_c.HOST, size)
        self.dtype = dtype
        address = _c.buffer_data(self.handle)
        self.__array_interface__ = {
            "version": 3,
            "shape": (size,),
            "typestr": "|u1",
            "data": (address, False),
        }


def layout(shape: ShapeLike, dtype: DTypeLike) -> tuple[tuple[int, ...], np.dtype[Any], int]:
    """Checks the description of a new array, and returns its shape, its dtype and its size in bytes."""
    try:
        given: Any = shape if np.iterable(shape) else [shape]
        extents = tuple(map(operator.index, given))
        element = np.dtype(dtype)
    except TypeError as failure:
        raise InvalidTypeError(f"shape or dtype: {failure}") from None
    if any(extent < 0 for extent in extents):
        raise InvalidValueError(f"shape: {extents} has a negative extent")
    if element.hasobject or element.itemsize == 0:
        raise InvalidTypeError(
            f"dtype: only plain data of a fixed size can be shared, which {element} is not"
            + FOR_OBJECTS * element.hasobject
        )
    return extents + element.shape, element.base, math.prod(extents) * element.itemsize


def locate(array: NDArray[Any]) -> tuple[_c.Array, int]:
    """Where the array starts, to libscand and as an address."""
    address = array.ctypes.data
    return _c.array_at(address, 0), address


def zeros(shape: ShapeLike, dtype: DTypeLike = float, order: Literal["C", "F"] = "C") -> NDArray[Any]:
    """Like numpy.zeros, in memory shared with the daemon, where jobs read and write it without a copy.

    The memory lasts as long as any view of it, or any job on it. It is slow to allocate, so reuse it.
    The child of a fork shares it with its parent.
    """
    extents, element, size = layout(shape, dtype)
    if order not in ("C", "F"):
        raise InvalidValueError(f"order: {order!r} is neither 'C' nor 'F'")
    memory = np.asarray(_c.interruptibly(lambda: HostBuffer(size, element)))
    return np.ndarray(extents, element, memory, order=order)


def empty(shape: ShapeLike, dtype: DTypeLike = float, order: Literal["C", "F"] = "C") -> NDArray[Any]:
    """Like numpy.empty, in memory shared with the daemon: see `zeros`."""
    return zeros(shape, dtype, order)


def array(a: ArrayLike, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """A copy of `a` in memory shared with the daemon: see `zeros`."""
    source = as_array("a", a, dtype)
    copy = empty(source.shape, source.dtype.newbyteorder("="), "F" if np.isfortran(source) else "C")
    copy[...] = source
    return copy


def is_shared(a: object) -> bool:
    """Whether `a` is an array from this process's `empty`, `zeros` or `array`, or a view of one."""
    return isinstance(a, np.ndarray) and locate(a)[0].buffer in own_handles
