"""What needs the real PyTorch or CuPy, and their kernels."""

import numpy as np
import pytest
from library import NAME, get, is_lendable, put, side_stream, xp

import scand

IS_TORCH = NAME == "torch"


def test_results_on_views_equal_the_librarys_own_with_no_wait_between(rng):
    """Small whole numbers keep float sums exact, in any order."""
    wrong = []
    for _ in range(300):
        dtype, rank = rng.choice(["i4", "i8", "f4", "f8"]), int(rng.integers(1, 4))
        values = rng.integers(-3, 3, rng.integers(1, round(2e6 ** (1 / rank)), rank)).astype(dtype)
        steps = [1, 1, 2, 3] if IS_TORCH else [1, 1, 2, -1, -3]
        key = tuple(slice(int(rng.integers(extent)), None, int(rng.choice(steps))) for extent in values.shape)
        axis, other = (int(d) for d in rng.integers(rank, size=2))
        with side_stream():
            array = put(values)
            for _ in range(20):
                array += 1
            view = (array - 20)[key].swapaxes(0, other)
            ours, theirs = scand.cumsum(view, axis), xp.cumsum(view, axis)
            largest = scand.reduce(view, axis, op="max")
            assert (type(ours), ours.dtype, ours.shape) == (type(theirs), theirs.dtype, theirs.shape)
            wrong.append((ours != theirs).sum() + (largest != xp.amax(view, axis)).sum())
    xp.cuda.synchronize() if IS_TORCH else xp.cuda.Device().synchronize()
    assert [int(count) for count in wrong] == [0] * len(wrong)


def test_a_library_opens_a_device_array_by_dlpack():
    for dtype in ("?", "i1", "u1", "i2", "i4", "f2", "f4", "f8", "c8", "c16"):
        values = np.arange(24).reshape(4, 6).astype(dtype)
        opened = xp.from_dlpack(scand.to_device(values)[1:, ::2].T)
        np.testing.assert_array_equal(get(opened), values[1:, ::2].T, strict=True)
        np.testing.assert_array_equal(get(scand.copy(opened)), values[1:, ::2].T, strict=True)
    assert tuple(xp.from_dlpack(scand.device_empty((0, 2))).shape) == (0, 2)


def test_the_allocator_gives_memory_that_needs_no_loan():
    if IS_TORCH:
        allocator = scand.torch_allocator()
        pool = xp.cuda.MemPool(allocator.allocator())
        using = xp.cuda.use_mem_pool(pool)
    else:
        using = xp.cuda.using_allocator(scand.cupy_allocator())
    values = np.arange(3_000_000)
    with using, side_stream():
        array = put(values) * 2
        sums = scand.cumsum(array)
        assert np.array_equal(get(sums + 1), 2 * np.cumsum(values) + 1)
    assert not is_lendable(array) and not is_lendable(sums)
    scand.synchronize()


if IS_TORCH:

    def test_bfloat16_is_summed_in_f32_and_converts(rng):
        array = put(rng.integers(0, 9, (50, 300)).astype("f4")).bfloat16().T
        wanted = array.float().cumsum(0)
        assert xp.equal(scand.cumsum(array, 0), wanted.bfloat16())
        assert xp.equal(scand.cumsum(array, 0, dtype=xp.float32), wanted)
        assert xp.equal(scand.scan(array, 0, op="max", init=2.5), array.clamp(min=2.5).cummax(0).values)
        assert xp.equal(scand.reduce(array, 1, op="argmax"), array.argmax(1))
        assert xp.equal(scand.copy(wanted, xp.bfloat16), wanted.bfloat16())
        assert xp.equal(scand.select(array, array > 4), array[array > 4])

    def test_a_tensor_whose_meaning_would_be_lost_is_refused():
        numbers = put(np.array([1 + 2j]))
        with pytest.raises(scand.InvalidTypeError, match="detach"):
            scand.cumsum(numbers.real.clone().requires_grad_())
        with pytest.raises(scand.InvalidTypeError, match="conj"):
            scand.cumsum(numbers.conj())
        with pytest.raises(scand.InvalidValueError, match="resolve_neg"):
            scand.cumsum(numbers.conj().imag)
        assert isinstance(scand.cumsum(numbers.cpu()), np.ndarray)

else:

    def test_records_keep_their_fields():
        records = np.array([(1, 2.5), (3, 4.5)], np.dtype("i1,f8", align=True))
        array = xp.empty(2, records.dtype)
        array.set(records)
        assert np.array_equal(scand.take(array, [1, 0]).get(), records[::-1])

    @pytest.mark.parametrize(
        ("name", "words"), [("malloc_managed", "managed"), ("malloc_async", "memory pool")]
    )
    def test_memory_that_cannot_be_lent_is_refused(name, words):
        with xp.cuda.using_allocator(getattr(xp.cuda, name)):
            array = xp.ones(10)
        with pytest.raises(scand.InvalidValueError, match=words):
            scand.cumsum(array)
