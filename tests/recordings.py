"""Small recordings, a plain MNE script that cleans them, and how well a cleaning did."""

import mne
import numpy as np

from brainsweep.pipeline.demo.simulation import CHANNELS


def raw_of(onsets, labels="word", rate=250, channels=CHANNELS, seconds=None, seed=0):
    """Noise that all channels share in part, so that none looks bad."""
    rng = np.random.default_rng(seed)
    samples = round((seconds or max(onsets) + 3) * rate)
    data = (rng.standard_normal((len(channels), samples)) + 2 * rng.standard_normal(samples)) * 5e-6
    raw = mne.io.RawArray(data, mne.create_info(list(channels), rate, "eeg"), verbose="error")
    return raw.set_annotations(mne.Annotations(onsets, 0, labels))


def plain_epochs(raw, reference="average", highpass=0.5):
    raw = raw.copy().filter(highpass, 30).set_eeg_reference(reference)
    if raw.info["sfreq"] % 250:
        raw.resample(250)
    events, _ = mne.events_from_annotations(raw, regexp="word")
    epochs = mne.Epochs(raw, events, tmin=-0.2, tmax=1.5, baseline=None, preload=True)
    return epochs.decimate(round(raw.info["sfreq"] / 250)).apply_baseline()


def quality(simulation, epochs):
    """The share of the blinks' power that is removed, and of the planted response that is kept.

    The clean epochs are regressed on the true time courses, filtered and cut in the same way. What
    is kept is 1 − the squared error of the response, so that a distortion counts as a loss.
    """
    raw, parts = simulation.raw, (simulation.blinks, simulation.response)
    maps = np.hstack([own for own, _ in parts])
    maps -= maps.mean(axis=0)
    courses = mne.filter.filter_data(
        np.vstack([own for _, own in parts]), 250, 0.5, 30, verbose="error"
    )
    onsets = raw.time_as_index(raw.annotations.onset, use_rounding=True)[epochs.metadata["item"]]
    cut = courses[:, onsets[:, None] + np.arange(-50, 376)]
    cut = (cut - cut[..., :51].mean(axis=2, keepdims=True)).reshape(len(cut), -1)
    clean = epochs.get_data().transpose(1, 0, 2).reshape(len(maps), -1)
    found = np.linalg.lstsq(cut.T, clean.T)[0].T
    removed = 1 - np.sum(found[:, 0] ** 2) / np.sum(maps[:, 0] ** 2)
    return removed, 1 - np.sum(((found - maps)[:, 1:] @ cut[1:]) ** 2) / np.sum(
        (maps[:, 1:] @ cut[1:]) ** 2
    )
