"""A user's Python program, which checks its own results."""

import sys
from importlib.metadata import version

import numpy as np
import scand

values = np.random.default_rng(1).integers(-1000, 1000, (300, 200))
sums = np.full_like(values, -1)
scand.cumsum(values, axis=1, out=sums)

with open("/proc/self/maps") as maps:
    libraries = {line.split(maxsplit=5)[-1] for line in maps if "libscand" in line}
is_self_contained = {path.startswith(sys.prefix) for path in libraries} == {True}

is_right = is_self_contained and np.array_equal(sums, values.cumsum(axis=1))
print(f"{'right' if is_right else 'wrong'}, with scand {version('scand')}")
