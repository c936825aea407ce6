"""A user's MPI program in Python, which checks its own results."""

import sys

import scand.mpi
from mpi4py.MPI import COMM_WORLD

offsets, total = scand.mpi.scan_with_totals(COMM_WORLD, [3, 1, 4], exclusive=True)
is_right = (
    list(offsets - 8 * COMM_WORLD.rank) == [0, 3, 4] and total == 8 * COMM_WORLD.size
)
sys.stdout.write(
    f"{'right' if is_right else 'wrong'}, with scand {scand.__version__}\n"
)
