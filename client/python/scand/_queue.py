"""The process's jobs, which run and end in the order that they were given.

A brief wait is done by the caller, for whom waking a second thread would cost more than the job. All else
is done by one serving thread: it reaps results, feeds the daemon what libscand had no room for, runs the
jobs whose arrays must be copied, and resolves futures.

A job on PyTorch's or CuPy's arrays goes in their current stream, and nobody waits for it, if nothing in its
data can fail it or size its result. Should it fail all the same, that is logged, and a later call raises it.
If none does, the process exits with 1.

Ctrl-C may strike the main thread between any two steps. So a job is listed before it is submitted and
unlisted after its result, and the serving thread drops any that turns out not to be in flight. While a job
is listed its arrays live, and nothing else is staged in the scratch buffer.
"""

from __future__ import annotations

import atexit
import itertools
import logging
import os
import sys
import threading
import time
from collections import deque
from concurrent.futures import Future
from ctypes import byref, c_size_t
from queue import SimpleQueue
from typing import Any, Callable

import numpy as np
from numpy.typing import NDArray

from . import _blocks, _c
from ._errors import Error, LostError
from ._job import FIRST_SCRATCH_BYTES, SCRATCH_BYTES, AnyJob, Scratch
from ._lent import Loan
from ._vectors import VectorJob, vector_job

REAP_BATCH = 256
# An interrupted caller waits this long for the daemon to let go of its arrays.
CANCEL_PATIENCE_S = 0.25
CANCEL_POLL_S = EXIT_POLL_S = 0.001
# No daemon is replaced this soon after it answered, so a busy caller is spared a system call for each job.
SURELY_ALIVE_S = 0.001
# Jobs in streams keep their arrays from being used again, so a caller may run only this far ahead of the GPU.
MOST_IN_STREAMS, MOST_LENT_BYTES = 64, 1 << 30

_tags = itertools.count(1)


