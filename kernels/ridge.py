"""Ridge regression at many penalties from one decomposition, with exact leave-one-out errors."""

from brainsweep.kernels.arrays import Array, namespace


def components(x: Array) -> tuple[Array, Array]:
    """Each principal component's sum of squares, rising, and the (rows, components) scores."""
    eigh = namespace(x).linalg.eigh
    if len(x) <= x.shape[1]:
        power, vectors = eigh(x @ x.T)
        return power, vectors * power.clip(0, None) ** 0.5
    power, vectors = eigh(x.T @ x)
    return power, x @ vectors


class Ridge:
    """The caller has removed any unpenalised columns, such as the mean, from `x` and the targets.

    `leverage` is what those columns give each row.
    """

    def __init__(self, x: Array, penalties: Array, leverage: Array | float) -> None:
        self._x, self._penalties = x, penalties
        power, self._scores = components(x)
        self._shrink = 1 / (power + penalties[:, None])  # (penalties, components)
        self._left = (1 - leverage - self._shrink @ (self._scores**2).T).clip(1e-12, None)

    def weights(self, y: Array, *, together: bool = False) -> Array:
        """(features, targets), at each target's best penalty, or at the best for all together."""
        shrunk = self._shrink[:, None] * (y.T @ self._scores)  # (penalties, targets, components)
        fitted = shrunk.reshape(-1, shrunk.shape[2]) @ self._scores.T  # one product, not many
        residuals = y.T - fitted.reshape(len(shrunk), -1, len(y))
        errors = ((residuals / self._left[:, None]) ** 2).sum(axis=2)  # (penalties, targets)
        best = (errors.sum(axis=1, keepdims=True) if together else errors).argmin(axis=0)
        chosen = residuals[best, namespace(y).arange(y.shape[1])]
        return self._x.T @ (chosen.T / self._penalties[best])
