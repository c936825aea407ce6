"""The exceptions."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    NumPyAxisError = IndexError
else:  # It moved in NumPy 1.25.
    NumPyAxisError = getattr(np, "exceptions", np).AxisError


class Error(Exception):
    """Any failure of scand's."""


class InvalidValueError(Error, ValueError):
    """An argument is wrong, or does not go with another."""


class InvalidTypeError(Error, TypeError):
    """An argument, or its elements, have a type that scand does not take."""


class InvalidIndexError(InvalidValueError, IndexError):
    """An index lies outside its array."""


class AxisError(InvalidValueError, NumPyAxisError):
    """There is no such axis. Code written for NumPy catches this too."""


class OutOfMemoryError(Error, MemoryError):
    """In this process, in the daemon or on the GPU."""


class LimitError(Error):
    """A request is past one of the daemon's limits, which the message names."""


class NoDaemonError(Error, ConnectionError):
    """Nothing answers at the socket, or what answers is not to be trusted."""


class LostError(Error, ConnectionError):
    """The daemon went away, mid-job perhaps; or a device array went with it."""


class GPUError(Error):
    """The daemon has no GPU, or the GPU's driver or compiler failed."""
