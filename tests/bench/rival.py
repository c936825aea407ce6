"""PyTorch, on the GPU, and NumPy and pandas, on one thread: the benchmark's rivals.

Usage: rival.py torch|numpy|pandas

Descriptor 3 is a shared file: inputs in its first half, and outputs in its second.
The first line printed is "ready VERSION", or the reason why not. After that, each
line of standard input gets a line with a number:

    load cumsum|sum AXIS EXTENT...  takes a job on f32, and its poisoned output
    move NAME COUNT WORDS SECOND_AT OUT_SIZE
                                    takes a move; the number is of its ways
    next                            takes the move's next way, and its poisoned output
    run                             does it once; the number is its time in nanoseconds
    store                           puts the output back in the file
    file FOLDER                     NumPy sums its in.npy into out.npy; the time again
"""

import ctypes
import importlib
import math
import mmap
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

SHARED_FD = 3
ITEM_SIZES = {"bool_": 1, "int32": 4, "float32": 4, "int64": 8, "float64": 8}
RECURRENCE_SHAPE = (-1, 4096, 1024)

# Given room for the output, which it may ignore, it returns the output in pieces.
Way = Callable[[Any], list[Any]]


@dataclass
class Move:
    name: str
    first: Any
    second: Any  # a mask, offsets, keys or more floats; None in a select by a test
    out_count: int


def keep_freed_memory() -> None:
    """Spares NumPy's new arrays the page faults that our outputs do not have."""
    trim_threshold, mmap_max = -1, -4  # glibc's numbers for them
    ctypes.CDLL(None).mallopt(trim_threshold, -1)
    ctypes.CDLL(None).mallopt(mmap_max, 0)


class NumPy:
    """Works on copies in its own memory, for which it asks for huge pages."""

    def __init__(self) -> None:
        for library in ("OPENBLAS", "MKL", "OMP"):
            os.environ[f"{library}_NUM_THREADS"] = "1"
        self.module = importlib.import_module("numpy")

    def take(self, shared: Any) -> Any:
        return shared.copy()

    def put(self, shared: Any, array: Any) -> None:
        shared[...] = array

    def time_ns(self, work: Callable[[], object]) -> int:
        start = time.perf_counter_ns()
        work()
        return time.perf_counter_ns() - start

    def ways(self, move: Move) -> list[Way]:
        a, b = move.first, move.second
        keep_freed_memory()
        match move.name:
            case "select_by_test":
                return self.selects(a, lambda: [a >= 0])
            case "select":
                return self.selects(a, lambda: [b])
            case "partition":
                return self.selects(a, lambda: [b, ~b])
            case "repeat":
                counts = self.module.diff(b).astype(self.module.intp)
                return [lambda _: [a.repeat(counts)]]
            case "dot":
                return [lambda _: [a.dot(b)]]
            case "group_sum":
                return [lambda _: [self.module.bincount(b, a, move.out_count)]]
        return [partial(self.recur, a, b)]

    def selects(self, a: Any, masks: Callable[[], list[Any]]) -> list[Way]:
        """Which is best depends on how much is kept, and on the elements' size."""

        def by_positions(out: Any) -> list[Any]:
            room = out.reshape(-1, *a.shape[1:])
            for mask in masks():
                positions = self.module.flatnonzero(mask)
                # In the default mode it would write to a buffer first.
                a.take(positions, 0, room[: len(positions)], "clip")
                room = room[len(positions) :]
            return [out]

        whole = a.view(f"V{a.strides[0]}").ravel() if a.ndim > 1 else a
        return [by_positions, lambda _: [whole[m].view(a.dtype) for m in masks()]]

    def recur(self, a: Any, b: Any, out: Any) -> list[Any]:
        a, b, h = (x.reshape(RECURRENCE_SHAPE).swapaxes(0, 1) for x in (a, b, out))
        h[0] = b[0]
        for decay, added, before, after in zip(a[1:], b[1:], h, h[1:]):
            self.module.multiply(decay, before, after)
            self.module.add(after, added, after)
        return [out]


class Pandas(NumPy):
    def __init__(self) -> None:
        super().__init__()
        self.pandas = importlib.import_module("pandas")

    def ways(self, move: Move) -> list[Way]:
        """Keys that are a category's codes need no hashing."""
        keep_freed_memory()
        values, keys = self.pandas.Series(move.first), move.second
        codes = self.pandas.Categorical.from_codes(keys, range(keys.max() + 1))

        def scan(by: Any, sort: bool, _: Any) -> list[Any]:
            return [values.groupby(by, sort=sort, observed=False).cumsum().to_numpy()]

        return [partial(scan, keys, False), partial(scan, codes, True)]


