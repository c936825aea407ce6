"""Other libraries' CUDA arrays. Within a call they are device arrays, and its results become their kind."""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping
from typing import Any, Callable

import numpy as np

from . import _c, _dlpack, _lent
from ._cuda import LEGACY_STREAM, device_of
from ._device import DeviceArray
from ._errors import InvalidTypeError
from ._job import AnyJob
from ._lent import LentBlock
from ._libraries import CuPy, Library, library_of, plain_dtype
from ._views import View, packed_strides

# Arguments of these types need no second look.
PLAIN = frozenset({np.ndarray, DeviceArray, type(None), int, float, bool, str, list, np.ufunc})

NO_STREAM = -1  # to DLPack

# ---- One array ----


def _dlpack_device(a: Any) -> int | None:
    try:
        kind, device = a.__dlpack_device__()
    except Exception:  # noqa: BLE001  It has no such method, or is a host array that DLPack cannot describe.
        return None
    return int(device) if kind in (_dlpack.CUDA, _dlpack.CUDA_MANAGED) else None


def _in_block(view: View, dtype: np.dtype[Any], device: int, library: Library | None, *owners: object) -> Any:
    """`view` starts at an address."""
    low, high = view.bounds() if math.prod(view.shape) else (view.start, view.start)
    block = LentBlock(low, high - low, device, library, *owners)
    return DeviceArray(block, view._replace(start=view.start - low), dtype)


def _by_interface(a: Any, interface: dict[str, Any], device: int | None, library: Library | None) -> Any:
    if interface.get("mask") is not None:
        raise BufferError("its mask would be ignored")
    dtype = np.dtype(interface["typestr"])
    if dtype.kind == "V":  # Its own dtype tells bfloat16 from bytes, and fields from padding.
        own = plain_dtype(getattr(a, "dtype", None))
        dtype = own if isinstance(own, np.dtype) else np.dtype(interface.get("descr", dtype))
    if not dtype.isnative:
        raise BufferError(f"its bytes are swapped, as {dtype}")
    shape, (address, is_read_only) = tuple(interface["shape"]), interface["data"]
    strides = tuple(interface.get("strides") or packed_strides(shape, dtype.itemsize))
    device = device_of(address) if device is None else device
    array = _in_block(View(address, shape, strides, dtype.itemsize), dtype, device, library, a)
    array._block.named_stream = interface.get("stream") or LEGACY_STREAM
    array._block.is_read_only = is_read_only
    return array


def adopt(name: str, a: Any) -> Any:
    """A device array on the same memory, if `a` is a CUDA array; or else `a`."""
    if type(a) in PLAIN or isinstance(a, (np.ndarray, np.generic, type)):
        return a
    device = _dlpack_device(a)
    library = None if device is None else library_of(name, a)
    try:
        if device is not None and not isinstance(library, CuPy):  # Only its interface has records.
            capsule = a.__dlpack__(stream=NO_STREAM if library else LEGACY_STREAM)
            return _in_block(*_dlpack.read(capsule), device, library, a, capsule)
        interface = getattr(a, "__cuda_array_interface__", None)
        return a if interface is None else _by_interface(a, interface, device, library)
    except BufferError as failure:
        raise InvalidTypeError(f"{name}: {failure}") from None


# ---- One call ----


class Call:
    """Adopts the arguments, and knows what to give back for them."""

    def __init__(self) -> None:
        self._lead: DeviceArray | None = None  # the first device array, whose kind new results have
        self._is_foreign = False
        self._originals: dict[int, tuple[object, object]] = {}  # by the id of what stands for each

    def _take(self, name: str, given: Any) -> Any:
        if isinstance(given, (tuple, Mapping)):  # an array for each field, perhaps
            members = list(given.values() if isinstance(given, Mapping) else given)
            found = (
                members if PLAIN.issuperset(map(type, members)) else [self._take(name, m) for m in members]
            )
            taken: Any = given
            if any(new is not old for new, old in zip(found, members)):
                taken = dict(zip(given, found)) if isinstance(given, Mapping) else tuple(found)
        else:
            taken = adopt(name, plain_dtype(given))
        array = getattr(taken, "array", taken)  # of an Indexed
        if isinstance(array, DeviceArray):
            self._lead = array if self._lead is None else self._lead
            self._is_foreign |= isinstance(array._block, LentBlock)
        self._originals[id(taken)] = taken, given
        return taken

    def describe(
        self,
        describer: Callable[..., AnyJob],
        names: list[str],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> AnyJob:
        taken = [self._take(names[k] if k < len(names) else "argument", a) for k, a in enumerate(args)]
        options = {name: self._take(name, a) for name, a in kwargs.items()}
        if self._lead is None or not self._is_foreign:
            return describer(*taken, **options)
        block = self._lead._block
        outer, _lent.call.lead = _lent.call.lead, block if isinstance(block, LentBlock) else _lent.call.lead
        try:
            job = describer(*taken, **options)
        finally:
            _lent.call.lead = outer
        value = job._value
        is_nested = outer is not None  # scand's own functions want device arrays from each other.
        return job.yielding(lambda count: self._give(value(count))) if value and not is_nested else job

    def _give(self, value: Any) -> Any:
        if id(value) in self._originals:
            return self._originals[id(value)][1]
        if isinstance(value, DeviceArray):
            theirs = self._as_callers(value)
            return value if theirs is None else theirs
        if isinstance(value, dict):
            return {name: self._give(member) for name, member in value.items()}
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)(map(self._give, value))
        return value

    def _as_callers(self, array: DeviceArray) -> Any:
        block, view = array._block, array._view
        if isinstance(block, LentBlock) and block.library:
            return block.library.view(
                block.owners[0], view._replace(start=block.address + view.start), array.dtype
            )
        lead = None if self._lead is None else self._lead._block
        if not isinstance(lead, LentBlock) or array.dtype not in _c.DTYPES.values():
            return None
        model: Any = lead.owners[0]
        package = sys.modules.get(type(model).__module__.partition(".")[0])
        namespace = model.__array_namespace__() if hasattr(model, "__array_namespace__") else package
        convert = getattr(namespace, "from_dlpack", None)
        return convert(array) if convert else None
