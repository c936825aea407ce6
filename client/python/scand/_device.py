"""Arrays that stay on the daemon's GPU."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _c, _queue
from ._coerce import as_array
from ._cuda import DeviceBuffer
from ._errors import InvalidTypeError, InvalidValueError
from ._job import AnyJob, Job
from ._memory import ShapeLike, layout


class DeviceArray:
    """A packed, row-major array on the daemon's GPU, or in the daemon's memory if it has none.

    `device_empty`, `to_device` and jobs on device arrays make them. `torch.as_tensor(a, device="cuda")`
    and `cupy.asarray(a)` open one without a copy. From then on a job on it first waits for all the
    kernels that this process has launched on that GPU.
    """

    __slots__ = ("__weakref__", "_buffer", "_dtype", "_shape")

    def __init__(self, buffer: DeviceBuffer, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self._buffer, self._shape, self._dtype = buffer, shape, dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    @property
    def nbytes(self) -> int:
        return self.size * self._dtype.itemsize

    def __repr__(self) -> str:
        return f"scand.DeviceArray(shape={self._shape}, dtype={self._dtype})"

    def numpy(self) -> NDArray[Any]:
        """A copy in this process's memory."""
        copy = np.empty(self._shape, self._dtype)
        _copy(self, copy)
        return copy

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if _c.gpu_name(None) is None:
            # hasattr would let any other exception through.
            raise AttributeError("the daemon has no GPU, or is gone, so this array cannot be opened")
        address = usable_buffer("the array", self).export()
        return {
            "version": 3,
            "shape": self._shape,
            "typestr": self._dtype.str,
            "descr": self._dtype.descr,
            "data": (address if self.size else 0, False),
            "strides": None,
        }

    # Python's own answers would take no account of the elements.
    def __bool__(self) -> NoReturn:
        raise InvalidTypeError("a device array's elements are not read unasked: use .numpy()")

    def __eq__(self, other: object) -> NoReturn:
        self.__bool__()

    def __reduce__(self) -> NoReturn:
        raise InvalidTypeError("a device array cannot be pickled or copied: use .numpy()")

    if not TYPE_CHECKING:  # To a type checker it is no ArrayLike.

        def __array__(self, dtype=None, copy=None):
            raise InvalidTypeError("a device array is not copied to the host unasked: use .numpy()")


def usable_buffer(name: str, array: DeviceArray) -> DeviceBuffer:
    if array._buffer.is_inherited:
        raise InvalidValueError(f"{name} is a device array from before fork: a child needs its own")
    return array._buffer


def add_to(job: AnyJob, field: str, array: DeviceArray, element_type: int) -> None:
    buffer = usable_buffer("a" if field == "in" else field, array)
    buffer.take_back()
    job.add_buffer(field, buffer, element_type)


def head_of(array: DeviceArray, count: int) -> DeviceArray:
    return DeviceArray(array._buffer, (count,), array.dtype)


def _copy(source: NDArray[Any] | DeviceArray, target: NDArray[Any] | DeviceArray) -> None:
    job: AnyJob = Job(_c.COPY, (source.nbytes,))
    for field, array in (("in", source), ("out", target)):
        if isinstance(array, DeviceArray):
            add_to(job, field, array, _c.U8)
        else:
            job.add_array(field, array.reshape(-1).view(np.uint8), _c.DTYPES[_c.U8], _c.U8)
    _queue.run(job)


def device_empty(shape: ShapeLike, dtype: DTypeLike = float) -> DeviceArray:
    """Like numpy.empty, on the daemon's GPU, where it takes a multiple of 2 MiB."""
    extents, element, size = layout(shape, dtype)
    return DeviceArray(_c.interruptibly(lambda: DeviceBuffer(size)), extents, element.newbyteorder("="))


def to_device(a: ArrayLike, dtype: DTypeLike | None = None) -> DeviceArray:
    """A copy of `a` on the daemon's GPU."""
    source = as_array("a", a, dtype)
    copy = device_empty(source.shape, source.dtype)
    _copy(np.ascontiguousarray(source, copy.dtype), copy)
    return copy


def gpu_name() -> str | None:
    """The name of the daemon's GPU, or None if it has none."""
    _c.interruptibly(lambda: _c.check(_c.reconnect, None))
    name: bytes | None = _c.gpu_name(None)
    return None if name is None else name.decode(errors="replace")
