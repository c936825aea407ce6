"""DLPack's capsules, read and made. Only the layout from before version 1.0 is used, which every library has."""

from __future__ import annotations

import ctypes
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p, py_object
from types import SimpleNamespace
from typing import Any

import numpy as np

from . import _c
from ._views import View, packed_strides

CUDA, CUDA_MANAGED = 2, 13  # kinds of device

_CODES = {"i": 0, "u": 1, "f": 2, "V": 4, "c": 5, "b": 6}
_TYPES = {dtype: (_CODES[dtype.kind], 8 * dtype.itemsize) for dtype in _c.DTYPES.values()}
_DTYPES = {named: dtype for dtype, named in _TYPES.items()}


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_uint64),
        ("device_type", c_int32),
        ("device", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),  # in elements
        ("byte_offset", c_uint64),
    )


_get_pointer = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))


def _tensor_in(capsule: object) -> _Tensor:
    return _Tensor.from_address(_get_pointer(capsule, b"dltensor"))


def read(capsule: object) -> tuple[View, np.dtype[Any]]:
    """The view starts at an address, which is good for as long as the capsule is kept."""
    tensor = _tensor_in(capsule)
    dtype = _DTYPES.get((tensor.code, tensor.bits))
    if dtype is None or tensor.lanes != 1:
        raise BufferError(f"scand has no type like its own, of {tensor.bits * tensor.lanes} bits: convert it")
    size, shape = dtype.itemsize, tuple(tensor.shape[: tensor.ndim])
    strides = tuple(step * size for step in tensor.strides[: tensor.ndim]) if tensor.strides else None
    return View(tensor.data + tensor.byte_offset, shape, strides or packed_strides(shape, size), size), dtype


def make(view: View, dtype: np.dtype[Any], device: int, owner: object) -> Any:
    """A capsule that keeps `owner` alive.

    A deleter may be called from any thread, even as Python exits, so it cannot be written in Python. NumPy's
    serves: the capsule is that of an ndarray at the address, which nobody reads, with its device put right.
    """
    if dtype not in _TYPES:
        raise BufferError(f"DLPack has no type like {dtype}: export one field at a time")
    interface = {
        "version": 3,
        "data": (view.start, False),
        "shape": view.shape,
        "strides": view.strides,
        "typestr": "c16" if view.itemsize == 16 else f"u{view.itemsize}",
    }
    capsule = np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner)).__dlpack__()
    tensor = _tensor_in(capsule)
    tensor.device_type, tensor.device = CUDA, device
    tensor.code, tensor.bits = _TYPES[dtype]
    return capsule
