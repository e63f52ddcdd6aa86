"""Group-mean RSA under permutations of the items, with no further sort.

Permuting items permutes ranks, and the mean over subjects is linear in their normalised ranks.
So each group becomes one matrix, and each permutation one gather and a share of a matrix product.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from brainsweep.kernels.arrays import Array, namespace, on_gpu, pair_kernels, spread, to_host
from brainsweep.kernels.ranks import Subset, pair_count, upper_triangle
from brainsweep.kernels.rsa import MEMORY, Brains


def permuted_means(
    brains: Brains,
    groups: Sequence[int],
    layers: Sequence[Array],
    orders: np.ndarray,
    memory: int = MEMORY,
) -> np.ndarray:
    """(permutations, groups, layers): mean rho when brain item orders[p, i] meets layer item i.

    `groups` numbers each brain's group from 0. Where a brain lacks items, a layer keeps its ranks
    among all pairs and is not ranked again for each permuted subset.
    """
    xp = namespace(brains.like)
    matrices = _mean_ranks(brains, np.asarray(groups))
    orders = xp.ascontiguousarray(xp.asarray(orders, dtype=np.int32))
    at_once = max(1, memory // 2 // (4 * brains.pairs))
    blocks = [range(len(layers))[s : s + at_once] for s in range(0, len(layers), at_once)]
    products = [_products(matrices, _unit_ranks(brains, layers, b), orders) for b in blocks]
    return np.concatenate(products, axis=2).transpose(1, 0, 2)


def _mean_ranks(brains: Brains, groups: np.ndarray) -> Array:
    """(groups, items, items): the mean of each group's ranks, scaled so that products are rho."""
    xp = namespace(brains.like)
    sizes = np.bincount(groups)
    means = xp.zeros((len(sizes), brains.pairs), dtype=np.float32)
    for turn in brains.turns():
        for ranked in turn:
            own = groups[ranked.members]
            weights = (np.arange(len(sizes))[:, None] == own) / sizes[own]
            weights *= (brains.pairs / ranked.subset.size) ** 0.5
            means += (xp.asarray(weights) / ranked.norms).astype(np.float32) @ ranked.ranks
    matrices = xp.zeros((len(sizes), brains.count, brains.count), dtype=np.float32)
    upper = upper_triangle(brains.count, brains.like)
    for matrix, mean in zip(matrices, means, strict=True):
        matrix[upper] = mean
    return xp.ascontiguousarray(matrices + matrices.transpose(0, 2, 1))


def _unit_ranks(brains: Brains, layers: Sequence[Array], block: range) -> Array:
    ranks = namespace(brains.like).empty((len(block), brains.pairs), dtype=np.float32)

    def rank(index: int) -> None:
        row = ranks[index - block.start]
        row /= brains.sort_layer(layers[index], index).rank(Subset(None, brains.pairs), row)

    spread(rank, block, ranks)
    return ranks


def _products(matrices: Array, ranks: Array, orders: Array) -> np.ndarray:
    """(groups, permutations, layers), in tiles of the triangle that stay in the cache."""
    xp, (groups, items, _) = namespace(ranks), matrices.shape
    tile, batch = (1 << 18, 256) if on_gpu(ranks) else (1 << 12, 128)
    starts = pair_count(items) - np.array([pair_count(items - i) for i in range(items)])
    edges = np.unique([*np.searchsorted(starts, range(0, starts[-1], tile)), items - 1]).tolist()

    def multiply(first_order: int) -> np.ndarray:
        chosen = orders[first_order : first_order + batch]
        total = xp.zeros((groups * len(chosen), len(ranks)))
        buffer = xp.empty(len(total) * (tile + items), dtype=np.float32)
        for first, last in pairwise(edges):
            part = ranks[:, starts[first] : starts[last]]
            gathered = buffer[: len(total) * part.shape[1]].reshape(groups, len(chosen), -1)
            pair_kernels(ranks).gather_permuted(matrices, chosen, first, last, gathered)
            total += gathered.reshape(len(total), -1) @ part.T
        return to_host(total).reshape(groups, len(chosen), -1)

    return np.concatenate(spread(multiply, range(0, len(orders), batch), ranks), axis=1)
