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
        absent = np.zeros_like(present)
        rows = [(present if has else absent)[item + 1 :] for item, has in enumerate(present)]
        return cls(namespace(like).asarray(np.concatenate(rows).view(np.uint8)), size)


def upper_triangle(items: int, like: Array) -> Array:
    """(items, items) bool. Indexing by it lists pairs in the order that ranks use."""
    index = namespace(like).arange(items)
    return index[:, None] < index


def pair_numbers(first: Array, second: Array, items: int) -> Array:
    """The place in that order of each pair of items, given with the lower one first."""
    return first * (2 * items - first - 3) // 2 + second - 1


class SortedPairs:
    """Each pair as one 64-bit key, its similarity above its number, so a plain sort orders both."""

    def __init__(self, source: Rsm | Array) -> None:
        """`source` may also be (pairs,) values from −1 to 1."""
        pairs = pair_count(len(source.row)) if isinstance(source, Rsm) else len(source)
        self.shift = pairs.bit_length()
        steps = 2.0 ** (min(VALUE_BITS, 64 - self.shift) - 2)
        if isinstance(source, Rsm):
            self.keys = keys = namespace(source.gram).empty(pairs, dtype=np.uint64)
            pair_kernels(keys).pack(source.gram, source.scale, source.row, steps, self.shift, keys)
        else:
            levels = ((source + 1.5) * steps + 0.5).astype(np.uint64) << np.uint64(self.shift)
            self.keys = levels | namespace(source).arange(pairs, dtype=np.uint64)
        pair_kernels(self.keys).sort(self.keys)

    def rank(self, subset: Subset, out: Array) -> Array:
        """Fill (pairs,) float32 with centred ranks, zero outside the subset; return their norm."""
        kernels = pair_kernels(self.keys)
        return kernels.centred_ranks(self.keys, self.shift, subset.keep, subset.size, out) ** 0.5
