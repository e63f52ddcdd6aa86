"""Other ways to compare brains with layers. Each gives (brains, layers) scores."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from brainsweep.kernels.arrays import Array, namespace, spread, to_host
from brainsweep.kernels.ranks import SortedPairs, Subset, upper_triangle
from brainsweep.kernels.ridge import Ridge, components
from brainsweep.kernels.rsa import Brains, inner_products
from brainsweep.kernels.rsm import Rsm

FOLDS, TARGETS = 5, 20
PENALTIES = 10.0 ** np.arange(-2, 7.5, 0.5)


class _Values:
    """Stands in for sorted pairs, with centred distances in place of ranks."""

    def __init__(self, rsm: Rsm) -> None:
        self._values = rsm.distances()[upper_triangle(len(rsm.row), rsm.gram)] / (rsm.unit or 1)

    def rank(self, subset: Subset, out: Array) -> Array:
        kept = slice(None) if subset.keep is None else subset.keep.view(bool)
        centred = self._values[kept] - self._values[kept].mean()
        out[:] = 0
        out[kept] = centred
        return (centred @ centred) ** 0.5


def pearson(brains: Brains, layers: Sequence[Array]) -> np.ndarray:
    plain = Brains(
        brains.responses, brains.items, brains.memory // 2, geometry=brains.geometry, order=_Values
    )
    return plain.scores(layers)


def rho_a(brains: Brains, layers: Sequence[Array]) -> np.ndarray:
    """The expected Spearman's rho when ties are broken at random."""
    scores = np.empty((len(brains.responses), len(layers)))
    for own, other in brains.meetings(layers):
        products, size = to_host(inner_products(own.ranks, other.ranks)), float(own.subset.size)
        scores[np.ix_(own.members, other.members)] = products * 12 / (size**3 - size)
    return scores


def tau_a(brains: Brains, layers: Sequence[Array]) -> np.ndarray:
    """Kendall's: concordant minus discordant pairs of pairs, over all of them. On the CPU."""
    from brainsweep.kernels.kendall import concordance, levels

    def on_host(order: SortedPairs) -> tuple[np.ndarray, int]:
        return to_host(order.keys), order.shift

    host, scores = np.empty(0), np.empty((len(brains.responses), len(layers)))
    theirs = [levels(*on_host(brains.sort_layer(layer, i))) for i, layer in enumerate(layers)]
    for index, present in enumerate(brains.present):
        (keys, shift), subset = on_host(brains.sort_brain(index)), Subset.of(present, host)
        if subset.keep is not None:
            keys = keys[subset.keep[keys & np.uint64((1 << shift) - 1)].view(bool)]
        sums = spread(lambda own: concordance(keys, shift, own), theirs, host)  # noqa: B023
        scores[index] = np.array(sums) / (subset.size * (subset.size - 1) / 2)
    return scores


def _alike(brains: Brains) -> Iterator[tuple[Any, dict[int, Array]]]:
    """The items that some brains have, and those brains' features there."""
    xp = namespace(brains.like)
    for present in {mask.tobytes(): mask for mask in brains.present}.values():
        items = np.flatnonzero(present)
        rows = xp.asarray(items if brains.items is None else brains.items[items])
        members = [i for i, mask in enumerate(brains.present) if np.array_equal(mask, present)]
        yield xp.asarray(items), {i: _centred(brains, brains.responses[i][rows]) for i in members}


def _centred(brains: Brains, features: Array) -> Array:
    features = brains.geometry.scaled(features, np.ones(len(features), bool)).astype(np.float64)
    return features - features.mean(axis=0)


def cka(brains: Brains, layers: Sequence[Array]) -> np.ndarray:
    """Linear centred kernel alignment (Kornblith et al. 2019)."""

    def unit_kernel(features: Array) -> Array:
        kernel = (features @ features.T).ravel()
        return kernel / (kernel @ kernel) ** 0.5

    scores = np.empty((len(brains.responses), len(layers)))
    for items, members in _alike(brains):
        own = namespace(items).stack([unit_kernel(features) for features in members.values()])
        for index, layer in enumerate(layers):
            scores[list(members), index] = to_host(
                own @ unit_kernel(_centred(brains, layer[items]))
            )
    return scores


def encoding(brains: Brains, layers: Sequence[Array]) -> np.ndarray:
    """Out-of-fold R² of a ridge regression from a layer to the response's leading components."""
    scores = np.full((len(brains.responses), len(layers)), np.nan)
    for items, members in _alike(brains):
        xp, targets = namespace(items), list(map(_leading, members.values()))
        words = to_host(items) if brains.items is None else brains.items[to_host(items)]
        distinct, word = np.unique(words, return_inverse=True)  # a word's tokens share a fold
        held_out = [xp.asarray(word * FOLDS // len(distinct) == fold) for fold in range(FOLDS)]
        for index, layer in enumerate(layers if len(distinct) >= 2 * FOLDS else ()):
            features = layer[items].astype(np.float64)
            errors = np.sum([_ridge_errors(features, targets, out) for out in held_out], axis=0)
            scores[list(members), index] = 1 - errors[:, 0] / errors[:, 1]
    return scores


def _leading(features: Array) -> Array:
    if features.shape[1] <= TARGETS:
        return features
    return components(features)[1][:, -TARGETS:].copy()  # a view would keep them all


def _ridge_errors(features: Array, targets: list[Array], out: Array) -> np.ndarray:
    """(targets, 2): held-out squared errors of the ridge, and of the training mean.

    Features are standardised, and the penalty chosen by leave-one-out, on the training rows.
    """
    xp, deviation = namespace(features), features[~out].std(axis=0)
    scaled = (features - features[~out].mean(axis=0)) / (deviation + (deviation == 0))
    ridge, errors = Ridge(scaled[~out], xp.asarray(PENALTIES), 1 / int((~out).sum())), []
    for target in targets:
        centred = target - target[~out].mean(axis=0)
        predicted = scaled[out] @ ridge.weights(centred[~out], together=True)
        errors.append([float((e**2).sum()) for e in (centred[out] - predicted, centred[out])])
    return np.array(errors)


MEASURES: dict[str, Callable[[Brains, Sequence[Array]], np.ndarray]] = {
    measure.__name__: measure for measure in (pearson, tau_a, rho_a, cka, encoding)
}
