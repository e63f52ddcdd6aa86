"""Partial RSA, the jackknife, nulls, ceilings and the other measures, against other libraries."""

from itertools import combinations_with_replacement

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, stats
from scipy.spatial.distance import pdist, squareform

from brainsweep.kernels import controls as module
from brainsweep.kernels.agreement import mutual_scores, noise_ceilings
from brainsweep.kernels.confounds import Confounds
from brainsweep.kernels.controls import Controls
from brainsweep.kernels.measures import MEASURES, PENALTIES
from brainsweep.kernels.permutations import block_orders, permuted_means
from brainsweep.kernels.rsa import Brains
from brainsweep.kernels.rsm import Geometry

ITEMS = 48
BLOCKS = np.repeat(np.arange(4), [9, 20, 1, 18])


def made(seed, missing=True):
    """Three brains and two layers, which share a confound and something more."""
    rng = np.random.default_rng(seed)
    graded = {"length": rng.integers(1, 7, ITEMS), "end": rng.random(ITEMS) < 0.2}
    graded = {name: values.astype(float) for name, values in graded.items()}
    classes = {"passage": BLOCKS, "again": BLOCKS, "word": rng.integers(0, 20, ITEMS)}
    shared = np.c_[graded["length"] - 3, graded["end"] * 3, rng.standard_normal(ITEMS)]
    arrays = [shared @ rng.normal(size=(3, 30)) + rng.normal(0, 2, (ITEMS, 30)) for _ in range(5)]
    arrays[3][7] = arrays[3][8] = arrays[3][30]
    for brain in arrays[: 2 * missing]:
        brain[rng.choice(ITEMS, 5)] = np.nan
    return arrays[:3], arrays[3:], Confounds(graded, classes, np.arange(ITEMS))


@pytest.fixture(scope="module")
def placed(xp):
    return lambda arrays: [xp.asarray(array) for array in arrays]


def ranked(features, keep):
    return stats.rankdata(-pdist(features[keep], "cosine").round(13))


def regressors(confounds, keep):
    i, j = (np.flatnonzero(keep)[k] for k in np.triu_indices(keep.sum(), 1))
    columns = [j - i == 1, 1 / (1 + j - i), np.log(1 + j - i)]
    for values in confounds.graded.values():
        u = stats.zscore(stats.rankdata(values))
        powers = combinations_with_replacement(range(5), 2)
        columns += [
            abs(u[i] - u[j]),
            *(u[i] ** m * u[j] ** n + u[i] ** n * u[j] ** m for m, n in powers),
        ]
    columns += [labels[i] == labels[j] for labels in confounds.classes.values()]
    return np.column_stack([np.ones(len(i)), *columns])


def residual(values, given):
    return values - given @ np.linalg.lstsq(given, values, rcond=1e-11)[0]


def test_partial_scores_are_pingouins(placed):
    pd, pingouin = pytest.importorskip("pandas"), pytest.importorskip("pingouin")
    brains, layers, confounds = made(0)
    ours = Brains(placed(brains))
    plain, partial = Controls(confounds, BLOCKS, ours.like).scores(ours, placed(layers))
    np.testing.assert_allclose(plain[0], ours.scores(placed(layers)), atol=1e-5)
    for (b, k), score in np.ndenumerate(partial[0]):
        keep = np.isfinite(brains[b][:, 0])
        given = linalg.orth(
            regressors(confounds, keep) - regressors(confounds, keep).mean(axis=0), 1e-10
        )
        frame = pd.DataFrame(given).rename(columns=str)
        both = frame.assign(x=ranked(brains[b], keep), y=ranked(layers[k], keep))
        expected = pingouin.partial_corr(both, "x", "y", list(frame))["r"].item()
        assert score == pytest.approx(expected, abs=1e-5)
    assert (partial[0] < plain[0] - 0.1).all()


