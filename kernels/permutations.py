"""Group-mean RSA under permutations of the items, with no further sort.

Permuting items permutes ranks, and the mean over subjects is linear in their normalised ranks.
So each group becomes one matrix, and each permutation one gather and a share of a matrix product.
"""

from collections.abc import Iterable, Sequence
from itertools import islice, pairwise, product

import numpy as np

from brainsweep.kernels.arrays import Array, namespace, on_gpu, pair_kernels, spread, to_host
from brainsweep.kernels.controls import Controls
from brainsweep.kernels.ranks import Subset, pair_count, upper_triangle
from brainsweep.kernels.rsa import Brains, Ranked

TASKS = 32  # enough to keep a large machine's threads busy


def block_orders(blocks: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """(1 + count, items): the items in order, then with their numbered blocks shuffled whole."""
    places = rng.random((count, blocks.max() + 1))[:, blocks]
    return np.vstack([np.arange(len(blocks)), places.argsort(axis=1, kind="stable")])


def permuted_means(
    brains: Brains,
    groups: Sequence[int],
    layers: Sequence[Array],
    orders: np.ndarray,
    controls: Controls | None = None,
) -> np.ndarray:
    """(permutations, groups, layers): mean rho when brain item orders[p, i] meets layer item i.

    `groups` numbers each brain's group from 0. Where a brain lacks items, a layer keeps its ranks
    among all pairs and is not ranked again for each permuted subset. With `controls`, what they
    leave of the brains is permuted against what they leave of the layers.
    """
    xp, remove = namespace(brains.like), controls.remove if controls else lambda ranked: ranked
    everyone = (remove(ranked) for turn in brains.turns() for ranked in turn)
    matrices = _mean_ranks(brains, everyone, np.asarray(groups))
    orders = xp.ascontiguousarray(xp.asarray(orders, dtype=np.int32))
    at_once, products = max(1, brains.memory // 2 // (8 * brains.pairs)), []
    for start in range(0, len(layers), at_once):
        ranked = remove(_ranked(brains, layers, range(len(layers))[start : start + at_once]))
        with np.errstate(invalid="ignore", divide="ignore"):
            products.append(_products(matrices, ranked.ranks, orders) / to_host(ranked.norms))
    return np.concatenate(products, axis=2).transpose(1, 0, 2)


def _mean_ranks(brains: Brains, everyone: Iterable[Ranked], groups: np.ndarray) -> Array:
    """(groups, items, items): the mean of each group's ranks, scaled so that products are rho."""
    xp = namespace(brains.like)
    sizes = np.bincount(groups)
    means = xp.zeros((len(sizes), brains.pairs), dtype=np.float32)
    for ranked in everyone:
        own, norms = groups[ranked.members], to_host(ranked.norms)
        weights = (np.arange(len(sizes))[:, None] == own) / sizes[own]
        weights *= (brains.pairs / ranked.subset.size) ** 0.5 / np.where(norms > 0, norms, np.inf)
        means += xp.asarray(weights, dtype=np.float32) @ ranked.ranks
    matrices = xp.zeros((len(sizes), brains.count, brains.count), dtype=np.float32)
    upper = upper_triangle(brains.count, brains.like)
    for matrix, mean in zip(matrices, means, strict=True):
        matrix[upper] = matrix.T[upper] = mean
    return matrices


def _ranked(brains: Brains, layers: Sequence[Array], block: range) -> Ranked:
    xp, subset = namespace(brains.like), Subset(None, brains.pairs)
    ranks, norms = brains.room(len(block)), xp.empty(len(block))

    def rank(at: int) -> None:
        norms[at] = brains.sort_layer(layers[block[at]], block[at]).rank(subset, ranks[at])

    spread(rank, range(len(block)), ranks)
    return Ranked(list(block), subset, ranks, norms)


def _products(matrices: Array, ranks: Array, orders: Array) -> np.ndarray:
    """(groups, permutations, layers), in tiles of the triangle that stay in the cache."""
    xp, (groups, items, _) = namespace(ranks), matrices.shape
    tile, batch = (1 << 18, 256) if on_gpu(ranks) else (1 << 12, 128)
    starts = pair_count(items) - np.array([pair_count(items - i) for i in range(items)])
    edges = np.unique([*np.searchsorted(starts, range(0, starts[-1], tile)), items - 1]).tolist()

    firsts = range(0, len(orders), batch)
    shares = 1 if on_gpu(ranks) else -(-TASKS // len(firsts))  # of the tiles, if orders are few

    def multiply(task: tuple[int, int]) -> np.ndarray:
        first_order, share = task
        chosen = orders[first_order : first_order + batch]
        total = xp.zeros((groups * len(chosen), len(ranks)))
        buffer = xp.empty(len(total) * (tile + items), dtype=np.float32)
        for first, last in islice(pairwise(edges), share, None, shares):
            part = ranks[:, starts[first] : starts[last]]
            gathered = buffer[: len(total) * part.shape[1]].reshape(groups, len(chosen), -1)
            pair_kernels(ranks).gather_permuted(matrices, chosen, first, last, gathered)
            total += gathered.reshape(len(total), -1) @ part.T
        return to_host(total).reshape(groups, len(chosen), -1)

    parts = spread(multiply, list(product(firsts, range(shares))), ranks)
    sums = [np.sum(parts[at : at + shares], axis=0) for at in range(0, len(parts), shares)]
    return np.concatenate(sums, axis=1)
