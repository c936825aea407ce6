"""Each public function describes its job, which is then run, or submitted."""

from __future__ import annotations

import functools
import inspect
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, Callable, Generic, Protocol, TypeVar, overload

import numpy as np
from numpy.typing import ArrayLike

from . import _queue
from ._device import DeviceArray
from ._errors import InvalidTypeError
from ._foreign import PLAIN, Call
from ._job import AnyJob, Device_co, Host_co, Job
from ._operands import Composite, CudaArray
from ._vectors import MOST_ELEMENTS

if TYPE_CHECKING:
    from typing_extensions import Concatenate, ParamSpec

    P = ParamSpec("P")
    Host = TypeVar("Host")
    Device = TypeVar("Device")

    class Function(Protocol[P, Host_co, Device_co]):
        """Its results lie where `a` does."""

        @overload
        def __call__(self, a: DeviceArray, *args: P.args, **kwargs: P.kwargs) -> Device_co: ...
        @overload
        def __call__(self, a: CudaArray, *args: P.args, **kwargs: P.kwargs) -> Any: ...
        @overload
        def __call__(self, a: ArrayLike, *args: P.args, **kwargs: P.kwargs) -> Host_co: ...
        @overload
        def __call__(self, a: Composite, *args: P.args, **kwargs: P.kwargs) -> Any: ...

    class Procedure(Generic[P]):
        """Its first argument does not tell where its results lie."""

        def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Any: ...


_describers: dict[object, Callable[..., AnyJob]] = {}


def _public(describe: Callable[..., AnyJob]) -> Any:
    names = list(inspect.signature(describe).parameters)
    has_form = describe.__name__ in ("cumsum", "scan", "reduce")

    @functools.wraps(describe)
    def describe_any(*args: Any, **kwargs: Any) -> AnyJob:
        if PLAIN.issuperset(map(type, args)) and (not kwargs or PLAIN.issuperset(map(type, kwargs.values()))):
            return describe(*args, **kwargs)
        return Call().describe(describe, names, args, kwargs)

    @functools.wraps(describe)
    def function(*args: Any, **kwargs: Any) -> Any:
        if has_form and len(args) == 1 and not kwargs:
            a = args[0]
            if type(a) is np.ndarray and a.ndim == 1 and 0 < len(a) <= MOST_ELEMENTS:
                return _queue.run_vector(describe, a)
        return _queue.run(describe_any(*args, **kwargs))

    _describers[function] = describe_any
    function.__dict__["__signature__"] = inspect.signature(describe).replace(
        return_annotation=inspect.Signature.empty
    )
    return function


def runs(describe: Callable[Concatenate[Any, P], Job[Host, Device]]) -> Function[P, Host, Device]:
    function: Function[P, Host, Device] = _public(describe)
    return function


def runs_anywhere(describe: Callable[P, AnyJob]) -> Procedure[P]:
    function: Procedure[P] = _public(describe)
    return function


@overload
def submit(
    function: Function[P, Any, Device], /, a: DeviceArray, *args: P.args, **kwargs: P.kwargs
) -> Future[Device]: ...
@overload
def submit(
    function: Function[P, Any, Any], /, a: CudaArray, *args: P.args, **kwargs: P.kwargs
) -> Future[Any]: ...
@overload
def submit(
    function: Function[P, Host, Any], /, a: ArrayLike, *args: P.args, **kwargs: P.kwargs
) -> Future[Host]: ...
@overload
def submit(
    function: Function[P, Any, Any], /, a: Composite, *args: P.args, **kwargs: P.kwargs
) -> Future[Any]: ...
@overload
def submit(function: Procedure[P], /, *args: P.args, **kwargs: P.kwargs) -> Future[Any]: ...
def submit(function: Any, /, *args: Any, **kwargs: Any) -> Future[Any]:
    """Starts `function(*args, **kwargs)`, a scan, reduction or move of this package's, and returns its future.

    Jobs run in order, so one may read what the last wrote; leave their arrays alone until they are done.
    `cancel` stops a job even once it has started, and `concurrent.futures.wait` then tells when the daemon
    has let go of its arrays. Callbacks run on a thread of scand's, which must not wait for another future.
    """
    if not callable(function) or function not in _describers:
        names = ", ".join(describe.__name__ for describe in _describers.values())
        raise InvalidTypeError(
            f"the first argument must be one of scand's {names}, not {type(function).__name__}"
        )
    return _queue.submit(_describers[function](*args, **kwargs))
