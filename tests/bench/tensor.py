"""scand.cumsum beside torch.cumsum, down the columns of a square CUDA tensor.

For each side it prints two medians, in nanoseconds, of a whole call and the wait for its result.
Usage: python tests/bench/tensor.py SIDE...
"""

import importlib
import statistics
import sys
import time
from typing import Any

import scand

torch = importlib.import_module("torch")


def measure(cumsum: Any, tensor: Any, wanted: Any) -> float:
    times = []
    for _ in range(30):
        torch.cuda.synchronize()
        start = time.perf_counter_ns()
        sums = cumsum(tensor, 0)
        torch.cuda.synchronize()
        times.append(time.perf_counter_ns() - start)
        assert torch.equal(sums, wanted)
        sums.fill_(-1)  # The next result may get this memory.
        del sums
        scand.synchronize()
    return statistics.median(times)


if __name__ == "__main__":
    for side in map(int, sys.argv[1:]):
        # Whole numbers keep the sums exact.
        numbers = torch.randint(0, 99, (side, side), device="cuda")
        tensor, wanted = numbers.float(), numbers.cumsum(0).float()
        print(*(measure(library.cumsum, tensor, wanted) for library in (scand, torch)))