class PyTorch:
    def __init__(self) -> None:
        self.module = importlib.import_module("torch")
        if not self.module.cuda.is_available():
            raise ImportError("it sees no GPU")

    @cached_property
    def ballast(self) -> Any:
        """Made late, so that starting does not disturb another row on the GPU."""
        return self.module.zeros(1 << 26, device="cuda")

    def take(self, shared: Any) -> Any:
        return shared.cuda()

    def put(self, shared: Any, array: Any) -> None:
        shared.copy_(array)

    def time_ns(self, work: Callable[[], object]) -> int:
        start = self.module.cuda.Event(enable_timing=True)
        end = self.module.cuda.Event(enable_timing=True)
        # Busies the GPU while the work is queued, so that Python's time does not count.
        self.ballast.sum()
        start.record()
        work()
        end.record()
        end.synchronize()
        return int(start.elapsed_time(end) * 1e6)

    def ways(self, move: Move) -> list[Way]:
        a, b = move.first, move.second
        if move.name == "dot":
            return [lambda _: [a.dot(b)]]

        def repeat(counts: Any, _: Any) -> list[Any]:
            return [a.repeat_interleave(counts, output_size=move.out_count)]

        counts = b.diff()
        return [partial(repeat, counts), partial(repeat, counts.long())]


class Server:
    def __init__(self, library: NumPy | PyTorch) -> None:
        self.library, self.module = library, library.module
        self.file = memoryview(mmap.mmap(SHARED_FD, 0))
        self.ways: list[Way] = []
        self.pieces: list[Any] = []

    def shared(self, at: int, count: int, dtype: str) -> Any:
        end = at + count * ITEM_SIZES[dtype]
        kind = getattr(self.module, dtype)
        return self.module.frombuffer(self.file[at:end], dtype=kind)

    def take(self, at: int, count: int, dtype: str) -> Any:
        return self.library.take(self.shared(at, count, dtype))

    def load(self, function: str, axis: int, *shape: int) -> int:
        array = self.take(0, math.prod(shape), "float32").reshape(shape)
        if function == "sum":
            shape = shape[:axis] + shape[axis + 1 :]
        call = getattr(self.module, function)
        self.ways = [lambda out: [call(array, axis, out=out.reshape(shape))]]
        self.shared_out = self.shared(len(self.file) // 2, math.prod(shape), "float32")
        return self.next()

    def move(self, name: str, count: int, words: int, second_at: int, size: int) -> int:
        if name.startswith("group_"):
            values = self.take(0, count, "float64")
            move = Move(name, values, self.take(second_at, count, "int64"), size // 8)
            return self.offer(move, "float64")
        dtype = "int32" if words else "float32"
        first = self.take(0, count * max(words, 1), dtype)
        move = Move(
            name, first.reshape(-1, words) if words > 1 else first, None, size // 4
        )
        if name == "repeat":
            move.second = self.take(second_at, count + 1, dtype)
        elif second_at:
            move.second = self.take(second_at, count, "bool_" if words else dtype)
        return self.offer(move, dtype)

    def offer(self, move: Move, dtype: str) -> int:
        self.ways = self.library.ways(move)
        self.shared_out = self.shared(len(self.file) // 2, move.out_count, dtype)
        return len(self.ways)

    def next(self) -> int:
        self.way = self.ways.pop(0)
        self.out = self.library.take(self.shared_out)
        return 0

    def work(self) -> None:
        self.pieces = self.way(self.out)

    def run(self) -> int:
        self.pieces = []  # so that their memory can be used again
        return self.library.time_ns(self.work)

    def store(self) -> int:
        room = self.shared_out
        for piece in (piece.reshape(-1) for piece in self.pieces):
            self.library.put(room[: len(piece)], piece)
            room = room[len(piece) :]
        return 0

    def answer(self, line: str) -> int:
        match line.split():
            case ["load", function, *numbers]:
                return self.load(function, *map(int, numbers))
            case ["move", name, *numbers]:
                return self.move(name, *map(int, numbers))
            case ["next"]:
                return self.next()
            case ["run"]:
                return self.run()
            case ["store"]:
                return self.store()
            case ["file", *_]:
                folder = line.removeprefix("file ").removesuffix("\n")
                return self.library.time_ns(partial(cumsum_file, self.module, folder))
        sys.exit(f"rival.py: there is no request {line!r}")


def cumsum_file(numpy: Any, folder: str) -> None:
    numpy.save(f"{folder}/out.npy", numpy.cumsum(numpy.load(f"{folder}/in.npy")))


LIBRARIES: dict[str, Callable[[], NumPy | PyTorch]] = {
    "torch": PyTorch,
    "numpy": NumPy,
    "pandas": Pandas,
}


def main() -> None:
    try:
        library = LIBRARIES[sys.argv[1]]()
    except ImportError as error:
        print(error)
        return
    server = Server(library)
    print("ready", sys.modules[sys.argv[1]].__version__, flush=True)
    for line in sys.stdin:
        print(server.answer(line), flush=True)


if __name__ == "__main__":
    # The benchmark may end without having needed us.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    with suppress(ConnectionResetError):
        main()
