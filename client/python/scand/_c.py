"""scand.h, as ctypes sees it. Every call takes the process's default connection, which is None."""

from __future__ import annotations

import ctypes
import sys
import threading
from collections.abc import Callable
from ctypes import POINTER, c_char, c_char_p, c_int, c_int32, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from . import _errors, _nvrtc

T = TypeVar("T")

# ---- Constants, named as in the header less SCAND_ ----

ERR_INVALID, ERR_NO_MEMORY, ERR_NO_DAEMON, ERR_LOST, ERR_LIMIT = -1, -2, -4, -5, -7
ERR_NO_GPU, ERR_GPU, ERR_UNTRUSTED = -8, -9, -11
BOOL, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64, C64, C128 = range(1, 16)
OP_INPUT, OP_ACCUMULATOR, OP_OUTPUT = range(3)
HOST, MAPPABLE = 0, 17
SCAN, REDUCE, COPY, SELECT, REPEAT, GROUP = range(6)
EXCLUSIVE, REVERSE, SKIP_NAN, EXACT = 1 << 8, 1 << 9, 1 << 10, 1 << 12
ENGINE_AUTO, ENGINE_CPU, ENGINE_GPU = range(3)
MAX_RANK, MAX_FIELDS = 8, 16

DTYPES: dict[int, np.dtype[Any]] = {
    number: np.dtype(code)
    for number, code in zip(
        (BOOL, I8, I16, I32, I64, U8, U16, U32, U64, F16, F32, F64, C64, C128),
        ("?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"),
    )
}
# NumPy has no such type. No number converts to this one on the host, so none can do so wrongly.
BFLOAT16 = DTYPES[BF16] = np.dtype([("bfloat16", "V2")])

# ---- Structs ----

Extents = c_uint64 * MAX_RANK
Strides = c_int64 * MAX_RANK


class Error(ctypes.Structure):
    _fields_ = (("code", c_int32), ("message", c_char * 252))


class Field(ctypes.Structure):
    _fields_ = (("path", c_char_p), ("type", c_uint32), ("offset", c_uint32))


class Layout(ctypes.Structure):
    _fields_ = (
        ("size", c_uint32),
        ("alignment", c_uint32),
        ("type", c_uint32),
        ("field_count", c_uint32),
        ("fields", POINTER(Field)),
    )


class Array(ctypes.Structure):
    _fields_ = (
        ("buffer", c_void_p),
        ("offset", c_uint64),
        ("strides", POINTER(c_int64)),
        ("type", c_uint32),
        ("reserved", c_uint32),
    )


class FieldArray(ctypes.Structure):
    _fields_ = (("array", Array), ("index", Array), ("length", c_uint64))


class Job(ctypes.Structure):
    _fields_ = (
        ("tag", c_uint64),
        ("op", c_void_p),
        ("in", Array),
        ("out", Array),
        ("totals", Array),
        ("extents", Extents),
        ("rank", c_uint32),
        ("axis", c_uint32),
        ("kind", c_uint32),
        ("flags", c_uint32),
        ("acc_type", c_uint32),
        ("engine", c_uint32),
        ("init", c_char_p),
        ("init_type", c_uint32),
        ("carry_count", c_uint32),
        ("carries", Array),
        ("carry_out", Array),
        ("first_index", c_uint64),
        ("segment_length", c_uint64),
        ("offsets", Array),
        ("heads", Array),
        ("keys", Array),
        ("segment_count", c_uint64),
        ("run_keys", Array),
        ("in_index", Array),
        ("out_index", Array),
        ("in_length", c_uint64),
        ("out_length", c_uint64),
        ("in_fields", POINTER(FieldArray)),
        ("out_fields", POINTER(FieldArray)),
        ("in_field_count", c_uint32),
        ("out_field_count", c_uint32),
        ("record_size", c_uint64),
        ("mask", Array),
        ("others", Array),
        ("positions", Array),
        ("kept_count", Array),
        ("room", c_uint64),
        ("others_room", c_uint64),
        ("groups", Array),
        ("order", Array),
        ("group_offsets", Array),
        ("inits", Array),
    )


class Result(ctypes.Structure):
    _fields_ = (
        ("tag", c_uint64),
        ("segments", c_uint64),
        ("engine_ns", c_uint64),
        ("engine", c_uint32),
        ("reserved", c_uint32),
        ("error", Error),
    )


JOB_SIZE, RESULT_SIZE = ctypes.sizeof(Job), ctypes.sizeof(Result)

# ---- Functions ----


def find_library(name: str) -> str:
    """A wheel carries its own. A source tree takes the loader's, or else that of its build."""
    package = Path(__file__).resolve().parent
    failures = []
    for path in (str(package / name), name, str(package.parent / "../../build/lib" / name)):
        try:
            ctypes.CDLL(path)
        except OSError as failure:
            failures.append(str(failure))
        else:
            return path
    raise ImportError(f"cannot load {name}; run make, or install the wheel: {'; '.join(failures)}")


LIBRARY_PATH = find_library("libscand.so.0")
_nvrtc.announce_wheels()
# A thread that lets go of the GIL may wait milliseconds to get it back, so only calls that block do.
_blocking, _prompt = ctypes.CDLL(LIBRARY_PATH), ctypes.PyDLL(LIBRARY_PATH)


