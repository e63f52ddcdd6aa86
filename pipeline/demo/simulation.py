"""EEG with a planted layer: a random projection of that layer's word vectors, under noise."""

from typing import Any

import mne
import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

CAP = (
    "Fp1 Fp2 F7 F3 Fz F4 F8 FC5 FC1 FC2 FC6 T7 C3 Cz C4 T8 CP5 CP1 CP2 CP6 P7 P3 Pz P4 P8 O1 Oz O2"
)
CHANNELS = CAP.split()
RATE, BEFORE, AFTER = 250, 50, 375  # Hz, then samples on each side of the word's onset
WAVES = 16  # time courses per channel, which makes the projection 448 wide
SIGNAL_VOLTS = 4e-6


def simulate_epochs(
    vectors: np.ndarray, words: list[str], noise: float, rng: np.random.Generator
) -> Any:
    """One subject's epochs for (words, width) vectors. `noise` is its SD over a median word's.

    A mean would not do: in T5's deep layers, a few words are twenty times as large as the rest.
    """
    projected = vectors @ rng.standard_normal((vectors.shape[1], len(CHANNELS) * WAVES))
    waves = np.sin(np.pi * np.outer(np.arange(1, WAVES + 1), np.arange(AFTER) / AFTER))
    signal = projected.reshape(len(words), len(CHANNELS), WAVES) @ waves
    data = gaussian_filter1d(rng.standard_normal((*signal.shape[:2], BEFORE + AFTER)), 2)
    data *= noise / data.std()
    data[..., BEFORE:] += signal / np.median(signal.std(axis=(1, 2)))
    return mne.EpochsArray(
        data * SIGNAL_VOLTS,
        mne.create_info(CHANNELS, RATE, "eeg"),
        tmin=-BEFORE / RATE,
        metadata=pd.DataFrame({"item": range(len(words)), "word": words}),
        verbose="error",
    )
