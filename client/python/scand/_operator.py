"""Operators: those built in, and the user's own."""

from __future__ import annotations

import ctypes
import os
import re
import reprlib
from numbers import Complex
from typing import Any, Literal, NamedTuple, Union

import numpy as np
from numpy.typing import NDArray

from . import _c
from ._coerce import as_array, check_digits, coerce
from ._errors import InvalidTypeError, InvalidValueError

Name = Literal[
    "sum", "prod", "min", "max", "and", "or", "xor", "any", "all", "count", "argmin", "argmax", "logsumexp",
    "mean",
]  # fmt: skip
LARGEST_SOURCE = 64 * 1024


class Builtin(NamedTuple):
    name: str
    handle: int
    ufunc: np.ufunc | None
    output: np.dtype[Any] | None  # unless it follows from the input's

    @property
    def gives_positions(self) -> bool:
        return self.name in ("argmin", "argmax")

    @property
    def takes_init(self) -> bool:
        return not self.gives_positions and self.name != "mean"

    def default_accumulator(self, given: np.dtype[Any], output: np.dtype[Any]) -> np.dtype[Any]:
        """That of docs/semantics.md, which `init` must fit."""
        if self.gives_positions:
            return given
        if self.name in ("any", "all"):
            return _c.DTYPES[_c.BOOL]
        if self.name == "count" and output.kind in "fc":
            return np.promote_types(output, np.float64)
        if self.name == "mean":
            return _c.DTYPES[_c.C128 if given.kind == "c" else _c.F64]
        if self.name in ("sum", "prod", "logsumexp"):
            if output.kind == "c":
                return _c.DTYPES[_c.C128]
            if output.kind == "f" or (given.kind == "f" and output.kind != "b"):
                return _c.DTYPES[_c.F32 if given == output == np.float16 else _c.F64]
        return output

    def common_accumulator(self, given: np.dtype[Any], out: np.dtype[Any]) -> np.dtype[Any]:
        """For an `out` of integers or bools, which loses what it cannot hold at the end, not at each step."""
        if given.kind in "fc" or self.name == "mean":
            return np.promote_types(given, np.float64)
        common = np.promote_types(given, out)
        if common.kind != "f":
            return common
        # No integer type holds both. Arithmetic wraps alike in either, but the order must be the input's.
        return given if self.name in ("min", "max") else out

    def identity_within(self, output: np.dtype[Any], accumulator: np.dtype[Any]) -> int | None:
        """What to start from, if the identity of another accumulator would wrap around in the output."""
        if self.name not in ("min", "max") or output.kind not in "iu" or accumulator.kind not in "iu":
            return None
        limits = np.iinfo(output), np.iinfo(accumulator)
        return min(of.max for of in limits) if self.name == "min" else max(of.min for of in limits)

    def default_output(self, given: np.dtype[Any]) -> np.dtype[Any]:
        if self.output is not None:
            return self.output
        if given.kind in "fc":
            return given
        if self.name in ("sum", "prod"):
            return _c.DTYPES[_c.U64 if given.kind == "u" else _c.I64]
        return _c.DTYPES[_c.F64] if self.name in ("logsumexp", "mean") else given


_ROWS: tuple[tuple[Name, np.ufunc | None, int], ...] = (
    ("sum", np.add, 0),
    ("prod", np.multiply, 0),
    ("min", np.minimum, 0),
    ("max", np.maximum, 0),
    ("and", np.bitwise_and, 0),
    ("or", np.bitwise_or, 0),
    ("xor", np.bitwise_xor, 0),
    ("any", np.logical_or, _c.BOOL),
    ("all", np.logical_and, _c.BOOL),
    ("count", None, _c.I64),
    ("argmin", None, _c.I64),
    ("argmax", None, _c.I64),
    ("logsumexp", np.logaddexp, 0),
    ("mean", None, 0),
)
_BUILTINS = [
    Builtin(name, _c.op_named(name.encode()), ufunc, _c.DTYPES.get(out)) for name, ufunc, out in _ROWS
]
_BY_KEY = {key: op for op in _BUILTINS for key in (op.name, op.ufunc) if key}


def builtin(op: object) -> Builtin:
    if not isinstance(op, (str, np.ufunc)):
        raise InvalidTypeError(f"op must be a name, a NumPy ufunc or a scand.Operator, not {op!r}")
    if op not in _BY_KEY:
        known = ", ".join(b.name + (f" (np.{b.ufunc.__name__})" if b.ufunc else "") for b in _BUILTINS)
        raise InvalidValueError(f"op: there is no operator {op!r}; there are {known}")
    return _BY_KEY[op]


class Registration:
    """Owns an operator of libscand's, which only the process that made it can use."""

    handle = 0
    _destroy = _c.op_destroy  # as in Buffer

    def __init__(self, source: bytes, name: str) -> None:
        handle = ctypes.c_void_p()
        _c.check(_c.op_create, None, os.fsencode(name), source, len(source), handle)
        self.handle, self.pid = handle.value or 0, os.getpid()

    def __del__(self) -> None:
        self._destroy(self.handle)

    def dtype(self, role: int) -> np.dtype[Any]:
        layout = _c.op_layout(self.handle, role).contents
        fields = layout.fields[: layout.field_count]
        return _assemble(
            [(re.findall(r"\w+", field.path.decode()), _c.DTYPES[field.type]) for field in fields]
        )


