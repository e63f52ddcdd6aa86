"""RSA against float64 SciPy, on the CPU and on CuPy (emulated, unless --device is cuda)."""

import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from oracle import scipy_rsa

import brainsweep
from brainsweep.actors.self_check import check_rsa
from brainsweep.kernels.rsa import Brains


def related(rng, items, *widths):
    common = rng.standard_normal((items, 4))
    return [
        (common @ rng.standard_normal((4, w)) + 2 * rng.standard_normal((items, w))).astype("f4")
        for w in widths
    ]


def agrees(xp, brains, layers, **options):
    found = brainsweep.rsa(
        [xp.asarray(b) for b in brains], list(map(xp.asarray, layers)), **options
    )
    expected = [[scipy_rsa(brain, layer) for layer in layers] for brain in brains]
    assert type(found) is np.ndarray
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5)


@given(
    seed=st.integers(0, 2**32 - 1),
    items=st.sampled_from([12, 13, 64, 255, 256, 330]),
    widths=st.lists(st.sampled_from([2, 3, 17, 200]), min_size=5, max_size=5),
    missing=st.sampled_from([0, 0.1, 0.4]),
    repeats=st.booleans(),
    memory=st.sampled_from([1, 1 << 20, 1 << 30]),
)
def test_scores_equal_scipys(xp, seed, items, widths, missing, repeats, memory):
    rng = np.random.default_rng(seed)
    arrays = related(rng, items, *widths)
    for array in arrays[1::2] if repeats else ():
        array[rng.integers(0, items, items // 3)] = array[rng.integers(0, 3, items // 3)]
    for brain in arrays[:2]:
        brain[rng.permutation(items)[: int(missing * items)], 0] = np.nan
    agrees(xp, arrays[:3], arrays[3:], memory=memory)


def test_subjects_who_lack_different_words_are_scored_on_their_own_in_either_order(xp):
    a, b, layer = related(np.random.default_rng(0), 10, 5, 5, 8)
    a[3], b[7] = np.nan, 0
    agrees(xp, [a, b], [layer])
    agrees(xp, [b, a], [layer])


def test_one_word_four_times_among_ten_gets_average_ranks(xp):
    brain, layer = related(np.random.default_rng(1), 10, 6, 512)
    layer[[2, 5, 9]] = layer[0]
    agrees(xp, [brain], [layer])


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x + 300,
        lambda x: x + 300 * np.where(np.arange(len(x)) % 2, 1, -1).astype("f4")[:, None],
        lambda x: x * np.float32(1e-25),
        lambda x: x * np.float32(1e25),
        lambda x: (x > 3).astype(np.int8) + np.eye(len(x), x.shape[1], dtype=np.int8),
        np.asfortranarray,
    ],
    ids=["offset", "two clusters", "tiny", "huge", "sparse counts", "column order"],
)
def test_features_that_float32_products_would_misrank(xp, change):
    brain, layer = related(np.random.default_rng(2), 300, 40, 320)
    agrees(xp, [change(brain), brain], [layer, change(layer)])


def test_tokens_share_their_words_response(xp):
    rng = np.random.default_rng(3)
    words = np.sort(np.r_[np.arange(280), rng.integers(0, 280, 60)])
    [brain], [layer] = related(rng, 280, 50), related(rng, len(words), 30)
    brain[words[5]] = np.nan
    found = Brains([xp.asarray(brain)], words).scores([xp.asarray(layer)])
    assert found[0, 0] == pytest.approx(scipy_rsa(brain[words], layer), abs=1e-5)


def test_ranks_past_float32s_whole_numbers(xp):
    brain, layer = related(np.random.default_rng(4), 2600, 8, 8)
    brain[::9] = np.nan
    agrees(xp, [brain], [layer])


@pytest.mark.parametrize("missing", [0, 1])
def test_brains_that_take_turns_stay_near_the_memory_they_are_given(missing):
    arrays, memory = related(np.random.default_rng(9), 1000, *[4] * 34), 50 << 20
    for index, brain in enumerate(arrays[:30]):
        brain[index : index + missing] = np.nan
    brainsweep.rsa(arrays[:1], arrays[30:])  # loads the compiled loops
    tracemalloc.start()
    brainsweep.rsa(arrays[:30], arrays[30:], memory=memory)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.3 * memory


