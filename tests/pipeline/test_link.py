"""The link's statistics against other formulas for them, its error rates, and its verdicts."""

from itertools import product

import curves
import numpy as np
import pingouin
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from brainsweep.pipeline import schemas
from brainsweep.pipeline.stats.correlations import spearman
from brainsweep.pipeline.stats.depth import beyond_depth, serial_p
from brainsweep.pipeline.stats.layers import Scores
from brainsweep.pipeline.stats.link import drop_pairings, link_table

HEADLINE = {"model": "m", "window": "w", "manipulation": "noise", "size": 0.5, "metric": "rouge1"}


def links(rsa, drop, perplexity=None, partial=None, null_sd=0.001):
    """Two subjects whose mean is `rsa`, from layer 0. The last drop is that of `all`."""
    rng, scores = np.random.default_rng(0), []
    for measure, curve in (("score", rsa), ("partial_score", rsa if partial is None else partial)):
        null = np.vstack([curve, rng.normal(0, null_sd, (999, len(rsa)))])[:, None]
        values = (curve + np.outer([-1, 1], range(len(rsa))))[None, :, None]
        scores.append(Scores("m", "trained", "passage", measure, ["w"], values, null))
        scores.append(Scores("m", "untrained-0", "passage", measure, ["w"], -values, None))
    perplexity = rng.random(len(drop)) if perplexity is None else perplexity
    lesions = [
        HEADLINE | {"layer": layer, "perplexity": p} | {f"{m}_drop": d for m in schemas.METRICS}
        for layer, d, p in zip([*range(1, len(drop)), None], drop, perplexity, strict=True)
    ]
    rows = link_table(drop_pairings(scores, schemas.table("sweep", lesions)), HEADLINE).to_pylist()
    return rows, scores[0].null[:, 0, 1:]


@given(seed=st.integers(0, 999), layers=st.integers(10, 24))
def test_the_link_pairs_each_lesion_with_that_layers_output(seed, layers):
    rsa, drop, perplexity = np.random.default_rng(seed).standard_normal((3, layers + 1))
    (row, *others), null = links(rsa, drop, perplexity)
    x, y, z = rsa[1:], drop[:-1], perplexity[:-1]
    assert (row["rho"], row["p"]) == pytest.approx(tuple(stats.spearmanr(x, y)))
    expected = stats.spearmanr(*(v - np.polyval(np.polyfit(z, v, 1), z) for v in (x, y)))
    assert (row["rho_given_perplexity"], row["p_given_perplexity"]) == pytest.approx(
        tuple(expected)
    )
    precision = np.linalg.inv(stats.spearmanr(np.c_[x, y, range(layers)]).statistic)
    partial = -precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])
    assert row["rho_given_depth"] == pytest.approx(partial, abs=1e-9)
    mismatched = stats.pearsonr(stats.rankdata(null, axis=1), stats.rankdata(y), axis=1).statistic
    assert row["p_null"] == np.mean(mismatched >= row["rho"] - 1e-9)
    assert (row["headline"], row["p_holm"], row["n_draws"]) == (True, row["p"], 1)
    corrected = pingouin.multicomp([other["p"] for other in others], method="holm")[1]
    assert [other["p_holm"] for other in others] == pytest.approx(corrected)


def test_few_layers_have_an_exact_p():
    x, y = np.array([1.0, 2, 3, 4, 5, 6]), np.array([1.0, 3, 2, 4, 4, 9])
    exact = stats.permutation_test(
        (x,),
        lambda own: abs(stats.spearmanr(own, y)[0]),
        permutation_type="pairings",
        alternative="greater",
    )
    assert (spearman(x, y)[1], spearman(x[:3], -x[:3])[1]) == pytest.approx((exact.pvalue, 1 / 3))


