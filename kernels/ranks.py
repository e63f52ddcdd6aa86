"""Average ranks of an RSM's upper triangle, for any subset of items, from one sort."""

from dataclasses import dataclass

import numpy as np

from brainsweep.kernels.arrays import Array, namespace, pair_kernels
from brainsweep.kernels.rsm import Rsm

MAX_ITEMS = 40_000  # 30 bits number the pairs, which leaves 34 for the similarity
VALUE_BITS = 44  # coarse enough that float64's rounding does not split a true tie


def pair_count(items: int) -> int:
    return items * (items - 1) // 2


@dataclass(frozen=True)
class Subset:
    """The pairs among the items that one subject has."""

    keep: Array | None  # (pairs,) uint8, or None for all
    size: int

    @classmethod
    def of(cls, present: np.ndarray, like: Array) -> "Subset":
        size = pair_count(int(present.sum()))
        if present.all():
            return cls(None, size)
        xp = namespace(like)
        mask = xp.asarray(present)
        return cls((mask[:, None] & mask)[upper_triangle(len(mask), like)].view(np.uint8), size)


def upper_triangle(items: int, like: Array) -> Array:
    """(items, items) bool. Indexing by it lists pairs in the order that ranks use."""
    index = namespace(like).arange(items)
    return index[:, None] < index


class SortedPairs:
    """Each pair as one 64-bit key, its similarity above its number, so a plain sort orders both."""

    def __init__(self, rsm: Rsm) -> None:
        pairs = pair_count(len(rsm.row))
        self.shift = pairs.bit_length()
        steps = 2.0 ** (min(VALUE_BITS, 64 - self.shift) - 2)
        self.keys = namespace(rsm.gram).empty(pairs, dtype=np.uint64)
        pair_kernels(self.keys).pack(rsm.gram, rsm.scale, rsm.row, steps, self.shift, self.keys)
        self.keys.sort()

    def rank(self, subset: Subset, out: Array) -> Array:
        """Fill (pairs,) float32 with centred ranks, zero outside the subset; return their norm."""
        kernels = pair_kernels(self.keys)
        return kernels.centred_ranks(self.keys, self.shift, subset.keep, subset.size, out) ** 0.5
