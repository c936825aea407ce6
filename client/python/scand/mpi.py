"""Scans, reductions and selects of one array that is spread over the ranks of an mpi4py communicator.

    offsets, size = scand.mpi.scan_with_totals(comm, sizes, exclusive=True)
    energy = scand.mpi.reduce(comm, energies, exact=True)

Each function is scand's of the same name, on `np.concatenate(parts, axis)` of the ranks' parts in rank order.
Without an axis the parts are flattened first. A rank gets its own part of a scan, and the whole of a total.

Every rank must make the call, with the same options and dtypes, though its part may be empty. If any rank
fails, all raise the same exception, which names it.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, SupportsIndex, TypeVar, cast

from mpi4py.MPI import Intracomm
from numpy.typing import DTypeLike

from . import _c, _functions, _moves, _ranks
from ._builder import LARGEST_RECORD, Engine
from ._calls import _describers
from ._describe import Axes
from ._errors import LimitError
from ._functions import Options
from ._job import AnyJob
from ._operands import Input, Source, Target
from ._operator import Operator, builtin

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["Kept", "cumsum", "flatnonzero", "reduce", "scan", "scan_with_totals", "select"]


class ScanOptions(Options, total=False):
    exclusive: bool


class Kept(NamedTuple):
    """What this rank kept, which is `whole[offset : offset + len(values)]` of the `total` that all did."""

    values: Any
    offset: int
    total: int


Function = TypeVar("Function", bound=Callable[..., Any])


def _collective(function: Function) -> Function:
    """Arguments that do not fit it on one rank fail every rank, where the others would wait for ever."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call(comm: Intracomm, *args: Any, **options: Any) -> Any:
        try:
            signature.bind(comm, *args, **options)
        except TypeError:
            _ranks.run(comm, lambda: function(comm, *args, **options))
        return function(comm, *args, **options)

    return cast(Function, call)


def _fold(comm: Intracomm, function: object, /, *args: Any, **options: Any) -> Any:
    def describe() -> AnyJob:
        op = options.get("op", "sum")
        if options.get("out") is not None and not isinstance(op, Operator) and builtin(op).gives_positions:
            options["dtype"] = None  # so that it is out's type that must hold those of the whole array
        return _describers[function](*args, **options)

    return _ranks.run(comm, describe)[0]


def _keep(comm: Intracomm, function: object, /, *args: Any, **options: Any) -> Kept:
    def describe() -> AnyJob:
        job = _describers[function](*args, **options)
        if job.struct.kind != _c.SELECT:
            raise LimitError(f"across ranks, an element has {LARGEST_RECORD} bytes at most: use flatnonzero")
        return job

    values, call = _ranks.run(comm, describe)
    return Kept(values, call.kept_before, call.kept_by_all)


@_collective
def cumsum(
    comm: Intracomm,
    a: Source,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike | None = None,
    out: Target | None = None,
) -> Any:
    """This rank's part of the running sums."""
    return _fold(comm, _functions.cumsum, a, axis, dtype, out)


@_collective
def scan(
    comm: Intracomm, a: Source, axis: SupportsIndex | None = None, **options: Unpack[ScanOptions]
) -> Any:
    """This rank's part of the scan. Lines are not cut, and `init` is one value, which enters once."""
    return _fold(comm, _functions.scan, a, axis, **options)


@_collective
def scan_with_totals(
    comm: Intracomm, a: Source, axis: SupportsIndex | None = None, **options: Unpack[ScanOptions]
) -> Any:
    """What `scan` and `reduce` return."""
    return _fold(comm, _functions.scan_with_totals, a, axis, **options)


@_collective
def reduce(comm: Intracomm, a: Source, axis: Axes = None, **options: Unpack[Options]) -> Any:
    """The total of each whole line, on every rank."""
    return _fold(comm, _functions.reduce, a, axis, **options)


@_collective
def select(
    comm: Intracomm, a: Source, keep: Input | Operator, out: Target | None = None, *, engine: Engine = "auto"
) -> Kept:
    """The elements that this rank keeps, and where they belong."""
    return _keep(comm, _moves.select, a, keep, out, engine=engine)


@_collective
def flatnonzero(
    comm: Intracomm, mask: Source, *, op: Operator | None = None, engine: Engine = "auto"
) -> Kept:
    """As `select`, with their positions in the whole array as the values."""
    return _keep(comm, _moves.flatnonzero, mask, op=op, engine=engine)
