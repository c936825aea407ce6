"""What holds for PyTorch, for CuPy, and for the simulated library."""

import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import python_outcome, wait_until
from library import (
    IS_SIMULATED,
    Array,
    await_stream,
    copy,
    current_stream,
    get,
    held,
    is_idle,
    memory_in_use,
    ones,
    put,
    side_stream,
    stall,
)

import scand
from scand import _c, _dlpack


def check(got, wanted):
    assert isinstance(got, Array)
    np.testing.assert_array_equal(get(got), wanted, strict=True)


def test_results_on_views_are_right_between_work_on_side_streams(rng):
    for _ in range(6 if IS_SIMULATED else 300):
        values = rng.integers(-99, 99, rng.integers(1, 20 if IS_SIMULATED else 700, 2))
        key = tuple(slice(rng.integers(extent), None, rng.integers(1, 4)) for extent in values.shape)
        turned, axis = rng.random() < 0.5, 1 if IS_SIMULATED else int(rng.integers(2))
        wanted = np.cumsum(values[key].T if turned else values[key], axis)
        with side_stream():
            source, array, after = put(values), put(values + 1), put(wanted + 1)
            stall(0.002)
            copy(array, source)
            sums = scand.cumsum(array[key].T if turned else array[key], axis)
            copy(after, sums)
            check(after, wanted)
            check(sums, wanted)


def test_a_call_returns_before_its_job_runs_and_keeps_its_arrays_until_then():
    values = np.arange(1000)
    with side_stream():
        array, out = put(values), put(values)
        scand.cumsum(out, out=out)
        with held():
            assert scand.cumsum(array, out=out) is out
            watched = weakref.ref(array)
            del array
            assert watched() is not None and not is_idle()
        check(out, np.cumsum(values))
    wait_until(lambda: watched() is None, "the array is dropped")


def test_an_output_may_overlap_the_input():
    values = np.arange(100)
    array = put(values)
    scand.cumsum(array[:-1], out=array[1:])
    values[1:] = np.cumsum(values[:-1])
    check(array, values)
    check(scand.cumsum(array, out=array), np.cumsum(values))


def test_every_result_is_of_the_callers_kind():
    values = np.arange(10)
    array = put(values)
    sums, total = scand.scan_with_totals(array)
    check(sums, np.cumsum(values))
    check(total, np.int64(45))
    check(scand.cumsum(array[:0]), values[:0])
    check(scand.select(array, put(values % 3 == 0)), values[::3])
    check(scand.select(array, values % 3 == 0, out=put(values)), values[::3])
    check(scand.cumsum(scand.Indexed(array, put(values[::-2]))), np.cumsum(values[::-2]))
    check(scand.submit(scand.cumsum, array).result(), np.cumsum(values))
    assert np.array_equal(scand.copy(array, out=np.zeros(10, int)), values)
    own = scand.to_device(array)
    assert isinstance(scand.take(own, put(values[:3])), scand.DeviceArray)
    assert np.array_equal(own.numpy(), values)


def test_what_is_wrong_with_a_call_or_its_data_is_raised_by_that_call():
    array = put(np.arange(10))
    with pytest.raises(scand.InvalidIndexError, match="index"):
        scand.take(array, put(np.array([1, 10])))
    with pytest.raises(scand.InvalidValueError, match="exclusive"):
        scand.reduce(array, exclusive=True)
    with pytest.raises(scand.InvalidTypeError, match="^out must be on the device, as a is$"):
        scand.cumsum(array, out=np.arange(10))
    with pytest.raises(scand.Error, match="(?i)cpu"):
        scand.scan(array, engine="cpu")
    scand.synchronize()


def by_interface(array, **changes):
    return SimpleNamespace(__cuda_array_interface__={**array.__cuda_array_interface__, **changes}, kept=array)


def test_the_interface_alone_will_do_and_its_stream_is_waited_for():
    values = np.arange(100)
    stream = side_stream()  # which must outlast the interface that names it
    with stream:
        source, array = put(values), put(values + 1)
        stall(0.2)
        copy(array, source)
        bare = by_interface(array, stream=current_stream())
    assert np.array_equal(scand.cumsum(bare).numpy(), np.cumsum(values))

    address = bare.__cuda_array_interface__["data"][0]
    with pytest.raises(scand.InvalidValueError, match="out is read-only"):
        scand.cumsum(source, out=by_interface(array, data=(address, True)))
    with pytest.raises(scand.InvalidTypeError, match="mask"):
        scand.cumsum(by_interface(array, mask=bare))
    with pytest.raises(scand.InvalidValueError, match="a: .* run past their allocation"):
        scand.cumsum(by_interface(array, strides=(1 << 30,)))
    with pytest.raises(scand.InvalidValueError, match="a: .* is no GPU memory of this process$"):
        scand.cumsum(by_interface(array, data=(values.ctypes.data, False)))


class Packed:
    """A library that has only DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    from_dlpack = staticmethod(lambda array: Packed(array))

    def __array_namespace__(self):
        return Packed


def test_dlpack_alone_will_do_both_ways_with_strides_and_bfloat16():
    values = np.arange(1, 13, dtype="f4").reshape(3, 4)
    halves = scand.to_device((values.view("u4") >> 16).astype("u2").view(_c.BFLOAT16))
    sums = scand.cumsum(Packed(halves[::-1, 1::2]), 1)
    assert isinstance(sums, Packed) and _dlpack.read(sums.__dlpack__())[1] == _c.BFLOAT16
    bits = scand.to_device(sums).numpy().view("u2").astype("u4") << 16
    assert np.array_equal(bits.view("f4"), np.cumsum(values[::-1, 1::2], 1))

    block = weakref.ref(halves._block)
    capsule = halves.__dlpack__()
    del halves
    assert block() is not None
    del capsule
    assert block() is None
    with pytest.raises(BufferError, match="one field at a time"):
        scand.device_empty(1, "i4,i4").__dlpack__()


def test_arrays_that_are_made_scanned_and_freed_leave_memory_where_it_was(daemon, rng):
    def churn(count):
        for size in 1 << rng.integers(0, 8 if IS_SIMULATED else 20, count):
            sums = scand.cumsum(ones(int(size)))
        check(sums, np.arange(1, size + 1))

    churn(20)
    before = memory_in_use(daemon)
    churn(100 if IS_SIMULATED else 10_000)
    wait_until(lambda: memory_in_use(daemon) <= before, "memory is back")


def test_a_killed_daemon_releases_the_stream_and_a_later_call_says_so(daemon):
    values = np.arange(10)
    with side_stream():
        array, out = put(values), put(values)
        scand.synchronize()
        with held():
            scand.cumsum(array, out=out)
            daemon.kill()
        await_stream()
        with pytest.raises(scand.LostError, match="an earlier job in a stream failed"):
            scand.synchronize()
        daemon.start()
        check(scand.cumsum(array), np.cumsum(values))
        scand.synchronize()


def test_a_failure_that_no_call_raises_is_logged_and_fails_the_process(daemon):
    program = f"""
        import atexit, os
        from library import held, put, side_stream
        atexit.register(print, "Python has ended in good order")
        with side_stream():
            array = put(np.arange(10))
            scand.cumsum(array, out=array)
            scand.synchronize()
            with held():
                scand.cumsum(array, out=array)
                os.kill({daemon.process.pid}, 9)
    """
    done = python_outcome(program)
    daemon.kill()
    daemon.start()
    assert (done.returncode, done.stdout) == (1, "Python has ended in good order\n"), done.stderr
    assert done.stderr.count("an earlier job in a stream failed") == 1
