"""The functions that need only keys: sorting them into groups, and counting them."""

from __future__ import annotations

from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from . import _c
from ._builder import Builder, Engine
from ._calls import runs
from ._describe import Description, add_groups, count_groups
from ._device import DeviceArray
from ._errors import InvalidTypeError, InvalidValueError
from ._job import WRITES, Job
from ._moves import POSITION
from ._operands import Array, Input, array_of, integers_of, is_on_device
from ._operator import builtin


@runs
def group(
    keys: Input, m: SupportsIndex | None = None, *, engine: Engine = "auto"
) -> Job[tuple[NDArray[Any], NDArray[Any]], tuple[DeviceArray, DeviceArray]]:
    """Sorts a vector of integers from 0 to m - 1. By default `m` is the largest and one.

    Returns `order`, which is numpy.argsort(keys, kind="stable"), and m + 1 `offsets`: the keys that are j lie
    at order[offsets[j] : offsets[j + 1]].
    """
    vector = _vector("keys", keys)
    count = count_groups("m", m, vector)
    builder = _over_keys(_c.GROUP, "keys", vector, count, engine)
    outputs = _add_output(builder, "order", vector.size), _add_output(builder, "group_offsets", count + 1)
    return builder.job.yielding(lambda _: outputs)


@runs
def bincount(
    x: Input, weights: Input | None = None, minlength: SupportsIndex = 0, *, engine: Engine = "auto"
) -> Job[NDArray[Any], DeviceArray]:
    """Like numpy.bincount: how often each integer occurs in `x`, or the sum of its weights in float64."""
    vector = _vector("x", x)
    count = max(count_groups("minlength", minlength, vector), count_groups("x", None, vector))
    if weights is None:
        builder = _over_keys(_c.REDUCE, "x", vector, count, engine)
        builder.job.struct.op = builtin("count").handle
        counts = _add_output(builder, "out", count)
        return builder.job.yielding(lambda _: counts)
    terms = array_of("weights", weights)
    if terms.dtype.kind not in "biuf":
        raise InvalidTypeError(f"weights must be real numbers, not {terms.dtype}")
    if terms.shape != vector.shape:
        raise InvalidValueError(f"weights has the shape {terms.shape}, and x has {vector.shape}")
    summing = Description(_c.REDUCE, terms, None, dtype=np.float64, engine=engine)
    summing.is_on_device, summing.segment_count = is_on_device(vector), count
    add_groups(summing, "x", vector, count)
    sums = summing.add_totals("out")
    return summing.job.yielding(lambda _: sums)


def _vector(name: str, given: Input) -> Array:
    keys = integers_of(name, given, "biu")
    if keys.ndim != 1:
        raise InvalidValueError(f"{name} must be a vector, not of shape {keys.shape}")
    return keys


def _over_keys(kind: int, name: str, keys: Array, count: int, engine: Engine) -> Builder:
    builder = Builder(kind, engine, is_on_device(keys))
    builder.lay_out(keys.shape)
    add_groups(builder, name, keys, count)
    return builder


def _add_output(builder: Builder, field: str, length: int) -> Array:
    output = builder.new_array((length,), POSITION.dtype)
    builder.add(field, output, output.shape, POSITION, WRITES)
    return output
