"""Cosine similarity matrices whose ranks can be trusted."""

from dataclasses import dataclass

import numpy as np

from brainsweep.kernels.arrays import Array, namespace, to_host

FLOAT32_FROM_ITEMS = 256  # with fewer items, one swapped pair of ranks is visible in rho
SAMPLE = 1024
CROWDED = 1e-4  # when 1/32 of the similarities lie this close, float32 cannot order them


@dataclass(frozen=True)
class Rsm:
    """The similarity of items i and j is gram[a, b] * scale[a] * scale[b], for a, b = row[i, j].

    Items with the same features share a row, so their similarities tie exactly.
    """

    gram: Array  # (rows, rows)
    scale: Array  # (rows,) float64
    row: Array  # (items,) int64


def usable_rows(features: Array) -> np.ndarray:
    """(rows,) bool: false where a row has no direction, being all zero or not finite."""
    xp = namespace(features)
    with np.errstate(all="ignore"):
        power = to_host(xp.einsum("ij,ij->i", features, features))
    usable = np.isfinite(power) & (power > 0)
    doubtful = np.flatnonzero(~usable)  # the squares may only have overflowed or underflowed
    if doubtful.size:
        rows = features[xp.asarray(doubtful)]
        usable[doubtful] = to_host(xp.isfinite(rows).all(axis=1) & rows.any(axis=1))
    return usable


def cosine_rsm(features: Array, usable: np.ndarray, items: np.ndarray | None = None) -> Rsm:
    """The RSM of (rows, features), in float32 wherever that gives the ranks of float64.

    `items` gives each item's row, when tokens share the response to their word.
    """
    xp = namespace(features)
    row = _first_copies(features)
    row = xp.asarray(row if items is None else row[items])
    with np.errstate(all="ignore"):
        if usable.sum() >= FLOAT32_FROM_ITEMS:
            rsm = _from_products(xp.asarray(features, dtype=np.float32), row)
            if _resolves(rsm, np.flatnonzero(usable)):
                return rsm
        precise = xp.asarray(features, dtype=np.float64)
        return _from_products(precise / abs(precise).max(axis=1, keepdims=True), row)


def _from_products(features: Array, row: Array) -> Rsm:
    xp = namespace(features)
    features = xp.ascontiguousarray(features)
    gram = features @ features.T
    return Rsm(gram, gram.diagonal().astype(np.float64) ** -0.5, row)


def _resolves(rsm: Rsm, rows: np.ndarray) -> bool:
    """Whether the products are in float32's range, and far enough apart for its precision."""
    xp = namespace(rsm.gram)
    scale = to_host(rsm.scale)
    if not ((scale[rows] > 1e-15) & (scale[rows] < 1e15)).all():
        return False
    first, second = np.random.default_rng(0).choice(rows, (2, SAMPLE))
    products = to_host(rsm.gram[xp.asarray(first), xp.asarray(second)])
    sample = np.sort((products * scale[first] * scale[second])[first != second])
    lag = SAMPLE // 32
    return bool((sample[lag:] - sample[:-lag]).min() > CROWDED)


def _first_copies(features: Array) -> np.ndarray:
    """(rows,): the first row equal to each. A few columns rule out nearly every match."""
    first = np.arange(len(features))
    sketch = to_host(features[:, :: max(1, features.shape[1] // 8)]).astype(np.float64) + 0.0
    mixers = np.arange(1, 2 * sketch.shape[1], 2, dtype=np.uint64)
    bits = sketch.view(np.uint64)
    prints = ((bits ^ (bits >> np.uint64(32))) * mixers).sum(axis=1)
    _, group, sizes = np.unique(prints, return_inverse=True, return_counts=True)
    suspects = np.flatnonzero(sizes[group] > 1)
    seen: dict[bytes, int] = {}
    if suspects.size:
        rows = to_host(features[namespace(features).asarray(suspects)]) + 0.0  # −0.0 becomes 0.0
        for index, values in zip(suspects.tolist(), rows, strict=True):
            first[index] = seen.setdefault(values.tobytes(), index)
    return first
