"""Runs a job across the ranks of an mpi4py communicator.

libscand-mpi is linked to one MPI, which need not be mpi4py's. So the package has the same code as a library
that is linked to none, and passes its messages for it. The types are those of client/mpi/.
"""

from __future__ import annotations

import ctypes
import os
from ctypes import POINTER, c_int, c_size_t, c_uint64, c_void_p
from typing import Any, Callable

import numpy as np
from mpi4py import MPI

from . import _c, _errors, _queue
from ._builder import copy_job
from ._job import AnyJob, reword

LEAST, SUM_SO_FAR, BROADCAST, GATHER, GATHER_SLICES, EXCHANGE = range(6)

# A rank that refuses its arguments sends a code for its exception, so that all raise the same one.
_KINDS = (_errors.Error, *_errors.Error.__subclasses__(), *_errors.InvalidValueError.__subclasses__())
CODES = {kind: -1000 - k for k, kind in enumerate(_KINDS)}
KINDS: dict[int, Any] = {code: kind for kind, code in CODES.items()}

# The library names the struct's fields. These go by the text alone, which is the same on all ranks.
REWORDINGS = (
    (r"inits: (a job across ranks) takes none", r"init: \1 takes one value, not an array"),
    (r"(?:in|out)_fields: (a job across ranks) takes none", r"\1 takes records, not an array for each field"),
    (r"(?:in|out)_index: (a job across ranks) takes none", r"\1 takes no Indexed array"),
    (r"in_index\[", "a.index["),
)


class Slices(ctypes.Structure):
    _fields_ = (("counts", POINTER(c_int)), ("starts", POINTER(c_int)))


class Message(ctypes.Structure):
    _fields_ = (
        ("pattern", c_int),
        ("root", c_int),
        ("source", c_void_p),
        ("target", c_void_p),
        ("size", c_size_t),
        ("sent", Slices),
        ("received", Slices),
        ("is_done", c_int),
    )


Pass = ctypes.CFUNCTYPE(None, c_void_p, POINTER(Message))


class Collective(ctypes.Structure):
    _fields_ = (
        ("pass_message", Pass),
        ("comm", c_void_p),
        ("rank", c_int),
        ("size", c_int),
        ("error", _c.Error),
        ("client", c_void_p),
        ("result", _c.Result),
        ("kept", c_uint64),
        ("kept_before", c_uint64),
        ("kept_by_all", c_uint64),
        ("guards_positions", ctypes.c_bool),
    )


_call = ctypes.CDLL(_c.find_library("libscand-mpi4py.so")).scand_collective_call
_call.argtypes = POINTER(Collective), POINTER(_c.Job), c_size_t

# ---- Messages ----


def _bytes(address: int, size: int) -> Any:
    return (ctypes.c_char * size).from_address(address)


def _sliced(address: int, slices: Slices, ranks: int, element: MPI.Datatype) -> Any:
    counts, starts = slices.counts[:ranks], slices.starts[:ranks]
    return _bytes(address, (starts[-1] + counts[-1]) * element.size), (counts, starts), element


def _start(comm: MPI.Intracomm, m: Message, element: MPI.Datatype) -> MPI.Request:
    def one(address: int, kind: MPI.Datatype = element, count: int = 1) -> Any:
        return _bytes(address, count * m.size), kind

    if m.pattern == LEAST:
        return comm.Iallreduce(one(m.source, MPI.INT), one(m.target, MPI.INT), MPI.MIN)
    if m.pattern == SUM_SO_FAR:
        return comm.Iscan(one(m.source, MPI.UINT64_T), one(m.target, MPI.UINT64_T), MPI.SUM)
    if m.pattern == BROADCAST:
        return comm.Ibcast(one(m.target), m.root)
    if m.pattern == GATHER:
        return comm.Iallgather(one(m.source), one(m.target, count=comm.size))
    received = _sliced(m.target, m.received, comm.size, element)
    if m.pattern == GATHER_SLICES:
        return comm.Iallgatherv(one(m.source, count=m.received.counts[comm.rank]), received)
    return comm.Ialltoallv(_sliced(m.source, m.sent, comm.size, element), received)


def _pass(comm: MPI.Intracomm, message: Message) -> None:
    """MPI's own waits spin, on cores that the daemon needs for the ranks that are being waited for."""
    element = MPI.BYTE.Create_contiguous(message.size).Commit()
    request = _start(comm, message, element)
    try:
        while not request.Test():
            os.sched_yield()
    finally:
        request.Wait()  # Even after Ctrl-C, since the buffers end with this call.
        element.Free()
    message.is_done = True


# ---- Calls ----


def _check(comm: object) -> None:
    """Refuses what all ranks can see by themselves."""
    if not isinstance(comm, MPI.Intracomm) or comm == MPI.COMM_NULL:
        given = (
            "MPI.COMM_NULL"
            if comm is MPI.COMM_NULL or isinstance(comm, MPI.Intracomm)
            else type(comm).__name__
        )
        raise _errors.InvalidTypeError(f"comm must be an intracommunicator of mpi4py's, not {given}")
    if not MPI.Is_initialized() or MPI.Is_finalized():
        raise _errors.InvalidValueError("this call belongs between MPI.Init and MPI.Finalize")


def _prepare(describe: Callable[[], AnyJob]) -> AnyJob:
    """Does all that comes before the job's turn. An empty job waits for those that were submitted."""
    job = describe()
    for earlier in (*job.before, copy_job(np.empty(0), np.empty(0), is_new=True)):
        _queue.run(earlier)
    job.await_streams()
    job.leave_to_library()
    _c.notice_loss()
    return job


def _refusal(failure: Exception) -> _c.Error:
    text = str(failure) if type(failure) in CODES else f"{type(failure).__name__}: {failure}"
    code = CODES.get(type(failure), CODES[_errors.Error])
    return _c.Error(code, text.encode(errors="replace")[: _c.Error.message.size - 1])


def run(comm: MPI.Intracomm, describe: Callable[[], AnyJob]) -> tuple[Any, Collective]:
    """The job's value, and what else the call found. A failure of any rank's is raised on all."""
    _check(comm)
    interruptions: list[BaseException] = []

    def pass_message(_group: int, message: Any) -> None:
        try:
            _pass(comm, message.contents)
        except BaseException as failure:  # noqa: BLE001  It cannot cross the library.
            interruptions.append(failure)

    call, job, cause = Collective(Pass(pass_message), rank=comm.rank, size=comm.size), None, None
    try:
        job = _prepare(describe)
    except Exception as failure:  # noqa: BLE001
        call.error, cause = _refusal(failure), failure
    _call(call, job and job.struct, _c.JOB_SIZE)
    if interruptions:
        raise interruptions.pop()
    if call.error.code in KINDS:
        raise KINDS[call.error.code](call.error.message.decode(errors="replace")) from cause
    if job is None or call.error.code:
        error = _c.exception(call.error)
        error = type(error)(reword(str(error), REWORDINGS))
        raise (job.reworded(error) if job else error) from cause
    job.end(call.result)
    return job.outcome(), call
