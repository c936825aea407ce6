"""Arrays in shared memory: that they are not copied, and how long they last."""

import gc
import threading
from typing import Any

import numpy as np
import pytest
from conftest import Daemon, assert_same, shared_buffer_count, wait_until

import scand
from scand import _c


def test_they_are_ordinary_arrays() -> None:
    for shape, dtype in [((), float), (0, int), ([2, 3], "c8"), (np.int8(3), "i4,f8"), (2, "(2,3)i4")]:
        a = scand.zeros(shape, dtype)
        assert type(a) is np.ndarray and a.flags.writeable and scand.is_shared(a)
        assert_same(a, np.zeros(shape, dtype))
    assert scand.empty((2, 3), order="F").flags.f_contiguous
    assert_same(scand.array(np.arange(3, dtype=">i4")), np.int32([0, 1, 2]))
    assert not scand.is_shared(np.empty(3)) and not scand.is_shared(scand.empty(3).copy())


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        (ValueError, [-1]),
        (TypeError, [1.5]),
        (TypeError, [1, object]),
        (MemoryError, [2**50]),
        (MemoryError, [2**64]),
    ],
)
def test_refusals(kind: type[Exception], arguments: list[Any]) -> None:
    for make in (scand.empty, scand.device_empty):
        with pytest.raises(kind if kind is not MemoryError else (kind, scand.LimitError)) as raised:
            make(*arguments)
        assert isinstance(raised.value, scand.Error)


VIEWS = {
    "whole": lambda m: (m[0], m[1], 1),
    "in place": lambda m: (m[0], m[0], 0),
    "backwards with gaps": lambda m: (m[0, ::-2, 1::3], m[1, ::2, :0:-3], 0),
    "transposed": lambda m: (m[0].T, m[1], 1),
    "broadcast": lambda m: (np.broadcast_to(m[0, 0], (6, 6)), m[1], 0),
    "two columns": lambda m: (m[0, :, 0], m[0, :, 1], 0),
    "flattened": lambda m: (m[0, :, ::2], m[1].ravel()[:18], None),
    "ten dimensions": lambda m: (*m.reshape(2, 2, 1, 3, 1, 1, 2, 1, 3, 1, 1), 5),
    "through a memoryview": lambda m: (np.asarray(memoryview(m))[0], m[1], 0),
}


@pytest.mark.parametrize("name", VIEWS)
def test_views_are_not_copied(name: str, daemon: Daemon, monkeypatch: pytest.MonkeyPatch) -> None:
    """The input is written after the job has gone out, and the output is seen before its result comes back."""
    memory = scand.zeros((2, 6, 6), int)
    a, out, axis = VIEWS[name](memory)
    may_reap, reap = threading.Event(), _c.reap
    with daemon.paused():
        monkeypatch.setattr(_c, "reap", lambda *arguments: may_reap.wait() and reap(*arguments))
        future = scand.submit(scand.cumsum, a, axis, out=out)
        memory.flat = np.arange(1, 73)
        wanted = np.cumsum(a, axis)
        assert not np.array_equal(out, wanted)
    try:
        wait_until(lambda: np.array_equal(out, wanted), "the daemon writes the output")
        assert not future.done()
    finally:
        may_reap.set()
    assert future.result() is out


def test_memory_lasts_as_long_as_a_view_or_a_job(daemon: Daemon) -> None:
    scand.submit(scand.reduce, scand.zeros(1)).result()  # libscand keeps the buffer that it copies through
    gc.collect()
    before = shared_buffer_count()
    view = scand.array(np.arange(9))[3:]
    gc.collect()
    assert (view.sum(), shared_buffer_count()) == (33, before + 1)
    with daemon.paused():
        future = scand.submit(scand.reduce, view)
        del view
        gc.collect()
        assert shared_buffer_count() == before + 1
    assert future.result() == 33
    wait_until(lambda: shared_buffer_count() == before, "the memory is unmapped")


def test_a_failure_keeps_no_memory() -> None:
    gc.collect()
    before = shared_buffer_count()
    gc.disable()
    try:
        with pytest.raises(scand.InvalidValueError):
            scand.scan(scand.zeros(3), op="xor")
        assert shared_buffer_count() == before
    finally:
        gc.enable()


def test_copying_makes_no_new_pages() -> None:
    def mappings_after_a_round() -> list[str]:
        for size in (10, 10**5, 10**6):
            scand.cumsum(np.ones(size))
            scand.cumsum(np.ones((size // 10, 10)), axis=0)
        with open("/proc/self/maps") as maps:
            return [line for line in maps if "memfd:scand" in line]

    gc.collect()
    assert mappings_after_a_round() == mappings_after_a_round()