@settings(max_examples=8)
@given(seed=st.integers(0, 999), memory=st.sampled_from([1, 1 << 30]))
def test_the_jackknife_drops_a_blocks_pairs_and_keeps_the_ranks(placed, seed, memory):
    brains, layers, confounds = made(seed)
    ours = Brains(placed(brains), memory=memory)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "KEPT_PAIRS", memory)
        plain, partial = Controls(confounds, BLOCKS, ours.like).scores(ours, placed(layers))
    for block, b, k in np.ndindex(plain[1:].shape):
        keep = np.isfinite(brains[b][:, 0])
        first, second = (BLOCKS[keep][at] for at in np.triu_indices(keep.sum(), 1))
        stay = (first != block) & (second != block)
        x, y, given = (v[stay] for v in (
            ranked(brains[b], keep), ranked(layers[k], keep), regressors(confounds, keep)
        ))  # fmt: skip
        assert plain[1 + block, b, k] == pytest.approx(np.corrcoef(x, y)[0, 1], abs=1e-5)
        expected = np.corrcoef(residual(x, given), residual(y, given))[0, 1]
        assert partial[1 + block, b, k] == pytest.approx(expected, abs=1e-4)


def test_the_partial_null_permutes_residuals(placed):
    brains, layers, confounds = made(1, missing=False)
    ours, keep = Brains(placed(brains)), np.ones(ITEMS, bool)
    orders = block_orders(np.arange(ITEMS) // 5, 4, np.random.default_rng(0))
    assert (orders[0] == np.arange(ITEMS)).all()
    assert ((np.diff(orders) == 1) | (orders[:, 1:] % 5 == 0)).all()
    assert len(np.unique(orders, axis=0)) == 5
    controls, given = Controls(confounds, BLOCKS, ours.like), regressors(confounds, keep)
    null = permuted_means(ours, [0, 0, 0], placed(layers), orders, controls)
    left = [squareform(residual(ranked(x, keep), given)) for x in (*brains, *layers)]
    for (p, _, k), score in np.ndenumerate(null):
        moved = [squareform(brain[orders[p]][:, orders[p]]) for brain in left[:3]]
        expected = np.mean([np.corrcoef(x, squareform(left[3 + k]))[0, 1] for x in moved])
        assert score == pytest.approx(expected, abs=1e-5)


def test_a_confounds_own_score(placed):
    brains, _, confounds = made(2, missing=False)
    ours = Brains(placed(brains[:1]))
    found = ours.scores([confounds.rsm(name, ours.like) for name in confounds.names])[0]
    theirs = [pdist(v[:, None]) for v in confounds.graded.values()]
    theirs += [pdist(v[:, None]) > 0 for v in confounds.classes.values()]
    theirs += [pdist(confounds.place[:, None])]
    expected = [stats.spearmanr(pdist(brains[0], "cosine"), d).statistic for d in theirs]
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("distance", ["cosine", "correlation", "euclidean"])
def test_each_distance_is_scipys(placed, distance, standardize):
    (brain, *_), (layer, _), _ = made(3)
    single = np.round(brain[:, :1])  # zero is a value here, and there are ties
    keep, geometry = np.isfinite(brain[:, 0]), Geometry(distance, standardize)
    ours = Brains(placed([brain * 1e-6 + 1e-5, single]), geometry=geometry)
    scale = (lambda x: stats.zscore(x, nan_policy="omit")) if standardize else np.array
    theirs = pdist(scale(layer)[keep], distance).round(11)
    own = [pdist(scale(brain * 1e-6 + 1e-5)[keep], distance), pdist(single[keep])]
    expected = [stats.spearmanr(d, theirs).statistic for d in own]
    np.testing.assert_allclose(ours.scores(placed([layer]))[:, 0], expected, atol=1e-6)
    expected = [np.corrcoef(d, theirs)[0, 1] for d in own]
    np.testing.assert_allclose(
        MEASURES["pearson"](ours, placed([layer]))[:, 0], expected, atol=1e-6
    )


def test_ceilings_and_rank_measures_are_rsatoolboxs(placed):
    rsatoolbox = pytest.importorskip("rsatoolbox")
    brains, layers, _ = made(4, missing=False)
    rdms, models = (
        rsatoolbox.rdm.RDMs(np.stack([pdist(x, "cosine").round(13) for x in own]))
        for own in (brains, layers)
    )
    ours = Brains(placed(brains))
    bounds, picture = noise_ceilings(ours)
    expected = rsatoolbox.inference.boot_noise_ceiling(rdms, method="spearman")
    np.testing.assert_allclose(bounds.mean(axis=0), expected, atol=1e-5)
    pooled = stats.rankdata(stats.rankdata(-rdms.dissimilarities, axis=1).mean(axis=0))
    np.testing.assert_allclose(picture[np.triu_indices(ITEMS, 1)], pooled / len(pooled), atol=2e-3)
    for name, method in {"tau_a": "tau-a", "rho_a": "rho-a", "pearson": "corr"}.items():
        expected = rsatoolbox.rdm.compare(rdms, models, method)
        np.testing.assert_allclose(MEASURES[name](ours, placed(layers)), expected, atol=1e-6)
    expected = rsatoolbox.rdm.compare(rdms, rdms, "spearman")
    np.testing.assert_allclose(mutual_scores(ours), expected, atol=1e-6)


def test_ceilings_pool_the_subjects_that_have_each_pair(placed):
    brains, _, _ = made(5)
    ranks = np.full((3, ITEMS * (ITEMS - 1) // 2), np.nan)
    for row, brain in zip(ranks, brains, strict=True):
        distances = pdist(brain, "cosine")
        own = stats.rankdata(distances[np.isfinite(distances)])
        row[np.isfinite(distances)] = (own - own.mean()) / len(own)
    pools = np.nanmean(ranks[1:], axis=0), np.nanmean(ranks, axis=0)
    expected = [stats.spearmanr(ranks[0], pool, nan_policy="omit").statistic for pool in pools]
    np.testing.assert_allclose(noise_ceilings(Brains(placed(brains)))[0][0], expected, atol=1e-5)
    assert np.isnan(noise_ceilings(Brains(placed(brains[:1])))[0]).all()


def test_tau_a_cka_and_encoding_with_missing_words(placed):
    pytest.importorskip("sklearn")
    from sklearn import decomposition, linear_model, pipeline, preprocessing

    (brain, *_), (layer, _), _ = made(6)
    names = ("tau_a", "cka", "encoding")
    tau, cka, r2 = (MEASURES[n](Brains(placed([brain])), placed([layer])).item() for n in names)
    keep = np.isfinite(brain[:, 0])
    x, y = layer[keep], brain[keep]
    a, b = (np.sign(d[:, None] - d) for d in (pdist(v, "cosine").round(13) for v in (x, y)))
    assert tau == pytest.approx((a * b).sum() / (len(a) * (len(a) - 1)))
    x0, y0, norm = x - x.mean(axis=0), y - y.mean(axis=0), np.linalg.norm
    assert cka == pytest.approx(norm(x0.T @ y0) ** 2 / norm(x0.T @ x0) / norm(y0.T @ y0))
    y, errors = decomposition.PCA(20).fit_transform(y), np.zeros(2)
    for fold in range(5):
        out = np.arange(len(x)) * 5 // len(x) == fold
        steps = preprocessing.StandardScaler(), linear_model.RidgeCV(PENALTIES)
        predicted = pipeline.make_pipeline(*steps).fit(x[~out], y[~out]).predict(x[out])
        errors += [((y[out] - guess) ** 2).sum() for guess in (predicted, y[~out].mean(axis=0))]
    assert r2 == pytest.approx(1 - errors[0] / errors[1])


@pytest.mark.parametrize("memory", [1, 1 << 30])
def test_some_brains_are_scored_as_if_they_were_alone(placed, memory):
    brains, layers, _ = made(6)
    everyone = Brains(placed([*brains, brains[0] ** 2]), memory=memory)
    scores = everyone.scores(placed(layers))
    np.testing.assert_allclose(
        everyone.only([3, 1]).scores(placed(layers)), scores[[3, 1]], atol=1e-6
    )
    for other in (1, 3):  # which lacks other items, and the same ones
        first, second = brains[0], [*brains, brains[0] ** 2][other]
        both = np.isfinite(first + second).all(axis=1)
        expected = stats.spearmanr(pdist(first[both], "cosine"), pdist(second[both], "cosine"))
        found = mutual_scores(everyone.only([0, other]))[0, 1]
        assert found == pytest.approx(expected.statistic, abs=1e-5)
