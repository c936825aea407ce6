"""Turns a sparse matrix from COO into CSR on the device, and checks that against SciPy.

python coo_to_csr.py
"""

from __future__ import annotations

import sys

import numpy as np
import scand
import scipy.sparse  # type: ignore[import-not-found, import-untyped, unused-ignore]
from scand import DeviceArray

SHAPE, ENTRIES = (3000, 2000), 100_000


def coo_to_csr(
    rows: DeviceArray, columns: DeviceArray, values: DeviceArray, shape: tuple[int, int]
) -> tuple[DeviceArray, DeviceArray, DeviceArray]:
    """Returns data, indices and indptr. Each row is sorted by column, and entries that repeat stay."""
    by_column, _ = scand.group(columns, shape[1])
    by_row, row_starts = scand.group(
        rows[by_column], shape[0]
    )  # It is stable, so the columns stay sorted.
    order = by_column[by_row]
    return values[order], columns[order], row_starts


def main() -> None:
    rng = np.random.default_rng(1)
    rows, columns = np.unravel_index(
        rng.choice(SHAPE[0] * SHAPE[1], ENTRIES, replace=False), SHAPE
    )
    values = rng.random(ENTRIES)

    ours = coo_to_csr(
        scand.to_device(rows), scand.to_device(columns), scand.to_device(values), SHAPE
    )

    theirs = (
        scipy.sparse.coo_matrix((values, (rows, columns)), SHAPE)
        .tocsr()
        .sorted_indices()
    )
    for name, array in zip(("data", "indices", "indptr"), ours):
        if not np.array_equal(array.numpy(), getattr(theirs, name)):
            sys.exit(f"{name} is not SciPy's")
    print(f"{ENTRIES} entries in {SHAPE[0]} rows, just as SciPy has them")


if __name__ == "__main__":
    main()
