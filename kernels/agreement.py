"""How brains agree with each other: noise ceilings, windows, and pictures of their ranks."""

import numpy as np

from brainsweep.kernels.arrays import namespace, spread, to_host
from brainsweep.kernels.ranks import SortedPairs, Subset, pair_numbers
from brainsweep.kernels.rsa import Brains, inner_products, rank_all

PICTURE = 150  # items


def noise_ceilings(brains: Brains) -> tuple[np.ndarray, np.ndarray]:
    """(brains, 2) lower and upper bounds, and a picture of the pooled ranks.

    A bound is a subject's rho with the mean ranks of the others, or of all (Nili et al. 2014).
    A pair that none of those has takes the middle rank.
    """
    xp = namespace(brains.like)
    total, counts = xp.zeros(brains.pairs), xp.zeros(brains.pairs, dtype=np.int32)
    for turn in brains.turns():
        for group in turn:
            for ranks in group.ranks:
                total += ranks.astype(np.float64) / group.subset.size
                counts += 1 if group.subset.keep is None else group.subset.keep
    pooled, bounds = total / counts.clip(1, None), np.full((len(brains.responses), 2), np.nan)
    everyone = SortedPairs(pooled)

    for turn in brains.turns() if len(bounds) > 1 else ():
        for group in turn:
            for member, own, norm in zip(group.members, group.ranks, group.norms, strict=True):
                others = total - own.astype(np.float64) / group.subset.size
                orders = [SortedPairs(others / (counts - 1).clip(1, None)), everyone]
                ranks = brains.room(2)
                norms = to_host(rank_all(orders, group.subset, ranks) * norm)
                with np.errstate(invalid="ignore"):
                    bounds[member] = to_host(inner_products(own[None], ranks)[0]) / norms
    return bounds, picture(everyone, brains.count)


def mutual_scores(brains: Brains) -> np.ndarray:
    """(brains, brains): rho among the items that all of them have."""
    count, (group, *_) = len(brains.responses), next(brains.turns())
    ranks, norms = group.ranks, group.norms
    if len(group.members) < count:
        subset = Subset.of(np.all(brains.present, axis=0), brains.like)
        ranks = brains.room(count)
        norms = rank_all(spread(brains.sort_brain, range(count), brains.like), subset, ranks)
    with np.errstate(invalid="ignore"):
        return to_host(inner_products(ranks, ranks)) / to_host(norms[:, None] * norms)


def picture(order: SortedPairs, items: int) -> np.ndarray:
    """Ranks from 0 to 1 among all pairs, shown for evenly spaced items. The diagonal is NaN."""
    xp, pairs = namespace(order.keys), len(order.keys)
    ranks = xp.empty(pairs, dtype=np.float32)
    order.rank(Subset(None, pairs), ranks)
    shown = np.linspace(0, items - 1, min(items, PICTURE)).astype(int)
    first, second = np.triu_indices(len(shown), 1)
    values = to_host(ranks[xp.asarray(pair_numbers(shown[first], shown[second], items))])
    image = np.full((len(shown), len(shown)), np.nan, dtype=np.float16)
    image[first, second] = image[second, first] = values / pairs + 0.5
    return image
