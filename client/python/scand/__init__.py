"""Scans, reductions and moves of NumPy arrays, computed by the scand daemon on a GPU or on the CPU.

    scand.cumsum(x, axis=1)
    scand.reduce(x, op=np.maximum, keys=ids)
    scand.reduce(mass, groups=cell)
    scand.compress(is_alive, particles)

The work is done by a daemon, which the first call starts if none is running.
"""

from . import _c
from ._calls import submit
from ._device import DeviceArray, device_empty, device_zeros, gpu_name, to_device
from ._errors import (
    AxisError,
    Error,
    GPUError,
    InvalidIndexError,
    InvalidTypeError,
    InvalidValueError,
    LimitError,
    LostError,
    NoDaemonError,
    OutOfMemoryError,
)
from ._functions import cumsum, reduce, reduce_by_key, scan, scan_with_totals
from ._groups import bincount, group
from ._libraries import cupy_allocator, torch_allocator
from ._memory import array, empty, is_shared, zeros
from ._moves import compress, copy, flatnonzero, partition, put, repeat, select, take
from ._operands import Indexed
from ._operator import Operator
from ._queue import synchronize

__version__: str = _c.version().decode()

__all__ = [
    "AxisError",
    "DeviceArray",
    "Error",
    "GPUError",
    "Indexed",
    "InvalidIndexError",
    "InvalidTypeError",
    "InvalidValueError",
    "LimitError",
    "LostError",
    "NoDaemonError",
    "Operator",
    "OutOfMemoryError",
    "array",
    "bincount",
    "compress",
    "copy",
    "cumsum",
    "cupy_allocator",
    "device_empty",
    "device_zeros",
    "empty",
    "flatnonzero",
    "gpu_name",
    "group",
    "is_shared",
    "partition",
    "put",
    "reduce",
    "reduce_by_key",
    "repeat",
    "scan",
    "scan_with_totals",
    "select",
    "submit",
    "synchronize",
    "take",
    "to_device",
    "torch_allocator",
    "zeros",
]

# Tracebacks, help and pickles then name only what is public.
for _name in __all__:
    globals()[_name].__module__ = __name__