def test_what_is_undefined_is_null():
    rising = np.arange(7.0) ** 2
    row = links(rising, rising, rising + 1)[0][0]
    assert (row["rho"], row["rho_given_depth"]) == (pytest.approx(1), None)
    assert links(rising, np.zeros(7), rising)[0][0]["rho"] is None
    assert links(rising[:3], rising[:3], rising[:3])[0][0]["rho"] is None


def bartlett_freedom(x, y, controls):
    n = len(x)
    a, b = (np.correlate(v, v, "full")[n : n + 3] / n for v in map(stats.zscore, (x, y)))
    return min(n, n / (1 + 2 * a @ b)) - 2 - controls


def bartlett_p(x, y, controls):
    """From the beta distribution of Pearson's r."""
    half = bartlett_freedom(x, y, controls) / 2
    return stats.beta(half, half, -1, 2).sf(stats.pearsonr(x, y).statistic)


def test_bartletts_freedom_follows_from_the_autocorrelations():
    x, y = np.random.default_rng(3).standard_normal((2, 30)).cumsum(axis=1)
    assert bartlett_freedom(x, y, 1) < 10
    assert serial_p(np.stack([x, y]), 1) == pytest.approx(bartlett_p(x, y, 1))


@pytest.mark.parametrize("seed", range(4))
def test_p_depth_equals_a_regression_on_every_hump_and_step(seed):
    rng, depth = np.random.default_rng(seed), np.arange(1.0, 15)
    shared = rng.standard_normal(14) + 3 * np.exp(-((depth - 5) ** 2) / 4) * (seed % 2)
    both = shared[:, None] + rng.normal(0, 0.6, (14, 2)) + depth[:, None]
    lefts = []
    for centre, width in product(np.linspace(1, 14, 105), np.geomspace(0.3, 3.5, 24)):
        z = (depth - centre) / width
        for shape in (np.exp(-z * z / 2), np.tanh(z)):
            design = np.column_stack([np.ones(14), depth, shape])
            lefts.append((both - design @ np.linalg.lstsq(design, both)[0]).T)
    worst = min(lefts, key=lambda left: np.corrcoef(left)[0, 1])
    bends = stats.rankdata(np.diff(both, 2, axis=0), axis=0).T
    expected = max(bartlett_p(*worst, 2), bartlett_p(*bends, 0))
    assert beyond_depth(*both.T, depth) == pytest.approx(expected, rel=1e-6)


def test_a_line_stays_a_line_when_layers_are_unevenly_spaced():
    depth, rng = (
        np.array([1, 2, 3, 6, 7, 10, 11, 12, 18, 19, 20, 24, 30, 31]),
        np.random.default_rng(0),
    )
    p = [beyond_depth(*(depth + rng.normal(0, 0.2, (2, 14))), depth) for _ in range(200)]
    assert np.mean(np.array(p) <= 0.025) < 0.03


@pytest.mark.parametrize("kind", curves.UNLINKED)
def test_curves_with_no_link_seldom_pass(kind):
    assert curves.rates(kind, 24)[1] <= 0.07


def test_a_true_link_passes():
    assert curves.rates("are linked layer by layer", 24)[2] >= 0.8


def test_each_verdict():
    rng = np.random.default_rng(0)
    depth, (own, other, third) = np.linspace(0.05, 0.2, 25), rng.normal(0, 0.02, (3, 25))
    rsa, drop = depth + own, np.roll(depth + own + third / 5, -1)
    cases = {
        "supported": [links(rsa, drop)],
        "too_little_data": [links(rsa[:10], drop[:10]), links(rsa, drop, partial=rsa * np.nan)],
        "no_link": [links(rsa, -drop), links(rsa, np.zeros(25)), links(rsa, drop, null_sd=1)],
        "not_separable_from_depth": [links(depth + other, drop)],
        "explained_by_confounds": [links(rsa, drop, partial=p) for p in (rsa / 20, depth + other)],
    }
    for verdict, found in cases.items():
        assert [rows[0]["verdict"] for rows, _ in found] == [verdict] * len(found)
