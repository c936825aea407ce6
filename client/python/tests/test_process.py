"""Ctrl-C, threads, fork, a daemon's death, and the interpreter's."""

import concurrent.futures
import contextlib
import gc
import multiprocessing
import os
import signal
import threading
import time
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from conftest import LONG, Daemon, assert_same, run_python, shared_buffer_count, wait_until

import scand

ADD = "long combine(long a, long b) { return a + b; }"


@contextlib.contextmanager
def interrupted() -> Iterator[None]:
    """The signal comes from a Python thread, which could not send it if a wait held the GIL."""
    timer = threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        yield
    timer.join()
    signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("has_shared_out", [True, False])
def test_ctrl_c_cancels_the_job(has_shared_out: bool) -> None:
    endless = np.broadcast_to(scand.zeros(1) if has_shared_out else np.zeros(1), 1 << 39)
    out = scand.zeros(()) if has_shared_out else None
    with interrupted():
        scand.reduce(endless, op="logsumexp", out=out, engine="cpu")
    assert scand.submit(scand.reduce, [1, 2]).result(30) == 3


@pytest.mark.parametrize("size", [10, LONG])
@pytest.mark.parametrize("make", [np.array, scand.array])
def test_an_interrupted_job_keeps_its_memory_until_the_daemon_lets_go(
    daemon: Daemon, make: Any, size: int
) -> None:
    a = make(np.ones(size, int))
    is_alive = weakref.ref(a)
    with daemon.paused():
        with interrupted():
            scand.cumsum(a, out=a)
        del a
        gc.collect()
        assert is_alive() is not None
        next_job = scand.submit(scand.cumsum, np.arange(10))
    assert_same(scand.cumsum(np.arange(10)), np.cumsum(np.arange(10)))
    assert_same(next_job.result(), np.cumsum(np.arange(10)))
    wait_until(lambda: is_alive() is None, "the array is freed")


def test_ctrl_c_ends_any_other_wait(daemon: Daemon) -> None:
    before = shared_buffer_count()
    with daemon.paused():
        for call in (lambda: scand.empty(1), lambda: scand.device_empty(LONG), lambda: scand.Operator(ADD)):
            with interrupted():
                call()
    wait_until(lambda: gc.collect() >= 0 and shared_buffer_count() <= before, "what was made is freed")


def test_a_job_from_a_signal_handler_is_an_error_and_no_deadlock(daemon: Daemon) -> None:
    before = signal.signal(signal.SIGUSR1, lambda *_: scand.cumsum([1]))
    with daemon.paused(), pytest.raises(scand.Error, match="signal handler"):
        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGUSR1)).start()
        scand.cumsum([2])
    signal.signal(signal.SIGUSR1, before)
    assert scand.reduce([1, 2]) == 3


def test_an_interruption_at_any_step_does_no_harm() -> None:
    program = """
        import random, signal

        def strike(*_):
            if is_armed:
                raise KeyboardInterrupt

        signal.signal(signal.SIGALRM, strike)
        random.seed(1)
        ones, shared, struck = np.ones(100, int), scand.zeros(100, int), 0
        calls = [lambda: scand.cumsum(ones), lambda: scand.cumsum(shared, out=shared),
                 lambda: scand.submit(scand.cumsum, shared, out=shared)]
        for n in range(3000):
            try:
                is_armed = True
                signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-6, 150e-6))
                random.choice(calls)()
                is_armed = False
            except KeyboardInterrupt:
                is_armed, struck = False, struck + 1
            assert scand.cumsum(ones * n)[-1] == 100 * n
        print(struck)
    """
    assert int(run_python(program)) > 0


def test_threads_share_the_connection_and_collect_each_others_arrays() -> None:
    garbage: list[Any] = []

    def work(seed: int) -> None:
        rng = np.random.default_rng(seed)
        for step in range(60):
            values = rng.integers(0, 99, LONG if step == 30 else rng.integers(1, 2000))
            a = [np.array, scand.array, scand.to_device][rng.integers(3)](values)
            op = scand.Operator(ADD) if step % 20 == 0 else "sum"
            got = (
                scand.scan(a, op=op, out=a)
                if step % 2
                else scand.submit(scand.scan, a, op=op, out=a).result(60)
            )
            assert_same(got, np.cumsum(values))
            cycle: list[Any] = [a, op]
            cycle.append(cycle)
            garbage[:] = [cycle]

    thresholds = gc.get_threshold()
    gc.set_threshold(10)  # so that collections come in the midst of calls
    try:
        with concurrent.futures.ThreadPoolExecutor(6) as pool:
            list(pool.map(work, range(6), timeout=120))
    finally:
        gc.set_threshold(*thresholds)


