"""Scans and reductions of NumPy arrays, computed by the scand daemon on a GPU or on the CPU.

    scand.cumsum(x, axis=1)
    scand.reduce(x, op=np.maximum, keys=ids)

It needs a daemon: start `scand`, or run the program as `scanctl run -- python ...`.
"""

from . import _c
from ._device import DeviceArray, device_empty, gpu_name, to_device
from ._errors import (
    AxisError,
    Error,
    GPUError,
    InvalidTypeError,
    InvalidValueError,
    LimitError,
    LostError,
    NoDaemonError,
    OutOfMemoryError,
)
from ._functions import cumsum, reduce, reduce_by_key, scan, scan_with_totals, submit
from ._memory import array, empty, is_shared, zeros
from ._operator import Operator

__version__: str = _c.version().decode()

__all__ = [
    "AxisError",
    "DeviceArray",
    "Error",
    "GPUError",
    "InvalidTypeError",
    "InvalidValueError",
    "LimitError",
    "LostError",
    "NoDaemonError",
    "Operator",
    "OutOfMemoryError",
    "array",
    "cumsum",
    "device_empty",
    "empty",
    "gpu_name",
    "is_shared",
    "reduce",
    "reduce_by_key",
    "scan",
    "scan_with_totals",
    "submit",
    "to_device",
    "zeros",
]

# Tracebacks, help and pickles then name only what is public.
for _name in __all__:
    globals()[_name].__module__ = __name__
