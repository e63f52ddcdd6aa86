"""Drops in ROUGE, paired by document, with 95% t intervals."""

import numpy as np
from scipy.special import stdtrit

MIN_DOCUMENTS = 100  # before a sweep may stop early


def _half_width(variance: np.ndarray, count: np.ndarray | int) -> np.ndarray:
    return stdtrit(count - 1, 0.975) * np.sqrt(variance / count)


def paired_drop(intact: np.ndarray, lesioned: np.ndarray) -> tuple[float, float, float]:
    """The mean of intact − lesioned, and its interval's ends: NaN for a single document."""
    drops = intact - lesioned
    half = _half_width(drops.var(ddof=1), len(drops)) if len(drops) > 1 else np.nan
    return drops.mean(), drops.mean() - half, drops.mean() + half


def first_narrow_prefix(scores: np.ndarray, width: float) -> int | None:
    """The fewest leading documents for which every interval is narrower than `width`.

    `scores` is (documents, variants, metrics), with the intact model first. A variant that has
    failed by then has no interval, and holds nothing up.
    """
    if len(scores) < MIN_DOCUMENTS:
        return None
    drops = (scores[:, :1] - scores).reshape(len(scores), -1)
    sums, squares = (power.cumsum(axis=0)[MIN_DOCUMENTS - 1 :] for power in (drops, drops**2))
    counts = np.arange(MIN_DOCUMENTS, len(scores) + 1)
    variances = (squares - sums**2 / counts[:, None]) / (counts[:, None] - 1)
    widest = np.fmax.reduce(variances, axis=1, initial=0)
    narrow = counts[2 * _half_width(widest, counts) < width]
    return int(narrow[0]) if narrow.size else None
