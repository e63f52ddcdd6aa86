"""The link's statistics, against other formulas for them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from brainsweep.pipeline import schemas
from brainsweep.pipeline.stats.link import link_table


def link_of(rsa, drop, perplexity):
    """Two subjects whose mean is `rsa`, which starts at layer 0, and a decoy untrained curve."""
    where = {"model": "m", "window": "w"}
    scores = [
        where | {"weights": weights, "layer": layer, "subject": str(sign), "score": score}
        for layer, own in enumerate(rsa)
        for sign in (-1, 1)
        for weights, score in (("trained", own + sign * layer), ("untrained-0", -own))
    ]
    lesions = [
        {"model": "m", "manipulation": "noise", "layer": layer, "perplexity": p}
        | {f"{metric}_drop": d for metric in schemas.METRICS}
        for layer, d, p in zip([*range(1, len(drop)), None], drop, perplexity, strict=True)
    ]
    return link_table(schemas.table("rsa", scores), schemas.table("sweep", lesions)).to_pylist()[0]


@given(seed=st.integers(0, 999), layers=st.integers(8, 24))
def test_the_link_pairs_each_lesion_with_that_layers_output(seed, layers):
    rsa, drop, perplexity = np.random.default_rng(seed).standard_normal((3, layers + 1))
    row = link_of(rsa, drop, perplexity)
    x, y, z = rsa[1:], drop[:-1], perplexity[:-1]
    assert (row["rho"], row["p"]) == pytest.approx(tuple(stats.spearmanr(x, y)))
    residuals = [v - np.polyval(np.polyfit(z, v, 1), z) for v in (x, y)]
    assert row["rho_given_perplexity"] == pytest.approx(stats.spearmanr(*residuals).statistic)
    precision = np.linalg.inv(stats.spearmanr(np.c_[x, y, range(layers)]).statistic)
    partial = -precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])
    assert row["rho_given_depth"] == pytest.approx(partial, abs=1e-9)


def test_what_is_undefined_is_null():
    rising = np.arange(7.0) ** 2
    row = link_of(rising, rising, rising + 1)
    assert (row["rho"], row["rho_given_depth"]) == (pytest.approx(1), None)
    assert link_of(rising, np.zeros(7), rising)["rho"] is None
    assert link_of(rising[:3], rising[:3], rising[:3])["rho"] is None
