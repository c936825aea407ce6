"""What a call may be given for a job's input or output: an array, an indexed one, or one for each field."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any, Protocol, SupportsIndex, Union

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _c
from ._coerce import FOR_OBJECTS, OR_FLOATS, as_array
from ._device import DeviceArray
from ._errors import InvalidTypeError, InvalidValueError
from ._foreign import adopt
from ._job import Element
from ._operator import check_converts, convert, converts_safely, typed
from ._views import Shape, axis_of, broadcast_strides, up_to, with_extent


class CudaArray(Protocol):
    """Another library's."""

    @property
    def __cuda_array_interface__(self) -> Any: ...
    @property
    def device(self) -> Any: ...


Array = Union[NDArray[Any], DeviceArray]
Input = Union[ArrayLike, DeviceArray, CudaArray]
ARRAYS = (np.ndarray, DeviceArray)

ELEMENTS = {dtype: Element(dtype, dtype.alignment, number) for number, dtype in _c.DTYPES.items()}
ELEMENTS[_c.BFLOAT16] = Element(_c.BFLOAT16, 2, _c.BF16)


def element_of(name: str, dtype: Any) -> Element:
    try:
        return ELEMENTS[dtype]
    except (KeyError, TypeError):
        pass
    try:
        native = np.dtype(dtype).newbyteorder("=")
    except TypeError as failure:
        raise InvalidTypeError(f"{name}: {failure}") from None
    if native not in ELEMENTS:
        raise InvalidTypeError(
            f"{name}: {native} is none of bool, an integer, float16 to float64, complex64 and complex128"
            + ("; records need a scand.Operator" if native.names else "")
            + FOR_OBJECTS * (native.kind == "O")
        )
    return ELEMENTS[native]


def array_of(name: str, a: object) -> Array:
    if type(a) is np.ndarray or isinstance(a, DeviceArray):
        return a
    if isinstance(a, Indexed):
        raise InvalidTypeError(f"{name} cannot be indexed: use scand.take first")
    if isinstance(a, Mapping):
        raise InvalidTypeError(
            f"{name}: only the struct of a scand.Operator can have an array for each field"
        )
    adopted = adopt(name, a)
    return adopted if isinstance(adopted, DeviceArray) else as_array(name, a)


def integers_of(name: str, a: object, kinds: str = "iu") -> Array:
    try:
        array = array_of(name, a)
    except InvalidValueError as failure:  # Floats are no remedy here.
        raise InvalidValueError(str(failure).removesuffix(OR_FLOATS)) from None
    if array.size == 0 and not hasattr(a, "dtype"):  # An empty list has no type.
        return array.astype(np.int64)
    if array.dtype.kind not in kinds:
        hint = ": compress takes a mask, and flatnonzero makes an index of one" * (array.dtype.kind == "b")
        raise InvalidTypeError(f"{name} must be integers, not {array.dtype}{hint}")
    return array


def broadcast(name: str, array: Array, shape: Shape) -> Array:
    if array.shape == shape:
        return array
    strides = broadcast_strides(name, array.shape, array.strides, shape)
    return array._as(shape, strides) if isinstance(array, DeviceArray) else np.broadcast_to(array, shape)


class Indexed:
    """Stands for `take(array, index, axis)`, which is never made.

    As an input, or a field of one, the job gathers its elements as it goes. As `out` it scatters.
    """

    def __init__(self, array: Input, index: Input, axis: SupportsIndex = 0) -> None:
        self._given = adopt("a", array)
        found = array_of("a", self._given)
        self.array = found if found.ndim else found[None]
        self.index, self.axis = integers_of("index", index), axis_of(axis, found.ndim)
        self.shape = with_extent(self.array.shape, self.axis, *self.index.shape)
        self.dtype = self.array.dtype

    def __repr__(self) -> str:
        return f"scand.Indexed(shape={self.shape}, dtype={self.dtype})"


Part = Union[Array, Indexed]


class Fields:
    """An array for each number in an operator's struct, in the order of their offsets."""

    def __init__(self, name: str, given: Any, dtype: np.dtype[Any], is_output: bool = False) -> None:
        self.dtype = dtype
        self.parts = list(_split(name, given, dtype, is_output))
        shapes = {name: part.shape for name, part, _ in self.parts}
        try:
            self.shape: Shape = np.broadcast_shapes(*set(shapes.values()))
            agree = not is_output or len(set(shapes.values())) == 1
        except ValueError:
            agree = False
        if not agree:
            listed = ", ".join(f"{name} has {shape}" for name, shape in shapes.items())
            raise InvalidValueError(f"the fields' shapes do not go together: {listed}")
        # The daemon might see only their copies.
        for a, b in itertools.combinations(arrays_of(self) if is_output else (), 2):
            if isinstance(a, np.ndarray) and isinstance(b, np.ndarray) and np.shares_memory(a, b):
                raise InvalidValueError(f"{name}: two of its fields overlap")


Side = Union[Array, Indexed, Fields]
Composite = Union[Indexed, Mapping[str, Any], tuple[Any, ...]]
Source = Union[Input, Composite]
Target = Union[Array, CudaArray, Composite]


def parts_of(side: Side) -> list[Part]:
    return [part for _, part, _ in side.parts] if isinstance(side, Fields) else [side]


def arrays_of(side: Side) -> list[Array]:
    """Those that hold its elements."""
    if isinstance(side, ARRAYS):
        return [side]
    return [part.array if isinstance(part, Indexed) else part for part in parts_of(side)]


def is_on_device(side: Side) -> bool:
    if isinstance(side, ARRAYS):
        return isinstance(side, DeviceArray)
    return any(isinstance(array, DeviceArray) for array in arrays_of(side))


