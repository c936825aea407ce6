"""Arrays that stay on the daemon's GPU."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from types import ModuleType
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _blocks, _c, _dlpack, _lent
from ._coerce import as_array
from ._errors import InvalidTypeError, InvalidValueError
from ._memory import ShapeLike, layout
from ._views import Shape, View, axis_of, integer, packed_strides, restride, subscript


def _jobs() -> ModuleType:
    """The jobs behind the methods, whose module needs this one."""
    from . import _moves

    return _moves


class DeviceArray:
    """An array on the daemon's GPU, or in the daemon's memory if it has none.

    `device_empty`, `to_device` and jobs on device arrays make them. As in NumPy, integers, slices and the
    names of fields give views, and an array of indices or of bools gives a copy. All can be assigned to.

    `torch.from_dlpack(a)` and `cupy.asarray(a)` open one without a copy. From then on a job on it first waits
    for the default stream, and for PyTorch's and CuPy's current ones.
    """

    __slots__ = ("__weakref__", "_block", "_dtype", "_view")

    def __init__(self, block: _blocks.Block | _lent.LentBlock, view: View, dtype: np.dtype[Any]) -> None:
        self._block, self._view, self._dtype = block, view, dtype

    @property
    def shape(self) -> Shape:
        return self._view.shape

    @property
    def strides(self) -> Shape:
        return self._view.strides

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def itemsize(self) -> int:
        return self._view.itemsize

    @property
    def ndim(self) -> int:
        return len(self._view.shape)

    @property
    def size(self) -> int:
        return math.prod(self._view.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    def __len__(self) -> int:
        if not self.shape:
            raise InvalidTypeError("an array without dimensions has no length")
        return self.shape[0]

    def __repr__(self) -> str:
        return f"scand.DeviceArray(shape={self.shape}, dtype={self._dtype})"

    # ---- Views ----

    def _as(self, shape: Shape, strides: Shape) -> DeviceArray:
        return DeviceArray(self._block, View(self._view.start, shape, strides, self.itemsize), self._dtype)

    def _field(self, name: str) -> DeviceArray:
        if not self._dtype.fields or name not in self._dtype.fields:
            raise InvalidValueError(f"there is no field {name!r} in {self._dtype}")
        member, offset = self._dtype.fields[name][:2]
        size = member.base.itemsize
        shape, strides = self.shape + member.shape, self.strides + packed_strides(member.shape, size)
        start = self._view.start + (offset if self.size else 0)
        return DeviceArray(self._block, View(start, shape, strides, size), member.base)

    def __getitem__(self, key: Any) -> DeviceArray:
        if isinstance(key, str):
            return self._field(key)
        if _is_array(key):
            chosen: DeviceArray = _jobs().get_items(self, key)
            return chosen
        view = subscript(self._view, key if isinstance(key, tuple) else (key,))
        return DeviceArray(self._block, view, self._dtype)

    def __setitem__(self, key: Any, values: Any) -> None:
        if _is_array(key):
            _jobs().set_items(self, key, values)
        else:
            _jobs().assign(self[key], values)

    def __iter__(self) -> Iterator[DeviceArray]:
        return (self[i] for i in range(len(self)))

    def reshape(self, *shape: ShapeLike) -> DeviceArray:
        """As in NumPy: a view if there can be one, or else a copy. One extent may be -1."""
        given: Any = shape[0] if len(shape) == 1 and np.iterable(shape[0]) else shape
        extents = tuple(integer("an extent", extent) for extent in given)
        known = -math.prod(extents) if extents.count(-1) == 1 else 0
        wanted = tuple(self.size // known if extent == -1 and known > 0 else extent for extent in extents)
        if math.prod(wanted) != self.size or min(wanted, default=0) < 0:
            raise InvalidValueError(f"an array of {self.size} elements cannot have the shape {extents}")
        strides = restride(self.shape, self.strides, wanted)
        return self.copy().reshape(wanted) if strides is None else self._as(wanted, strides)

    def transpose(self, *axes: Any) -> DeviceArray:
        """A view with the axes in this order, or else reversed."""
        given = axes[0] if len(axes) == 1 and np.iterable(axes[0]) else axes or range(self.ndim)[::-1]
        order = [axis_of(axis, self.ndim) for axis in given]
        if sorted(order) != list(range(self.ndim)):
            raise InvalidValueError(f"axes: {tuple(given)} must name each of {self.ndim} once")
        return self._as(tuple(self.shape[d] for d in order), tuple(self.strides[d] for d in order))

    @property
    def T(self) -> DeviceArray:
        return self.transpose()

    # ---- Copies ----

    def copy(self) -> DeviceArray:
        """A packed copy on the device."""
        return self.astype(self._dtype)

    def astype(self, dtype: DTypeLike) -> DeviceArray:
        """A packed copy on the device, converted."""
        copy = device_empty(self.shape, dtype)
        _jobs().assign(copy, self, name="astype")
        return copy

    def numpy(self) -> NDArray[Any]:
        """A copy in this process's memory."""
        copy = np.empty(self.shape, self._dtype)
        _jobs().assign(copy, self, is_new=True)
        return copy

    def item(self) -> Any:
        """The only element, as one of Python's own values."""
        if self.size != 1:
            raise InvalidTypeError(f"only an array of one element is a value, not {self!r}: use .numpy()")
        return self.numpy().item()

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __index__(self) -> int:
        if self.shape or self._dtype.kind not in "iu":
            raise InvalidTypeError(f"only one integer can be an index, not {self!r}")
        return operator.index(self.item())

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if _c.gpu_name(None) is None:
            # hasattr would let any other exception through.
            raise AttributeError("the daemon has no GPU, or is gone, so this array cannot be opened")
        address = self._block.export() + self._view.start
        is_packed = not self.size or restride(self.shape, self.strides, (self.size,)) == (self.itemsize,)
        return {
            "version": 3,
            "shape": self.shape,
            "typestr": self._dtype.str,
            "descr": self._dtype.descr,
            "data": (address if self.size else 0, False),
            "strides": None if is_packed or self.size == 1 else self.strides,
        }

    def __dlpack_device__(self) -> tuple[int, int]:
        if _c.gpu_name(None) is None:
            raise BufferError("the daemon has no GPU, or is gone, so this array cannot be opened")
        return _dlpack.CUDA, self._block.device

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """No stream need wait: a job on a device array has ended when its call returns."""
        device = self.__dlpack_device__()
        if dl_device not in (None, device):
            raise BufferError(f"the array is on GPU {device[1]}, and moves only by .numpy()")
        if copy:
            return self.copy().__dlpack__()
        view = self._view._replace(start=self._block.export() + self._view.start)
        return _dlpack.make(view, self._dtype, device[1], self._block)

    # Python's own answer would take no account of the elements.
    def __eq__(self, other: object) -> NoReturn:
        raise InvalidTypeError("a device array's elements are not read unasked: use .numpy() or .item()")

    def __reduce__(self) -> NoReturn:
        raise InvalidTypeError("a device array cannot be pickled: use .numpy(), or .copy()")

    if not TYPE_CHECKING:  # To a type checker it is no ArrayLike.

        def __array__(self, dtype=None, copy=None):
            raise InvalidTypeError("a device array is not copied to the host unasked: use .numpy()")