def test_a_flat_rsm_has_no_score(xp):
    [brain] = related(np.random.default_rng(5), 8, 3)
    assert np.isnan(brainsweep.rsa([xp.asarray(brain)], [xp.asarray(np.ones((8, 4)))])).all()


@pytest.mark.parametrize("memory", [1, 1 << 30])
def test_permuted_group_means_equal_scipy_on_permuted_data(xp, memory):
    rng = np.random.default_rng(6)
    a, b, c, *layers = related(rng, 120, 9, 9, 20, 7, 30)
    orders = np.stack([np.arange(120), *(rng.permutation(120) for _ in range(130))])
    groups, moved = [[a, b], [c]], [xp.asarray(layer) for layer in layers]
    on_device = [[xp.asarray(brain) for brain in group] for group in groups]
    found = brainsweep.rsa_permutations(on_device, moved, orders, memory=memory)
    for p in (0, 1, 130):
        means = [[np.mean([scipy_rsa(b[orders[p]], x) for b in g]) for x in layers] for g in groups]
        np.testing.assert_allclose(found[p], means, rtol=0, atol=1e-5)


def test_permutations_with_missing_words_stay_near_exact_ranking(xp):
    rng = np.random.default_rng(7)
    brain, layer = related(rng, 200, 9, 12)
    brain[rng.permutation(200)[:20]] = np.nan
    orders = np.stack([rng.permutation(200) for _ in range(20)])
    found = brainsweep.rsa_permutations([[xp.asarray(brain)]], [xp.asarray(layer)], orders)
    exact = [scipy_rsa(brain[order], layer) for order in orders]
    np.testing.assert_allclose(found.ravel(), exact, rtol=0, atol=0.05 * np.std(exact))


def test_the_self_check_passes_and_would_notice_a_wrong_kernel(xp, monkeypatch):
    check_rsa(xp)
    if xp is not np:
        kernels = sys.modules["brainsweep.kernels.pairs_cuda"]
        right = kernels.centred_ranks
        monkeypatch.setattr(kernels, "centred_ranks", lambda *args: right(*args) * 1.01)
        with pytest.raises(brainsweep.UserError, match="differ from the CPU's"):
            check_rsa(xp)


def test_tensors_lists_and_masked_arrays_are_taken(device):
    brain, layer = related(np.random.default_rng(8), 12, 5, 6)
    masked = np.ma.masked_array(brain, np.arange(60).reshape(12, 5) == 7)
    found = brainsweep.rsa([brain.tolist(), masked], [torch.tensor(layer, device=device)])
    expected = [scipy_rsa(brain, layer), scipy_rsa(masked.filled(np.nan), layer)]
    assert found[:, 0] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("brains", "layers", "message"),
    [
        (np.ones((5, 3)), [np.ones((5, 3))], "put a single array in a list"),
        ([np.ones((5, 3))], [np.ones((6, 3))], "layer 0 has 6 items"),
        ([np.ones((5, 0))], [np.ones((5, 3))], "has shape"),
        ([np.eye(5, 2)], [np.ones((5, 3))], "2 usable items"),
        ([np.eye(5)], [np.eye(5, 4)], "layer 0 is all zero or not finite at item 4"),
        ([np.ones((40_001, 2))], [np.ones((40_001, 2))], "at most 40,000"),
        ([], [], "at least one"),
    ],
)
def test_bad_arrays_are_refused(brains, layers, message):
    with pytest.raises(ValueError, match=message):
        brainsweep.rsa(brains, layers)


def test_every_cuda_source_compiles_with_nvrtc():
    import ctypes

    libraries = [f for p in sys.path for f in Path(p).glob("nvidia/**/libnvrtc.so*")]
    if not libraries:
        pytest.skip("needs the nvidia-cuda-nvrtc wheel")
    nvrtc = ctypes.CDLL(str(libraries[0]))
    sources = list((Path(brainsweep.__file__).parent / "kernels").glob("*.cu"))
    assert sources
    for source in sources:
        program, log = ctypes.c_void_p(), ctypes.create_string_buffer(1 << 20)
        nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.read_bytes(), b"k.cu", 0, None, None)
        status = nvrtc.nvrtcCompileProgram(program, 1, (ctypes.c_char_p * 1)(b"-arch=sm_90"))
        nvrtc.nvrtcGetProgramLog(program, log)
        assert (status, log.value) == (0, b"")
