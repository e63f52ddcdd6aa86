"""Raw EEG with a planted layer, under ongoing activity, blinks, muscle, drift and bad channels."""

from dataclasses import dataclass
from typing import Any

import mne
import numpy as np
from scipy.signal import lfilter

from brainsweep.pipeline.eeg.channels import standard_positions

CAP = (
    "Fp1 Fp2 F7 F3 Fz F4 F8 FC5 FC1 FC2 FC6 T7 C3 Cz C4 T8 CP5 CP1 CP2 CP6 P7 P3 Pz P4 P8 O1 Oz O2"
)
CHANNELS = CAP.split()
SOURCES = "F3 F4 Fz FC1 FC2 C3 C4 Cz CP1 CP2 P3 P4 Pz Oz"  # where the response is strongest
WAVES = 32  # time courses per source, which makes the projection 448 wide
RATE, WORD, RESPONSE, PAUSE = 250, 375, 300, 1250  # Hz, then samples
SIGNAL_VOLTS = 4e-6


@dataclass(frozen=True)
class Simulation:
    """The recording, and the truth: parts as (channels, sources) maps and (sources, samples)."""

    raw: Any
    response: tuple[np.ndarray, np.ndarray]
    blinks: tuple[np.ndarray, np.ndarray]
    bad: list[str]


def _maps(centres: np.ndarray, width: float) -> np.ndarray:
    distances = np.linalg.norm(standard_positions(CHANNELS)[:, None] - centres, axis=2)
    return np.exp(-0.5 * (distances / width) ** 2)


def _bursts(samples: int, every: float, seconds: float, rng: np.random.Generator) -> np.ndarray:
    starts = rng.random(samples) < 1 / (every * RATE)
    return np.convolve(starts, np.hanning(round(seconds * RATE)), "same").clip(max=1)


def simulate(
    vectors: np.ndarray, passages: list[list[str]], noise: float, rng: np.random.Generator
) -> Simulation:
    """One subject reads the passages, whose words have (words, width) vectors.

    `noise` is the ongoing activity's SD over a median word's response. A mean would not do: in
    T5's deep layers, a few words are twenty times as large as the rest.
    """
    words = [word for passage in passages for word in passage]
    pauses = np.repeat(np.arange(1, len(passages) + 1), list(map(len, passages)))
    onsets = np.arange(len(words)) * WORD + pauses * PAUSE
    samples, places = onsets[-1] + PAUSE, standard_positions(CHANNELS)

    maps = _maps(standard_positions(SOURCES.split()), 0.04)
    weights = vectors @ rng.standard_normal((vectors.shape[1], maps.shape[1] * WAVES))
    waves = np.sin(np.pi * np.outer(np.arange(WAVES) + 3, np.arange(RESPONSE) / RESPONSE))
    evoked = weights.reshape(len(words), -1, WAVES) @ waves
    evoked *= SIGNAL_VOLTS / np.median((maps @ evoked).std(axis=(1, 2)))
    response = np.zeros((maps.shape[1], samples))
    response[:, onsets[:, None] + np.arange(RESPONSE)] = evoked.transpose(1, 0, 2)

    ongoing = _maps(places, 0.05) @ lfilter(
        [1], [1, -0.9], rng.standard_normal((len(places), samples))
    )
    data = maps @ response + ongoing * (noise * SIGNAL_VOLTS / ongoing.std())
    data += rng.standard_normal(data.shape) * 0.5e-6
    data += np.cumsum(rng.standard_normal(data.shape), axis=1) * 2e-8 + rng.normal(
        0, 1e-4, (len(data), 1)
    )
    blinks = (
        _maps(places[:2].mean(axis=0, keepdims=True), 0.05),
        150e-6 * _bursts(samples, 5, 0.35, rng)[None],
    )
    data += blinks[0] @ blinks[1]
    for side in ("T7", "T8"):
        tension = 40e-6 * _bursts(samples, 20, 1, rng) * rng.standard_normal(samples)
        data += _maps(standard_positions([side]), 0.025) * tension
    flat, loud = rng.choice(
        ["FC5", "FC6", "CP5", "CP6", "P7", "P8", "O1", "O2"], 2, replace=False
    ).tolist()
    data[CHANNELS.index(flat)], data[CHANNELS.index(loud)] = 0, rng.standard_normal(samples) * 60e-6

    raw = mne.io.RawArray(data, mne.create_info(CHANNELS, RATE, "eeg"), verbose="error")
    raw.set_annotations(mne.Annotations(onsets / RATE, 0, [f"word/{word}" for word in words]))
    return Simulation(raw, (maps, response), blinks, [flat, loud])