def _declare(library: ctypes.CDLL, name: str, result: Any, *parameters: Any) -> Any:
    function = library[f"scand_{name}"]
    function.restype, function.argtypes = result, parameters
    return function


_client = _handle = c_void_p
_out, _err, _job, _results = POINTER(c_void_p), POINTER(Error), POINTER(Job), POINTER(Result)

version = _declare(_prompt, "version", c_char_p)
gpu_name = _declare(_blocking, "gpu_name", c_char_p, _client)
reconnect = _declare(_blocking, "reconnect", c_int, _client, _err)
op_named = _declare(_prompt, "op_named", _handle, c_char_p)
op_create = _declare(_blocking, "op_create", c_int, _client, c_char_p, c_char_p, c_size_t, _out, _err)
op_destroy = _declare(_blocking, "op_destroy", None, _handle)
op_layout = _declare(_prompt, "op_layout", POINTER(Layout), _handle, c_uint32)
buffer_create = _declare(_blocking, "buffer_create", c_int, _client, c_uint32, c_uint64, _out, _err)
buffer_data = _declare(_prompt, "buffer_data", c_void_p, _handle)
buffer_map = _declare(_blocking, "buffer_map", c_int, _handle, _out, _err)
buffer_destroy = _declare(_blocking, "buffer_destroy", None, _handle)
buffer_lend = _declare(
    _blocking, "buffer_lend", c_int, _client, c_void_p, c_uint64, _out, POINTER(c_uint64), _err
)
device_alloc = _declare(_blocking, "device_alloc", c_void_p, _client, c_size_t, _err)
free = _declare(_blocking, "free", None, c_void_p)
array_at = _declare(_prompt, "array_at", Array, c_void_p, c_uint32)
submit = _declare(_prompt, "submit_sized", c_int, _client, _job, c_int, c_size_t, _err)
enqueue = _declare(_blocking, "enqueue_sized", c_int, _client, _job, c_size_t, c_void_p, _err)
reap = _declare(_blocking, "reap_sized", c_int, _client, _results, c_int, c_size_t, c_int, _err)
reap_at_once = _declare(_prompt, "reap_sized", c_int, _client, _results, c_int, c_size_t, c_int, _err)
run = _declare(_blocking, "run_sized", c_int, _client, _job, c_size_t, _results, c_size_t, _err)
cancel = _declare(_prompt, "cancel", c_int, _client, c_uint64, _err)

# These convert no argument, which is most of the cost of a call. Each must be an int, None or a ctypes object.
bare_submit, bare_reap = _prompt["scand_submit_sized"], _blocking["scand_reap_sized"]

# ---- Calling them ----

_EXCEPTIONS = {
    ERR_INVALID: _errors.InvalidValueError,
    ERR_NO_MEMORY: _errors.OutOfMemoryError,
    ERR_NO_DAEMON: _errors.NoDaemonError,
    ERR_UNTRUSTED: _errors.NoDaemonError,
    ERR_LOST: _errors.LostError,
    ERR_LIMIT: _errors.LimitError,
    ERR_NO_GPU: _errors.GPUError,
    ERR_GPU: _errors.GPUError,
}

# A signal may go to any thread, and then wakes nobody, so the main thread looks for one this often.
SIGNAL_POLL_MS = 50

# A call that blocks replaces a lost connection without a word, so this comes before each. The queue sets it.
notice_loss: Callable[[], None]


def exception(error: Error) -> _errors.Error:
    message = error.message.decode(errors="replace")
    kind = _EXCEPTIONS.get(error.code, _errors.Error)
    return kind(message.replace("scanctl run -- PROGRAM", "scanctl run -- python ..."))


def check(function: Callable[..., int], *arguments: object) -> None:
    """Calls a function whose last parameter is `err`, and raises its failure."""
    error = Error()
    if function(*arguments, error) < 0:
        raise exception(error)


def interruptibly(function: Callable[[], T]) -> T:
    """Makes a call that waits for the daemon, on a thread of its own if this one must obey Ctrl-C.

    An interrupted call goes on, and its result is then dropped, so that must own what the call made.
    """
    notice_loss()  # noqa: F821
    if threading.current_thread() is not threading.main_thread():
        return function()
    results: list[T] = []
    failures: list[Exception] = []

    def work() -> None:
        try:
            results.append(function())
        except Exception as failure:  # noqa: BLE001
            failures.append(failure)

    thread = start_thread(work)
    if thread is None:
        return function()
    while thread.is_alive():
        thread.join(SIGNAL_POLL_MS / 1000)
    if failures:
        raise failures.pop()
    return results.pop()


def fail_exit() -> None:
    """Makes the status of the exit that is under way 1, which no handler of Python's can.

    The other handlers, Python's and C's, still run: glibc lets one of its own call exit again.
    """
    libc = ctypes.CDLL(None)
    libc["__cxa_atexit"](libc.exit, c_void_p(1), None)


def start_thread(work: Callable[[], None]) -> threading.Thread | None:
    """None if no more can be started, as while Python exits."""
    thread = threading.Thread(target=work, name="scand", daemon=True)
    try:
        if sys.is_finalizing():
            return None
        thread.start()
    except RuntimeError:
        return None
    return thread
