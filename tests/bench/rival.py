"""Sums along an axis by PyTorch, on the GPU, or by NumPy: rivals for the benchmark.

Usage: rival.py torch|numpy

Descriptor 3 is a shared file of f32: the input, then as much room for the output.
The first line printed is "ready VERSION", or the reason why not. After that, each
line of standard input gets a line with a number:

    load cumsum|sum AXIS EXTENT...  takes a job, and its poisoned output from the file
    run                             does it once; the number is its time in nanoseconds
    store                           puts the output back in the file
    file FOLDER                     NumPy sums its in.npy into out.npy; the time again
"""

import importlib
import math
import mmap
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

SHARED_FD = 3


class NumPy:
    """Works on copies in its own memory, for which it asks for huge pages."""

    def __init__(self) -> None:
        self.module = importlib.import_module("numpy")

    def take(self, shared: Any) -> Any:
        return shared.copy()

    def fetch(self, array: Any) -> Any:
        return array

    def time_ns(self, work: Callable[[], object]) -> int:
        start = time.perf_counter_ns()
        work()
        return time.perf_counter_ns() - start


class PyTorch:
    def __init__(self) -> None:
        self.module = importlib.import_module("torch")
        if not self.module.cuda.is_available():
            raise ImportError("it sees no GPU")
        self.ballast = self.module.zeros(1 << 26, device="cuda")

    def take(self, shared: Any) -> Any:
        return shared.cuda()

    def fetch(self, array: Any) -> Any:
        return array.cpu()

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


def cumsum_file(numpy: Any, folder: str) -> None:
    numpy.save(f"{folder}/out.npy", numpy.cumsum(numpy.load(f"{folder}/in.npy")))


def serve(library: NumPy | PyTorch) -> None:
    module = library.module
    shared = module.frombuffer(mmap.mmap(SHARED_FD, 0), dtype=module.float32)
    count = len(shared) // 2
    values = library.take(shared[:count])
    print("ready", module.__version__, flush=True)

    for line in sys.stdin:
        ns = 0
        match line.split():
            case ["load", function, *numbers]:
                axis, *shape = map(int, numbers)
                array = values.reshape(shape)
                if function == "sum":
                    del shape[axis]
                shared_out = shared[count : count + math.prod(shape)].reshape(shape)
                out = library.take(shared_out)
                work = partial(getattr(module, function), array, axis, out=out)
            case ["run"]:
                ns = library.time_ns(work)
            case ["store"]:
                shared_out[...] = library.fetch(out)
            case ["file", *_]:
                folder = line.removeprefix("file ").removesuffix("\n")
                ns = library.time_ns(partial(cumsum_file, module, folder))
            case _:
                sys.exit(f"rival.py: there is no request {line!r}")
        print(ns, flush=True)


def main() -> None:
    try:
        library = PyTorch() if sys.argv[1] == "torch" else NumPy()
    except ImportError as error:
        print(error)
    else:
        serve(library)


if __name__ == "__main__":
    main()
