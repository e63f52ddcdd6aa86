"""Sorts 64-bit keys in place on the CPU, by dealing them into bins of equal width.

Similarities are spread smoothly, so two or three deals leave about one key to a bin. NumPy's own
sort compares keys instead, and its AVX-512 version takes ten times as long on Zen 4.
"""

from itertools import pairwise

import numpy as np
from numba import njit, uint64

from brainsweep.kernels.arrays import spread

WAYS = 512  # bins that can be filled at once from main memory
CACHED = 1 << 15  # keys that stay in a core's cache, with a copy and a bin each
FEW = 24  # keys that insertion sorts quickly
SHARED_FROM = 1 << 22  # keys that are worth several threads
ONE = np.uint64(1)


def sort(keys: np.ndarray) -> None:
    if len(keys) < SHARED_FROM:
        _sort(keys)
    else:
        spread(_sort, [keys[start:stop] for start, stop in pairwise(_split(keys))], keys)


@njit(nogil=True, cache=True)
def _sort(whole: np.ndarray) -> None:
    spare, table = np.empty(CACHED, np.uint64), np.empty(CACHED + 1, np.uint32)
    spans = [(0, len(whole))]
    while spans:
        start, stop = spans.pop()
        keys = whole[start:stop]
        if len(keys) <= FEW:
            for at in range(1, len(keys)):
                _insert(keys, uint64(at), keys[at])
        elif len(keys) > CACHED or not _sorted_in_cache(keys, spare, table):
            edges = _split(keys)
            for at in range(len(edges) - 1):
                if 1 < edges[at + 1] - edges[at] < len(keys):  # equal keys fill one bin
                    spans.append((start + edges[at], start + edges[at + 1]))


@njit(nogil=True)
def _bins(keys: np.ndarray, table: np.ndarray) -> tuple[np.uint64, np.uint64, np.ndarray, int]:
    """A key's bin is (key − low) >> shift. Returns those two, the bins' edges, and the most in one.

    The edges are the first part of `table`, whose length bounds the number of bins.
    """
    low = high = keys[0]
    for at in range(len(keys)):
        low, high = min(low, keys[at]), max(high, keys[at])
    shift = uint64(0)
    while (high - low) >> shift >= uint64(len(table) - 1):
        shift += ONE
    edges = table[: np.int64((high - low) >> shift) + 2]
    edges[:] = 0
    ends, total, most = edges[1:], 0, 0
    for at in range(len(keys)):
        ends[(keys[at] - low) >> shift] += 1
    for at in range(len(ends)):
        total, most = total + ends[at], max(most, ends[at])
        ends[at] = total
    return low, shift, edges, most


@njit(nogil=True, cache=True)
def _split(keys: np.ndarray) -> np.ndarray:
    """Move each key into its bin, and return the bins' edges.

    The key that a swap displaces waits for the next sweep, so that no swap depends on the last.
    """
    low, shift, edges, _ = _bins(keys, np.empty(min(WAYS, len(keys) // 4) + 1, np.uint32))
    heads, unplaced = edges[:-1].copy(), True
    while unplaced:
        unplaced = False
        for own in range(len(heads)):
            for at in range(uint64(heads[own]), uint64(edges[own + 1])):
                key = keys[at]
                to = _next_place(heads, (key - low) >> shift)
                keys[at], keys[to] = keys[to], key
            unplaced |= heads[own] < edges[own + 1]
    return edges


@njit(nogil=True)
def _sorted_in_cache(keys: np.ndarray, spare: np.ndarray, table: np.ndarray) -> bool:
    """False, with nothing moved, if the keys crowd into a bin."""
    low, shift, heads, most = _bins(keys, table[: len(keys) + 1])
    if most > FEW:
        return False
    for at in range(len(keys)):
        spare[_next_place(heads, (keys[at] - low) >> shift)] = keys[at]
    # The three largest so far wait in registers, which mends most bins without a branch.
    a, b = min(spare[0], spare[1]), max(spare[0], spare[1])
    b, c = min(b, spare[2]), max(b, spare[2])
    a, b = min(a, b), max(a, b)
    for at in range(3, len(keys)):
        key, c = min(c, spare[at]), max(c, spare[at])
        key, b = min(b, key), max(b, key)
        key, a = min(a, key), max(a, key)
        _insert(keys, uint64(at - 3), key)
    keys[-3], keys[-2], keys[-1] = a, b, c
    return True


@njit(nogil=True, inline="always")
def _next_place(heads: np.ndarray, own: np.uint64) -> np.uint64:
    place = uint64(heads[own])
    heads[own] = place + ONE
    return place


@njit(nogil=True, inline="always")
def _insert(keys: np.ndarray, at: np.uint64, key: np.uint64) -> None:
    """Put the key among the sorted ones before `at`, which move up to make room."""
    while at > 0 and keys[at - ONE] > key:
        keys[at] = keys[at - ONE]
        at -= ONE
    keys[at] = key