def _is_array(key: object) -> bool:
    return isinstance(key, (list, range)) or getattr(key, "shape", ()) != ()


def device_empty(shape: ShapeLike, dtype: DTypeLike = float) -> DeviceArray:
    """Like numpy.empty, on the daemon's GPU."""
    extents, element, size = layout(shape, dtype)
    view = View(0, extents, packed_strides(extents, element.itemsize), element.itemsize)
    return DeviceArray(
        _lent.allocate(size), view, element if element.isbuiltin else element.newbyteorder("=")
    )


def device_zeros(shape: ShapeLike, dtype: DTypeLike = float) -> DeviceArray:
    """Like numpy.zeros, on the daemon's GPU."""
    zeros = device_empty(shape, dtype)
    zeros[...] = np.zeros((), zeros.dtype)
    return zeros


def to_device(a: ArrayLike, dtype: DTypeLike | None = None) -> DeviceArray:
    """A copy of `a` on the daemon's GPU."""
    from ._foreign import adopt  # Its module needs this one.

    source = adopt("a", a)
    if source is not a:
        converted: DeviceArray = source.astype(source.dtype if dtype is None else dtype)
        return converted
    source = as_array("a", a, dtype)
    copy = device_empty(source.shape, source.dtype)
    copy[...] = source
    return copy


def gpu_name() -> str | None:
    """The name of the daemon's GPU, or None if it has none."""
    _c.interruptibly(lambda: _c.check(_c.reconnect, None))
    name: bytes | None = _c.gpu_name(None)
    return None if name is None else name.decode(errors="replace")
