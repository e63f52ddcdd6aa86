"""The link: do the layers with the highest RSA lose the most ROUGE when they are lesioned?"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import stats

from brainsweep.pipeline import schemas
from brainsweep.pipeline.schemas import METRICS


@dataclass(frozen=True)
class Curves:
    """One model's layers, paired: the lesion of layer k with the RSA of layer k's output."""

    model: str
    window: str
    manipulation: str
    size: float | None
    layers: np.ndarray
    rsa: np.ndarray  # mean over subjects
    perplexity: np.ndarray
    drops: dict[str, np.ndarray]  # mean over noise seeds


def paired_curves(rsa: pa.Table, sweep: pa.Table) -> Iterator[Curves]:
    trained = rsa.filter(pc.field("weights") == "trained")
    means = trained.group_by(["model", "window", "layer"], use_threads=False)
    similarity: dict[tuple[str, str], dict[int, float]] = {}
    for row in means.aggregate([("score", "mean")]).to_pylist():
        if row["score_mean"] is not None:
            similarity.setdefault((row["model"], row["window"]), {})[row["layer"]] = row[
                "score_mean"
            ]
    lesions: dict[tuple[str, str, float | None], dict[int, list[dict[str, Any]]]] = {}
    for row in sweep.filter(pc.field("layer").is_valid()).to_pylist():
        by_layer = lesions.setdefault((row["model"], row["manipulation"], row["size"]), {})
        by_layer.setdefault(row["layer"], []).append(row)
    for (model, window), scores in similarity.items():
        for (lesioned, manipulation, size), by_layer in lesions.items():
            if lesioned != model:
                continue
            sound = [
                k for k, rows in by_layer.items() if all(r["rouge1_drop"] is not None for r in rows)
            ]
            layers = sorted(set(sound) & set(scores))
            columns = ("perplexity", *(f"{metric}_drop" for metric in METRICS))
            perplexity, *drops = (
                np.array([np.mean([row[column] for row in by_layer[k]]) for k in layers])
                for column in columns
            )
            own = np.array([scores[k] for k in layers])
            by_metric = dict(zip(METRICS, drops, strict=True))
            yield Curves(
                model, window, manipulation, size, np.array(layers), own, perplexity, by_metric
            )


def link_table(rsa: pa.Table, sweep: pa.Table) -> pa.Table:
    rows = []
    for c in paired_curves(rsa, sweep):
        for metric, drop in c.drops.items():
            row = {"model": c.model, "window": c.window, "manipulation": c.manipulation}
            row_numbers = dict(zip(("rho", "p"), spearman(c.rsa, drop), strict=True))
            row_numbers["rho_given_perplexity"] = residual_spearman(c.rsa, drop, c.perplexity)
            row_numbers["rho_given_depth"] = partial_spearman(c.rsa, drop, c.layers)
            rows.append(
                {**row, "size": c.size, "metric": metric, "n_layers": len(drop), **row_numbers}
            )
    return schemas.table("link", rows)


def spearman(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """Rho and its two-sided p. NaN with fewer than three points, or with a flat curve."""
    if len(x) < 3 or not (np.ptp(x) and np.ptp(y)):
        return np.nan, np.nan
    return tuple(stats.spearmanr(x, y))


def residual_spearman(x: np.ndarray, y: np.ndarray, control: np.ndarray) -> float:
    """Zhang et al.'s partial correlation: Spearman's rho between the residuals of two lines."""
    residuals = _residuals(x, y, control)
    return np.nan if residuals is None else spearman(*residuals)[0]


def partial_spearman(x: np.ndarray, y: np.ndarray, control: np.ndarray) -> float:
    """The partial correlation of ranks, which a control's monotone curvature does not fool."""
    residuals = _residuals(*map(stats.rankdata, (x, y, control)))
    return np.nan if residuals is None else np.corrcoef(residuals)[0, 1]


def _residuals(x: np.ndarray, y: np.ndarray, control: np.ndarray) -> np.ndarray | None:
    """(2, points), or None when there are too few points or the control leaves nothing."""
    if len(x) < 4 or not np.isfinite(control).all():
        return None
    curves = np.stack([x - x.mean(), y - y.mean()])
    line = (control - control.mean()) / (np.ptp(control) or 1)
    residuals = curves - np.outer(curves @ line, line) / (line @ line or 1)
    return residuals if (residuals.std(axis=1) > 1e-9 * curves.std(axis=1)).all() else None