def size_of(side: Side) -> int:
    return math.prod(side.shape)


def source_of(name: str, a: object, dtype: np.dtype[Any] | None = None) -> Side:
    """`dtype` is an operator's. Only for a struct is a tuple other than an array."""
    if dtype is None:
        return a if isinstance(a, Indexed) else array_of(name, a)
    if dtype.names and isinstance(a, (Mapping, tuple)):
        return Fields(name, a, dtype)
    source = source_of(name, typed(name, a, dtype))
    check_converts(name, source.dtype, dtype)
    return source


def target_of(name: str, out: object, dtype: np.dtype[Any] | None = None) -> Side:
    if dtype is not None and dtype.names and isinstance(out, (Mapping, tuple)):
        return Fields(name, out, dtype, is_output=True)
    target = _writeable(name, out)
    if dtype is not None:
        check_converts(name, target.dtype, dtype, is_output=True)
    return target


def _writeable(name: str, out: object) -> Part:
    array = out._given if isinstance(out, Indexed) else out
    if not isinstance(array, ARRAYS):  # Results would go to a copy of it.
        raise InvalidTypeError(f"{name} must be an ndarray or a device array, not {type(array).__name__}")
    if (
        getattr(array._block, "is_read_only", False)
        if isinstance(array, DeviceArray)
        else not array.flags.writeable
    ):
        raise InvalidValueError(f"{name} is read-only")
    return out if isinstance(out, Indexed) else array_of(name, out)


def trim(filled: Any, count: int, is_ours: bool = True, axis: int = 0) -> Any:
    """The first `count` elements of an output that had room to spare."""
    if isinstance(filled, Mapping):
        return {name: trim(field, count, is_ours, axis) for name, field in filled.items()}
    if isinstance(filled, tuple):
        return tuple(trim(field, count, is_ours, axis) for field in filled)
    if count == filled.shape[axis]:
        return filled
    if isinstance(filled, Indexed):
        return Indexed(filled.array, filled.index[:count], filled.axis)
    part = filled[up_to(count, axis)]
    return part.copy() if is_ours and isinstance(part, np.ndarray) else part


# ---- Taking a struct apart ----

Leaf = tuple[str, Part, "np.dtype[Any]"]


def _split(name: str, given: Any, dtype: np.dtype[Any], is_output: bool) -> Iterator[Leaf]:
    if dtype.names and isinstance(given, (Mapping, tuple)):
        for member, value in zip(dtype.names, _members(name, given, dtype, dtype.names)):
            yield from _split(f"{name}[{member!r}]", value, dtype[member], is_output)
    elif is_output:
        part = _writeable(name, given)
        check_converts(name, part.dtype, dtype.base, is_output=True)
        yield from leaves(name, part, dtype)
    else:
        yield from leaves(name, _field_source(name, given, dtype.base), dtype)


def _members(name: str, given: Any, dtype: np.dtype[Any], names: tuple[str, ...]) -> list[Any]:
    if set(given) != set(names) if isinstance(given, Mapping) else len(given) != len(names):
        found = ", ".join(map(str, given)) if isinstance(given, Mapping) else f"a tuple of {len(given)}"
        raise InvalidValueError(
            f"{name}: the operator's fields are {', '.join(names)}, not {found or 'none'}"
        )
    if isinstance(given, Mapping):
        return [given[member] for member in names]
    for member, value in zip(names, given):
        if isinstance(value, tuple) and not (dtype[member].names or dtype[member].shape):
            raise InvalidTypeError(
                f"{name}: a tuple of tuples could be records or fields: give a list of records, or a dict"
            )
    return list(given)


def own_dtype(a: Any, dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type of `a`, which an operator reads as `dtype`. A scalar field and a list of records have none."""
    if dtype.names and isinstance(a, (Mapping, tuple)):
        members = []
        for name, given in zip(dtype.names, _members("a", a, dtype, dtype.names)):
            base, shape = dtype[name].base, dtype[name].shape
            members.append((name, base if np.isscalar(given) else own_dtype(given, base), shape))
        return np.dtype(members, align=True)
    return dtype if dtype.names and isinstance(a, list) else source_of("a", a).dtype.newbyteorder("=")


def _field_source(name: str, given: Any, dtype: np.dtype[Any]) -> Part:
    """A scalar is judged by its value, and an array by its type."""
    if (
        isinstance(given, (np.ndarray, np.generic))
        and not given.ndim
        and not converts_safely(given.dtype, dtype)
    ):
        given = convert(name, given, dtype)
    part = given if isinstance(given, Indexed) else array_of(name, typed(name, given, dtype))
    check_converts(name, part.dtype, dtype)
    return part


def leaves(name: str, part: Part, dtype: np.dtype[Any]) -> Iterator[Leaf]:
    """Views of each number in elements of this type. A member that is an array is the last dimensions."""
    if dtype.shape:
        whole = part if part.shape or isinstance(part, Indexed) else broadcast(name, part, dtype.shape)
        outer = whole.array.shape[whole.axis + 1 :] if isinstance(whole, Indexed) else whole.shape
        if outer[-len(dtype.shape) :] != dtype.shape:
            raise InvalidValueError(f"{name} has the shape {part.shape}, which must end with {dtype.shape}")
        for position in np.ndindex(dtype.shape):
            yield from leaves(f"{name}{list(position)}", _within(whole, (..., *position)), dtype.base)
    elif dtype.names:
        for member in dtype.names:
            yield from leaves(f"{name}[{member!r}]", _within(part, member), dtype[member])
    else:
        yield name, part, dtype


def _within(part: Part, key: Any) -> Part:
    return Indexed(part.array[key], part.index, part.axis) if isinstance(part, Indexed) else part[key]