def _assemble(leaves: list[tuple[list[str], np.dtype[Any]]]) -> np.dtype[Any]:
    """The type, laid out as in C, that has these numbers at these paths: m[1].x is ["m", "1", "x"]."""
    if not leaves[0][0]:
        return leaves[0][1]
    members: dict[str, list[tuple[list[str], np.dtype[Any]]]] = {}
    for (step, *rest), number in leaves:
        members.setdefault(step, []).append((rest, number))
    if "0" in members:
        element = _assemble(members["0"])
        return np.dtype((element.base, (len(members), *element.shape)))
    return np.dtype([(name, _assemble(inner)) for name, inner in members.items()], align=True)


class Operator:
    """An operator of your own, written in a subset of C, which gives a job its types.

    A struct is a structured dtype. `name` stands for the source in error messages. An operator can be
    pickled, and used in the child of a fork.
    """

    def __init__(self, source: str | bytes, name: str = "operator") -> None:
        if not isinstance(source, (str, bytes)):
            raise InvalidTypeError(f"source must be C, as text, not {source!r}: see Operator.from_file")
        self._source = source.encode(errors="replace") if isinstance(source, str) else source
        self._name = name
        self._registration = self._register()
        self._input, self._accumulator, self._output = map(
            self._registration.dtype, (_c.OP_INPUT, _c.OP_ACCUMULATOR, _c.OP_OUTPUT)
        )

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Operator:
        with open(path, "rb") as file:
            return cls(file.read(LARGEST_SOURCE + 1), os.fspath(path))  # enough for a refusal

    @property
    def input_dtype(self) -> np.dtype[Any]:
        return self._input

    @property
    def acc_dtype(self) -> np.dtype[Any]:
        """The type of `init`."""
        return self._accumulator

    @property
    def output_dtype(self) -> np.dtype[Any]:
        return self._output

    def _register(self) -> Registration:
        return _c.interruptibly(lambda: Registration(self._source, self._name))

    def _registered(self) -> Registration:
        if self._registration.pid != os.getpid():
            self._registration = self._register()
        return self._registration

    def __reduce__(self) -> tuple[type[Operator], tuple[bytes, str]]:
        return type(self), (self._source, self._name)

    def __repr__(self) -> str:
        return f"<scand.Operator {self._name!r} from {self._input} to {self._output}>"


OperatorLike = Union[Name, str, np.ufunc, Operator]


# ---- What an operator takes ----


def typed(name: str, a: Any, dtype: np.dtype[Any]) -> Any:
    """Gives Python's numbers, tuples and lists the operator's type. What has a type of its own keeps it."""
    is_plain = isinstance(a, (int, float, tuple, list, range)) and not isinstance(a, np.generic)
    return convert(name, a, dtype) if is_plain else a


def convert(name: str, a: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Rounds floats to floats, but refuses what NumPy would wrap, cut, parse or copy into every field."""
    first = a
    while isinstance(first, (list, range)) and first:
        first = first[0]
    if not dtype.names:
        if (given := coerce(name, a)).dtype.kind not in ("biufc" if dtype.kind == "c" else "biuf"):
            raise InvalidTypeError(f"{name}: {given.dtype} cannot become {dtype}")
    elif isinstance(first, (np.ndarray, np.void)):
        check_converts(name, first.dtype, dtype)
    elif not isinstance(first, (tuple, list, range)):
        raise InvalidTypeError(f"{name}: a record is a tuple of {', '.join(dtype.names)}, not {first!r}")

    # As objects, the numbers are as the caller wrote them.
    numbers = as_array(name, a, _of_objects(dtype))
    try:
        with np.errstate(invalid="ignore", over="ignore"):
            converted = numbers.astype(dtype)
        is_held = _holds(converted, numbers)
    except (TypeError, ValueError, OverflowError, DeprecationWarning):  # NumPy 1 only warns as it wraps.
        is_held = False
    if not is_held:
        raise InvalidValueError(f"{name}: {dtype} cannot hold {reprlib.repr(a)} exactly")
    check_digits(name, numbers, converted)
    return converted


def _of_objects(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.names:
        return np.dtype([(n, _of_objects(dtype[n].base), dtype[n].shape) for n in dtype.names])
    return np.dtype(object)


def _holds(converted: NDArray[Any], numbers: NDArray[Any]) -> bool:
    """Whether each number is unchanged, or else a float that was rounded and did not overflow."""
    if converted.dtype.names:
        return all(_holds(converted[field], numbers[field]) for field in converted.dtype.names)
    differs = converted.astype(object) != numbers
    if converted.dtype.kind not in "fc":
        return not differs.any()
    return all(isinstance(x, Complex) for x in numbers[differs]) and not np.isinf(converted[differs]).any()


def converts_safely(source: np.dtype[Any], target: np.dtype[Any]) -> bool:
    return source == target or (_field_names(source) == _field_names(target) and np.can_cast(source, target))


def check_converts(name: str, given: np.dtype[Any], own: np.dtype[Any], is_output: bool = False) -> None:
    """`own` is the operator's type."""
    if own.names and given.names != own.names:
        raise InvalidTypeError(
            f"{name}: the operator's fields are {', '.join(own.names)}, not {', '.join(given.names or ['none'])}"
            ": give records with just those, in that order, or a dict with an array or a column for each"
        )
    source, target = (own, given) if is_output else (given, own)
    if not converts_safely(source, target):
        raise InvalidTypeError(
            f"{name}: the operator would need {source} to become {target}, which is not safe"
        )


def _field_names(dtype: np.dtype[Any]) -> list[object]:
    """NumPy pairs fields by position, which would quietly exchange two that are in another order."""
    return [(name, dtype[name].shape, _field_names(dtype[name].base)) for name in dtype.names or ()]
