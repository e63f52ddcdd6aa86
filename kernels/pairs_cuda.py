"""Launches the kernels of pairs.cu, with the signatures of pairs_cpu."""

from functools import cache
from pathlib import Path
from typing import Any

import cupy as cp
import numpy as np

from brainsweep.kernels.arrays import Array

THREADS = 256


@cache
def _module() -> Any:
    return cp.RawModule(code=Path(__file__).with_name("pairs.cu").read_text())


def _launch(name: str, extent: tuple[int, ...], *arguments: Any) -> None:
    """Run one thread per point of the extent. A raw kernel checks nothing, so this does."""
    if not all(a.flags.c_contiguous for a in arguments if isinstance(a, cp.ndarray)):
        raise ValueError(f"{name} needs contiguous arrays")
    typed = tuple(np.int64(a) if isinstance(a, int) else a for a in arguments)
    grid = (-(-extent[0] // THREADS), *extent[1:])
    _module().get_function(name)(grid, (THREADS,), typed)


def pack(gram: Array, scale: Array, row: Array, steps: float, shift: int, keys: Array) -> None:
    items, row = len(row), row.astype(np.int64, copy=False)
    arguments = (gram, scale, row, len(gram), items, np.float64(steps), shift, keys)
    _launch(f"pack_{gram.dtype.name}", (items - 1, items - 1), *arguments)


def sort(keys: Array) -> None:
    keys.sort()


def centred_ranks(keys: Array, shift: int, keep: Array | None, size: int, out: Array) -> Array:
    kept = keys
    if keep is not None:
        kept = cp.cumsum(keep[(keys & np.uint64((1 << shift) - 1)).view(np.int64)], dtype=np.int32)
    _launch("centred_ranks", (len(keys),), keys, kept, len(keys), size, shift, out)
    return cp.square(out, dtype=np.float64).sum()


def gather_permuted(matrices: Array, orders: Array, first: int, last: int, out: Array) -> None:
    groups, items, _ = matrices.shape
    extent = (items - 1 - first, last - first, len(orders))
    _launch("gather_permuted", extent, matrices, orders, groups, items, first, out.shape[2], out)
