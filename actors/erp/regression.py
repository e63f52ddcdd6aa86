"""The baselines' regressions, in float64."""

import numpy as np

from brainsweep.kernels.ridge import Ridge

PENALTIES = np.logspace(-3, 3, 25)  # times a word's mean squared norm


def with_intercept(covariates: np.ndarray, train: np.ndarray) -> np.ndarray:
    """(rows, covariates + 1). A missing value becomes the mean of the training rows."""
    known = ~np.isnan(covariates)
    means = np.nansum(covariates[train], axis=0) / known[train].sum(axis=0).clip(min=1)
    return np.column_stack([np.where(known, covariates - means, 0), np.ones(len(covariates))])


def regress(
    free: np.ndarray, signals: np.ndarray, train: np.ndarray, penalised: np.ndarray | None = None
) -> np.ndarray:
    """(rows, signals): each column as predicted from the training rows that have a value for it.

    `free` (rows, covariates) gets least squares. `penalised` (rows, features) gets each signal's
    best ridge penalty by leave-one-out error.
    """
    free, predicted = with_intercept(free, train), np.zeros(signals.shape)
    alike: dict[bytes, list[int]] = {}  # signals that lack the same words share the work
    for column, known in enumerate(~np.isnan(signals[train].T)):
        alike.setdefault(known.tobytes(), []).append(column)
    for columns in alike.values():
        rows = train[~np.isnan(signals[train, columns[0]])]
        actual, inverse = signals[np.ix_(rows, columns)], np.linalg.pinv(free[rows])
        part = np.zeros((len(free), len(columns)))
        if penalised is not None and len(rows) > free.shape[1]:
            part = penalised @ _ridge(penalised[rows], actual, free[rows], inverse)
        predicted[:, columns] = part + free @ (inverse @ (actual - part[rows]))
    return predicted


def _ridge(x: np.ndarray, y: np.ndarray, free: np.ndarray, inverse: np.ndarray) -> np.ndarray:
    """(features, signals) weights, from what the free columns leave of x and y."""
    x, y = x - free @ (inverse @ x), y - free @ (inverse @ y)
    penalties = PENALTIES * ((x**2).sum() / len(x) or 1)
    return Ridge(x, penalties, (free * inverse.T).sum(axis=1)).weights(y)