class Queue:
    def __init__(self) -> None:
        self._turn = threading.RLock()  # to reap, to end jobs, and to use the scratch buffer
        self._lock = threading.RLock()  # for the lists and the order of submits; never held while waiting
        self._sent: deque[AnyJob] = deque()
        self._unsent: deque[AnyJob] = deque()  # all later than those sent
        self._unresolved: set[int] = set()  # the tags of futures whose callbacks have yet to end
        self._in_streams: set[int] = set()  # likewise, of jobs whose loans have
        self._late_failure: Exception | None = None  # the first of theirs that nobody has been told of
        self._scratch: Scratch | None = None
        self._running_tag = 0  # of the job that is with scand_run
        self._alive_until = 0.0
        self._is_served = self._is_exiting = False
        self._server_ident = 0
        self._wakeups: SimpleQueue[None] = SimpleQueue()
        self._results = (_c.Result * REAP_BATCH)()
        self._result = self._results[0]
        self._error = self._result.error
        result_size = c_size_t(_c.RESULT_SIZE)
        self._reap_arguments = None, byref(self._results), 1, result_size, _c.SIGNAL_POLL_MS, None
        self._vector_jobs: dict[object, VectorJob | None] = {}  # by function, dtype and scratch buffer

    # ---- Callers ----

    def run(self, job: AnyJob) -> Any:
        scratch = self._admit(job.outside_bytes)
        for earlier in job.before:
            self.run(earlier)
        job.struct.tag = next(_tags)
        try:
            if job.streams and self._put_in_stream(job):
                return job.outcome()
            job.await_streams()
            if not self._attend(job, scratch):
                self._await(job)
        except BaseException:
            self._drop_locks()
            self._abandon(job)
            raise
        if self._late_failure:  # This job may have read what that one did not write.
            self._raise_late_failure()
        return job.outcome()

    def run_vector(self, describe: Callable[..., AnyJob], vector: NDArray[Any]) -> Any:
        """As `run(describe(vector))`, but sooner. Whatever is in the way, or goes wrong, is left to that."""
        scratch = self._scratch
        key = describe, vector.dtype, scratch
        job = self._vector_jobs.get(key)
        is_in_the_midst = self._turn._is_owned() or self._lock._is_owned()  # type: ignore[attr-defined]
        if job and not (is_in_the_midst or self._late_failure or self._unsent or len(self._sent) > 1):
            try:
                value = self._attend_vector(job, vector)
            except BaseException:
                self._drop_locks()
                self._wake_server()
                raise
            if value is not None:
                return value
        value = self.run(describe(vector))  # first, since the dtype may be refused
        if scratch and scratch is self._scratch and key not in self._vector_jobs:
            self._vector_jobs[key] = vector_job(describe, vector.dtype, scratch)
        return value

    def submit(self, job: AnyJob) -> Future[Any]:
        self._admit()
        tag = job.struct.tag = next(_tags)
        future = job.future = Future()
        future.add_done_callback(lambda done: self._cancel(tag) if done.cancelled() else None)
        try:
            self._enqueue_earlier(job)
            job.await_streams()
            self._unresolved.add(tag)
            self._enqueue(job)
            while self._has_no_server() and not job.has_ended:
                self._step()
        except BaseException:
            self._drop_locks()
            self._unresolved.discard(tag)
            raise
        return future

    def finish(self) -> None:
        """Waits for the futures there are now, whose `out` may be a file, or whose callback may write one."""
        self._is_exiting = True  # No later call would tell of a job in a stream.
        _outlast(self._unresolved)
        _outlast(self._in_streams)
        if self._late_failure:
            _c.fail_exit()

    def synchronize(self) -> None:
        _outlast(self._in_streams)
        self._raise_late_failure()

    def _raise_late_failure(self) -> None:
        failure, self._late_failure = self._late_failure, None
        if failure:
            raise failure

    def notice_loss(self) -> None:
        """Keeps new device arrays out of slabs that went with a daemon. A job in flight notices by itself."""
        if _blocks.shelves:
            with self._lock:
                is_lost = self._is_idle_and_lost()
            if is_lost:
                _blocks.shelves.clear()

    def _is_idle_and_lost(self) -> bool:
        """Needs the lock. With no job sent there is no result to reap, or to overwrite."""
        return not self._sent and _c.reap_at_once(None, self._results, 1, _c.RESULT_SIZE, 0, None) < 0

    def _admit(self, outside_bytes: int = 0) -> Scratch:
        """Refuses a call that would deadlock. Connects too, so that no later step of a caller's blocks."""
        if self._turn._is_owned() or self._lock._is_owned():  # type: ignore[attr-defined]
            raise Error("a signal handler or a finalizer cannot start a job in the midst of another")
        if self._late_failure:
            self._raise_late_failure()
        scratch = self._scratch
        size = SCRATCH_BYTES if FIRST_SCRATCH_BYTES < outside_bytes <= SCRATCH_BYTES else FIRST_SCRATCH_BYTES
        if not scratch or len(scratch.bytes) < size:
            scratch = self._scratch = _c.interruptibly(lambda: Scratch(size))
        return scratch

    def _put_in_stream(self, job: AnyJob) -> bool:
        """Fails if the job must be waited for. That way also says what is wrong with one that is refused."""
        is_too_late = self._is_exiting or sys.is_finalizing()
        if not _needs_no_wait(job) or threading.get_ident() == self._server_ident or is_too_late:
            return False
        (stream,) = job.streams
        if not self._is_served:  # Nobody else would ever reap it.
            self._wake_server()
        with self._lock:
            lent_bytes = sum(sent.lent_bytes for sent in list(self._sent))
            is_ahead = len(self._sent) >= MOST_IN_STREAMS or lent_bytes >= MOST_LENT_BYTES
            if is_ahead or self._unsent or not self._is_served or self._is_idle_and_lost():
                return False
            job.is_in_stream = True
            self._sent.append(job)
            self._in_streams.add(job.struct.tag)
            if stream.within(lambda: _c.enqueue(None, job.struct, _c.JOB_SIZE, stream.handle, None)) < 0:
                self._in_streams.discard(job.struct.tag)
                self._sent.pop()
                job.is_in_stream = False
        self._wake_server()
        return job.is_in_stream

    def _attend(self, job: AnyJob, scratch: Scratch) -> bool:
        """Sees a job through on this thread, if it has the connection to itself."""
        if job.outside_bytes > SCRATCH_BYTES or self._unsent or len(self._sent) > 1:
            return False
        with self._turn:
            with self._lock:
                if self._sent or self._unsent:
                    return False
                job.stage_in(scratch)
                if not self._send(job):
                    return False
            while (count := _c.reap(None, self._results, 1, _c.RESULT_SIZE, _c.SIGNAL_POLL_MS, None)) == 0:
                pass
            self._end_first_sent(self._result if count > 0 else None)
            self._alive_until = 0 if job.failure else time.monotonic() + SURELY_ALIVE_S
        return True

    def _attend_vector(self, job: VectorJob, vector: NDArray[Any]) -> Any:
        """The same, with as few steps as there can be. Returns the value, or None."""
        count = len(vector)
        with self._turn:
            with self._lock:
                if self._sent or self._unsent:
                    return None
                job.source[:count] = vector
                job.extents[0] = count
                self._sent.append(job)
                if _c.bare_submit(*job.submit_arguments) != 1:
                    self._sent.pop()
                    return None
            result = job.target[:count]  # here, since the daemon is at work meanwhile
            while (reaped := _c.bare_reap(*self._reap_arguments)) == 0:
                pass
            self._sent.popleft()
            if reaped > 0 and not self._error.code:
                return result.copy() if job.is_scan else result[0]
            self._alive_until = 0
            return None

    def _await(self, job: AnyJob) -> None:
        ended = job.waiter = threading.Lock()
        ended.acquire()
        self._enqueue(job)
        while not job.has_ended:
            if self._has_no_server() or threading.get_ident() == self._server_ident:  # in a callback
                self._step()
            else:
                ended.acquire(timeout=_c.SIGNAL_POLL_MS / 1000)

    def _drop_locks(self) -> None:
        """Python 3.9 can raise KeyboardInterrupt on the edge of a `with`, which then keeps its lock."""
        for lock in (self._lock, self._turn):
            while lock._is_owned():  # type: ignore[attr-defined]
                lock.release()

    def _abandon(self, job: AnyJob) -> None:
        job.is_abandoned = True
        self._cancel(job.struct.tag)
        self._wake_server()
        deadline = time.monotonic() + CANCEL_PATIENCE_S
        while self._is_listed(job) and time.monotonic() < deadline:
            time.sleep(CANCEL_POLL_S)

    def _cancel(self, tag: int) -> None:
        def insist() -> None:
            """The tag is noted a moment before scand_run makes it known to scand_cancel."""
            while self._running_tag == tag:
                _c.cancel(None, tag, None)
                time.sleep(CANCEL_POLL_S)

        _c.cancel(None, tag, None)
        if self._running_tag == tag:
            _c.start_thread(insist)

    def _is_listed(self, job: AnyJob) -> bool:
        with self._lock:
            return job in self._sent or job in self._unsent

    def _enqueue_earlier(self, job: AnyJob) -> None:
        """Nobody waits for them. Their failure is the job's."""
        for earlier in job.before:
            self._enqueue_earlier(earlier)
            earlier.struct.tag = next(_tags)
            earlier.await_streams()
            self._enqueue(earlier)

    def _enqueue(self, job: AnyJob) -> None:
        try:
            with self._lock:
                if self._unsent or job.outsiders or not self._send(job):
                    self._unsent.append(job)
        finally:
            self._wake_server()

    def _send(self, job: AnyJob) -> bool:
        """Needs the lock. Fails if libscand has no room, or the daemon has gone."""
        if time.monotonic() > self._alive_until and self._is_idle_and_lost():
            return False
        self._sent.append(job)
        if _c.submit(None, job.struct, 1, _c.JOB_SIZE, None) == 1:
            return True
        self._sent.pop()
        return False

    # ---- The serving thread ----

    def _wake_server(self) -> None:
        self._wakeups.put(None)
        if not self._is_served and _c.start_thread(self._serve):
            self._is_served = True

    def _has_no_server(self) -> bool:
        """There may be none while Python exits, and callers then do its work."""
        return not self._is_served or sys.is_finalizing()

    def _serve(self) -> None:
        with self._lock:
            if self._server_ident:  # Two callers each started one.
                return
            self._server_ident = threading.get_ident()
        while True:
            self._wakeups.get()
            while self._sent or self._unsent:
                self._step()

    def _step(self) -> None:
        with self._turn:
            with self._lock:
                while self._unsent and _can_be_sent(self._unsent[0]) and self._send(self._unsent[0]):
                    self._unsent.popleft()
                listed, first = len(self._sent), self._unsent[0] if self._unsent else None
            ended = self._reap(listed) if listed else self._run_first_unsent(first) if first else []
        for job in ended:
            job.announce()
            self._unresolved.discard(job.struct.tag)
            if job.is_in_stream:
                job.kept.clear()
                self._in_streams.discard(job.struct.tag)

    def _reap(self, listed: int) -> list[AnyJob]:
        count = _c.reap(None, self._results, REAP_BATCH, _c.RESULT_SIZE, -1, None)
        if count <= 0:  # Nothing is in flight.
            return [self._end_first_sent(None) for _ in range(listed)]
        ended = []
        for result in self._results[:count]:
            while self._sent[0].struct.tag != result.tag:
                ended.append(self._end_first_sent(None))
            ended.append(self._end_first_sent(result))
        return ended + self._fail_unsent_after(ended[-1])

    def _end_first_sent(self, result: _c.Result | None) -> AnyJob:
        job = self._sent[0]
        self._end(job, result)
        return self._sent.popleft()

    def _run_first_unsent(self, job: AnyJob) -> list[AnyJob]:
        """scand_run copies what must be copied, and connects again if the daemon was replaced."""
        try:
            self._running_tag = job.struct.tag
            if not job.is_unwanted:
                job.leave_to_library()
                self.notice_loss()
                _c.run(None, job.struct, _c.JOB_SIZE, self._results, _c.RESULT_SIZE, None)
                self._end(job, self._result)
        except Exception as failure:  # noqa: BLE001
            job.failure = failure
        finally:
            self._running_tag = 0
        return [self._unsent.popleft(), *self._fail_unsent_after(job)]

    def _end(self, job: AnyJob, result: _c.Result | None) -> None:
        if result is None:
            job.failure = LostError("the connection to the daemon was lost")
        elif not job.is_unwanted:
            job.end(result)
        if isinstance(job.failure, LostError):
            self._scratch = None  # It may not have been carried over to the next daemon.
            self._vector_jobs.clear()
            _blocks.shelves.clear()
        if job.is_in_stream and job.failure and not job.is_unwanted and not self._late_failure:
            text = f"an earlier job in a stream failed, so its results are wrong: {job.failure}"
            self._late_failure = type(job.failure)(text)
            # A worker of multiprocessing's may make no later call, and skips what is done at exit.
            logging.getLogger("scand").error("scand: %s", text)

    def _fail_unsent_after(self, job: AnyJob) -> list[AnyJob]:
        """If the daemon is gone, so that no job runs on the output of one that never finished."""
        if not isinstance(job.failure, LostError) or _c.submit(None, None, 0, _c.JOB_SIZE, None) == 0:
            return []
        with self._lock:
            failed = list(self._unsent)
            self._unsent.clear()
        for later in failed:
            later.failure = LostError(*job.failure.args)
        return failed