def test_the_child_of_a_fork_has_a_connection_of_its_own(daemon: Daemon) -> None:
    shared, op, device = scand.array([1, 2, 3]), scand.Operator(ADD), scand.to_device([1, 2])
    inherited = [scand.array([4, 5]), scand.to_device([6])]

    def child() -> None:
        scand.scan(shared, op=op, out=shared)
        assert scand.submit(scand.reduce, shared).result(30) == 10
        assert scand.reduce(np.ones(LONG)) == LONG
        with pytest.raises(scand.InvalidValueError, match="before fork"):
            device.numpy()
        inherited.clear()

    process = multiprocessing.get_context("fork").Process(target=child)
    with daemon.paused():  # with the serving thread in the midst of a job
        pending = scand.submit(scand.reduce, inherited[0].copy())
        time.sleep(0.02)
        process.start()
    process.join(60)
    assert process.exitcode == 0
    assert (shared.tolist(), pending.result(30)) == ([1, 3, 6], 9)
    assert (scand.reduce(inherited[0], op=op), inherited[1].numpy()[0]) == (9, 6)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pool_of_processes(method: str) -> None:
    with multiprocessing.get_context(method).Pool(2) as pool:
        assert pool.map_async(scand.reduce, [range(n) for n in range(5)]).get(60) == [0, 0, 1, 3, 6]


@pytest.mark.parametrize("size", [10, LONG])
def test_a_daemon_replaced_between_calls_goes_unnoticed(daemon: Daemon, size: int) -> None:
    shared, op, device = scand.array(np.ones(size, int)), scand.Operator(ADD), scand.to_device([1])
    daemon.kill()
    with pytest.raises(scand.LostError):
        scand.cumsum([1])
    daemon.start()
    assert scand.reduce(shared, op=op) == scand.reduce(shared.copy()) == size
    daemon.kill()
    daemon.start()
    assert scand.submit(scand.cumsum, shared, out=shared).result(30)[-1] == size
    with pytest.raises(scand.LostError, match="device buffer"):
        device.numpy()
    assert scand.reduce([1, 2]) == 3


def test_jobs_end_with_their_daemon(daemon: Daemon) -> None:
    a = scand.zeros(4)
    with daemon.paused():
        futures = [scand.submit(scand.cumsum, a, out=a) for _ in range(1100)] + [
            scand.submit(scand.cumsum, [1])
        ]
        daemon.kill()
    daemon.start()
    assert {type(future.exception(30)) for future in futures} == {scand.LostError}
    assert scand.reduce(a, init=1) == 1


def test_exit_is_not_held_up_by_cancelled_jobs() -> None:
    program = """
        kept = scand.array([1.0]), scand.to_device([1]), scand.Operator("int combine(int a, int b) { return a; }")
        endless = np.broadcast_to(kept[0], 1 << 39)
        futures = [scand.submit(scand.reduce, endless, out=np.empty(()), engine="cpu") for _ in range(1100)]
        for future in reversed(futures):
            future.cancel()
    """
    assert run_python(program) == ""


def test_exit_waits_for_submitted_jobs_and_their_callbacks(tmp_path: Path) -> None:
    program = f"""
        import time
        out = np.memmap("{tmp_path}/sums", int, "w+", shape={LONG})
        scand.submit(scand.reduce, np.broadcast_to(scand.array([1.0]), 1 << 26), engine="cpu")
        future = scand.submit(scand.cumsum, np.ones({LONG}, int), out=out)
        future.add_done_callback(lambda done: (time.sleep(0.1), print(done.result()[-1])))
    """
    assert run_python(program) == str(LONG)
    assert_same(np.fromfile(tmp_path / "sums", int), np.arange(1, LONG + 1))


@pytest.mark.parametrize("before", ["", "scand.submit(scand.reduce, [1]).result()"])
def test_calls_work_while_python_exits(before: str) -> None:
    program = f"""
        import atexit, threading

        def work():
            print(scand.reduce(scand.array([1, 2])), scand.reduce(np.ones({LONG}, int)),
                  scand.submit(scand.reduce, [4]).result())

        {before}
        atexit.register(work)
        threading.Thread(target=lambda: (threading.main_thread().join(), work())).start()
    """
    assert run_python(program).splitlines() == [f"3 {LONG} 4"] * 2


def test_the_daemon_is_told_of_nvrtc_in_another_environment(tmp_path: Path) -> None:
    folder = tmp_path / "nvidia/cu13/lib"
    folder.mkdir(parents=True)
    (folder / "libnvrtc.so.13").touch()
    program = f"""
        import os, sys
        os.environ.pop("SCAND_NVRTC_PATH", None)
        sys.path.insert(0, {str(tmp_path)!r})
        scand._nvrtc.announce_wheels()
        print(os.environ["SCAND_NVRTC_PATH"].split(":")[0])
    """
    assert run_python(program).strip() == str(folder)
