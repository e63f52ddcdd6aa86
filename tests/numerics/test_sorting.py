"""The CPU's sort of keys, against NumPy's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from brainsweep.kernels import sorting

SHAPES = {
    "smooth": lambda rng, n: (rng.standard_normal(n) + 9) * 2.0**50,
    "every magnitude": lambda rng, n: 2.0 ** rng.uniform(0, 63.9, n),
    "two clusters": lambda rng, n: rng.integers(0, 2, n) * 2**62 + rng.permutation(n),
    "repeated": lambda rng, n: rng.zipf(1.3, n),
    "falling": lambda rng, n: np.iinfo(np.uint64).max - np.arange(n, dtype=np.uint64),
    "equal": lambda rng, n: np.full(n, 7),
}


@pytest.mark.parametrize("shape", SHAPES)
@given(
    seed=st.integers(0, 2**32 - 1),
    count=st.integers(0, 60) | st.sampled_from([700, sorting.CACHED, sorting.CACHED + 1]),
)
def test_keys_come_out_as_numpy_sorts_them(shape, seed, count):
    keys = SHAPES[shape](np.random.default_rng(seed), count).astype(np.uint64)
    expected = np.sort(keys)
    sorting.sort(keys)
    np.testing.assert_array_equal(keys, expected)


@pytest.mark.parametrize("shape", SHAPES)
def test_threads_share_a_long_array(shape, monkeypatch):
    monkeypatch.setattr(sorting, "SHARED_FROM", 1000)
    keys = SHAPES[shape](np.random.default_rng(0), 200_000).astype(np.uint64)
    expected = np.sort(keys)
    sorting.sort(keys)
    np.testing.assert_array_equal(keys, expected)