def _outlast(tags: set[int]) -> None:
    """Waits until the set has none of those that it has now."""
    awaited = tags.copy()
    while awaited := awaited & tags:
        time.sleep(EXIT_POLL_S)


def _needs_no_wait(job: AnyJob) -> bool:
    struct = job.struct
    has_runs = struct.heads.buffer or struct.keys.buffer
    counts_runs = has_runs and (struct.kind == _c.REDUCE or struct.totals.buffer or struct.inits.buffer)
    checks_data = job.indices or struct.offsets.buffer or struct.groups.buffer
    if counts_runs or checks_data or struct.kind == _c.SELECT or struct.engine == _c.ENGINE_CPU:
        return False
    return (
        len(job.streams) == 1
        and not job.outsiders
        and not any(isinstance(kept, (np.ndarray, _blocks.Block)) for kept in job.kept)
        and all(kept.block.library for kept in job.kept if isinstance(kept, Loan))
    )


def _can_be_sent(job: AnyJob) -> bool:
    return not job.outsiders and not job.is_unwanted


_queue = Queue()
os.register_at_fork(after_in_child=lambda: Queue.__init__(_queue))
atexit.register(_queue.finish)
_c.notice_loss = _queue.notice_loss
run, run_vector, submit = _queue.run, _queue.run_vector, _queue.submit


def synchronize() -> None:
    """Waits for the jobs in PyTorch's and CuPy's streams, and raises the first failure that no call has."""
    _queue.synchronize()
