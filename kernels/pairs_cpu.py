"""Loops over item pairs for the CPU. pairs_cuda has the same functions for CUDA."""

import numpy as np
from numba import njit, uint64

from brainsweep.kernels.simd import prefetch
from brainsweep.kernels.sorting import sort as sort

LINE = 16  # float32 values in a cache line
STRIDE = 16


@njit(nogil=True, cache=True)
def pack(
    gram: np.ndarray, scale: np.ndarray, row: np.ndarray, steps: float, shift: int, keys: np.ndarray
) -> None:
    items, start = len(row), 0
    scales = scale[row]
    for i in range(items - 1):
        products, own = gram[row[i]], scales[i]
        others, theirs, out = row[i + 1 :], scales[i + 1 :], keys[start:]
        for j in range(items - 1 - i):
            cosine = products[uint64(others[j])] * (own * theirs[j])
            level = (cosine + 1.5) * steps + 0.5 if abs(cosine) < 1.25 else 0.0  # NaN: no such item
            out[j] = uint64(np.int64(level)) << uint64(shift) | uint64(start + j)
        start += items - 1 - i


def centred_ranks(
    keys: np.ndarray, shift: int, keep: np.ndarray | None, size: int, out: np.ndarray
) -> float:
    """Returns the sum of the squared ranks."""
    bits = None if keep is None else np.packbits(keep, bitorder="little")  # which stay in the cache
    return _centred_ranks(keys, shift, bits, size, out)


@njit(nogil=True, inline="always")
def _bit(bits: np.ndarray, at: np.uint64) -> np.int64:
    return np.int64(bits[at >> uint64(3)] >> (at & uint64(7))) & 1


@njit(nogil=True, cache=True)
def _centred_ranks(
    keys: np.ndarray, shift: int, keep: np.ndarray | None, size: int, out: np.ndarray
) -> float:
    low = uint64((1 << shift) - 1)
    centre, below, tied, start = (size - 1) / 2, np.int64(0), 0.0, 0
    while start < len(keys):
        stop, last = start + 1, keys[start] | low
        while stop < len(keys) and keys[stop] <= last:
            stop += 1
        if stop == start + 1:
            pair = keys[start] & low
            count = np.int64(1) if keep is None else _bit(keep, pair)
            out[pair] = count * (below - centre)
        else:
            count = np.int64(0)
            for key in keys[start:stop]:
                count += 1 if keep is None else _bit(keep, key & low)
            rank = below + (count - 1) / 2 - centre
            for key in keys[start:stop]:
                out[key & low] = rank if keep is None else rank * _bit(keep, key & low)
            tied += float(count) ** 3 - count
        below += count
        start = stop
    return (float(size) ** 3 - size - tied) / 12


@njit(nogil=True, cache=True)
def gather_permuted(
    matrices: np.ndarray, orders: np.ndarray, first: int, last: int, out: np.ndarray
) -> None:
    """out[g, p] = rows first to last of the triangle of matrices[g], with items in orders[p].

    Each row comes from main memory, so the next order's row is fetched while one is gathered.
    """
    items = orders.shape[1]
    for g in range(len(matrices)):
        start = 0
        for i in range(first, last):
            count = items - 1 - i
            whole = count - count % STRIDE
            ahead = items * STRIDE // max(whole, STRIDE) + 1  # of the next row, for each stride
            for p in range(len(orders)):
                values, others = matrices[g, orders[p, i]], orders[p, i + 1 :]
                following = matrices[g, orders[min(p + 1, len(orders) - 1), i]]
                target, fetched, due = out[g, p, start:], 0, 0
                for j in range(0, whole, STRIDE):
                    due = min(items, due + ahead)
                    while fetched < due:
                        prefetch(following, fetched)
                        fetched += LINE
                    for k in range(STRIDE):
                        target[uint64(j + k)] = values[uint64(others[uint64(j + k)])]
                for j in range(whole, count):
                    target[j] = values[uint64(others[j])]
            start += count
