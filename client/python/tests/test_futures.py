"""scand.submit."""

import asyncio
import concurrent.futures
import sys
import threading
from concurrent.futures import Future

import numpy as np
import pytest
from conftest import LONG, Daemon, assert_same

import scand
from scand import _c


def test_it_works_with_the_standard_library() -> None:
    futures = [scand.submit(scand.reduce, np.arange(n)) for n in range(5)]
    assert type(futures[0]) is Future
    assert sorted(f.result() for f in concurrent.futures.as_completed(futures, 30)) == [0, 0, 1, 3, 6]

    async def main() -> np.ndarray:
        return await asyncio.wrap_future(scand.submit(scand.cumsum, [1, 2]))

    assert asyncio.run(main()).tolist() == [1, 3]


def test_thousands_may_be_in_flight(daemon: Daemon, rng: np.random.Generator) -> None:
    a = scand.array(rng.integers(0, 99, (3000, 4)))
    wanted = np.cumsum(a, 1)
    with daemon.paused():
        futures = [scand.submit(scand.cumsum, row, out=row) for row in a]
        assert not any(future.done() for future in futures)
    assert not concurrent.futures.wait(futures, 60).not_done
    assert_same(a, wanted)


def test_a_job_reads_what_the_last_wrote_in_any_memory(daemon: Daemon, rng: np.random.Generator) -> None:
    makers = [np.zeros, scand.zeros, scand.zeros, lambda n, dtype: np.zeros(n, ">i8")]
    arrays = [makers[choice](50, np.int64) for choice in rng.integers(0, 4, 60)]
    arrays[0][...] = wanted = rng.integers(0, 9, 50)
    with daemon.paused():
        for a, out in zip(arrays, arrays[1:]):
            scand.submit(scand.cumsum, a, out=out)
            wanted = np.cumsum(wanted)
    assert_same(scand.cumsum(arrays[-1]), np.cumsum(wanted))


def test_a_failure_stops_no_other_job() -> None:
    a = scand.zeros(3)
    bad, good = scand.submit(scand.scan, a, op="xor", out=a), scand.submit(scand.scan, a, init=1, out=a)
    assert isinstance(bad.exception(30), scand.InvalidValueError)
    assert good.result(30).tolist() == [1, 1, 1]


def test_cancel_stops_a_job_wherever_it_waits(daemon: Daemon) -> None:
    endless = np.broadcast_to(scand.zeros(1), 1 << 39)
    total, last = scand.zeros(()), np.full(3, -1)
    with daemon.paused():
        sent = scand.submit(scand.reduce, endless, op="logsumexp", out=total, engine="cpu")
        unsent = scand.submit(scand.cumsum, [1, 2, 3], out=last)
        kept = scand.submit(scand.reduce, [1, 2, 3])
        assert sent.cancel() and unsent.cancel()
        assert not concurrent.futures.wait([sent], 0.05).done, "the daemon has yet to let go"
    assert not concurrent.futures.wait([sent, unsent], 30).not_done
    assert (kept.result(30), kept.cancel(), last.tolist()) == (6, False, [-1] * 3)
    with pytest.raises(concurrent.futures.CancelledError):
        sent.result()


def test_cancel_stops_a_job_that_is_still_being_copied(monkeypatch: pytest.MonkeyPatch) -> None:
    is_copying, may_go_on, run = threading.Event(), threading.Event(), _c.run
    monkeypatch.setattr(_c, "run", lambda *arguments: (is_copying.set(), may_go_on.wait(), run(*arguments)))
    future = scand.submit(scand.reduce, np.broadcast_to(0.0, 1 << 39), op="logsumexp", engine="cpu")
    assert is_copying.wait(30) and future.cancel()
    may_go_on.set()
    assert concurrent.futures.wait([future], 30).done


def test_a_callback_may_call_anything_and_fail(daemon: Daemon) -> None:
    seen: Future[list[int]] = Future()

    def callback(done: Future[int]) -> None:
        seen.set_result([done.result(), scand.reduce(np.ones(LONG, int)), scand.reduce(scand.array([4]))])
        sys.exit()

    with daemon.paused():
        scand.submit(scand.reduce, [1, 2]).add_done_callback(callback)
        later = scand.submit(scand.reduce, [5])
    assert seen.result(30) == [3, LONG, 4]
    assert (later.result(30), scand.submit(scand.reduce, [6]).result(30)) == (5, 6)
