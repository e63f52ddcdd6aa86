"""Cleans one subject. ICA, interpolation and the reference are linear, and become one matrix."""

import platform
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mne
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from brainsweep.actors.work import Seat
from brainsweep.errors import UserError
from brainsweep.pipeline.eeg import artefacts
from brainsweep.pipeline.eeg.channels import positions
from brainsweep.pipeline.eeg.components import mean_amplitudes
from brainsweep.pipeline.eeg.settings import Cleaning

MARKED = "marked as bad in the recording"
BEYOND = "its epoch reaches beyond the recording"


@dataclass(frozen=True)
class Run:
    """An unbroken stretch of a recording, with the words that fall in it."""

    raw: Any
    seconds: np.ndarray
    items: np.ndarray
    marked: np.ndarray  # bool: whether the word's epoch touches a stretch that is marked as bad


@dataclass(frozen=True)
class Subject:
    name: str
    runs: list[Run]
    listed_bad: list[int]  # places among the EEG channels, like `reference`
    reference: list[int] | None  # empty for the average


class Cleaner:
    def __init__(self, seat: Seat, settings: Cleaning, words: list[str], seed: int) -> None:
        self.hardware = f"{platform.machine()} CPU"
        self._threads, self._settings, self._words, self._seed = seat.threads, settings, words, seed

    def __call__(self, subjects: list[Subject]) -> list[tuple[bytes, dict[str, Any]]]:
        """For each, its epochs as a FIF file and what was done to them."""
        with mne.use_log_level("error"), threadpool_limits(self._threads):
            return [self._clean(subject) for subject in subjects]

    def _clean(self, subject: Subject) -> tuple[bytes, dict[str, Any]]:
        settings = self._settings
        rate = settings.rate_hz or subject.runs[0].raw.info["sfreq"]
        raws = [_filtered(run.raw, settings, rate, subject.name) for run in subject.runs]
        data = [raw[:][0][:, :: _step(raw, rate)] for raw in raws]
        sample = mne.io.RawArray(np.zeros((len(data[0]), 1000)), raws[0].info)
        info = sample.pick("eeg").resample(rate).info
        bad = self._bad_channels(subject, data, info)
        good = np.setdiff1d(range(len(info.ch_names)), list(bad))
        removed = self._components(subject, data, info, good) if settings.ica else []
        info["bads"] = [info.ch_names[index] for index in bad]
        matrix, info = _spatial_steps(subject, info, removed, settings.interpolate)

        first, last = (round(ms * rate / 1000) for ms in (settings.start_ms, settings.stop_ms))
        offsets = np.arange(first, last + 1)
        epochs, items, rejected = _cut(subject.runs, raws, len(matrix), rate, offsets)
        del raws, data
        if settings.baseline:
            epochs -= epochs[..., offsets <= 0].mean(axis=2, keepdims=True)
        before = epochs.sum(axis=0, dtype=float) / max(1, len(epochs))
        epochs = matrix.astype(np.float32) @ epochs
        ranges = np.ptp(epochs, axis=2)[:, mne.pick_types(info, eeg=True)].max(axis=1)
        calm = ranges * 1e6 <= (settings.reject_uv or np.inf)
        for item in items[~calm].tolist():
            rejected[item] = f"range above {settings.reject_uv:g} µV"
        if calm.sum() < 3:
            raise UserError(
                f"Only {calm.sum()} epochs of {subject.name} are left, and the others rejected: "
                f"{'; '.join(dict.fromkeys(rejected.values()))}. "
                "Check the recording's unit and onsets, or raise cleaning.reject_uv."
            )
        items = items[calm]
        metadata = pd.DataFrame({"item": items, "word": [self._words[item] for item in items]})
        clean = mne.EpochsArray(epochs[calm], info, tmin=first / rate, metadata=metadata)
        return _as_fif(clean), {
            "channels": info.ch_names,
            "places": np.nan_to_num(positions(info)[good, :2]).round(4).tolist(),
            "bad": {info.ch_names[index]: why for index, why in bad.items()},
            "removed": [
                {"kind": c.kind, "pattern": (c.pattern / abs(c.pattern).max()).round(3).tolist()}
                for c in removed
            ],
            "items": items.tolist(),
            "rejected": rejected,
            "ms": (clean.times * 1000).tolist(),
            "before": (before * 1e6).round(2).tolist(),
            "after": (clean.get_data(copy=False).mean(axis=0) * 1e6).round(2).tolist(),
            "components": mean_amplitudes(clean),
        }

    def _bad_channels(self, subject: Subject, data: list[np.ndarray], info: Any) -> dict[int, str]:
        count, bad = len(info.ch_names), dict[int, str]()
        if self._settings.find_bad_channels:
            for own in data:  # a channel may fail in one file only
                if own.shape[1] >= 0.1 * max(other.shape[1] for other in data):
                    bad |= artefacts.bad_channels(own[:count], info["sfreq"])
        if len(bad) > count / 3:
            raise UserError(
                f"{len(bad)} of the {count} channels of {subject.name} look bad, too many to mend. "
                "Leave that subject out, or set cleaning.find_bad_channels to false and list them."
            )
        return dict(sorted((bad | dict.fromkeys(subject.listed_bad, "listed")).items()))

    def _components(
        self, subject: Subject, data: list[np.ndarray], info: Any, good: np.ndarray
    ) -> list[artefacts.Component]:
        """Fitted on a 1 Hz copy of the good channels, thinned as far as the low-pass allows."""
        band = min(self._settings.lowpass_hz or np.inf, info["lowpass"])
        step = max(1, int(info["sfreq"] / (2.6 * band)))
        rate, count = info["sfreq"] / step, len(info.ch_names)
        copy = np.hstack([mne.filter.filter_data(own[:, ::step], rate, 1, None) for own in data])
        try:
            return artefacts.artefact_components(
                copy[good], copy[count:], positions(info)[good], rate, band, self._seed
            )
        except ValueError as error:
            raise UserError(
                f"The EEG of {subject.name}: {error}, or set cleaning.ica to false."
            ) from None


def _spatial_steps(
    subject: Subject, info: Any, removed: list[artefacts.Component], interpolate: bool
) -> tuple[np.ndarray, Any]:
    """The (channels, channels) matrix of ICA, interpolation and the reference, and the new info."""
    matrix, good = np.eye(len(info.ch_names)), mne.pick_types(info, eeg=True)
    for component in removed:
        matrix[np.ix_(good, good)] -= np.outer(component.pattern, component.weights)
    if info["bads"] and interpolate:
        repaired = mne.EvokedArray(matrix, info).interpolate_bads()
        matrix, info, good = repaired.data, repaired.info, np.arange(len(matrix))
    if subject.reference is not None:
        if not set(subject.reference) <= set(good):
            raise UserError(f"A reference of {subject.name} is bad. Set cleaning.interpolate.")
        matrix -= matrix[subject.reference or good].mean(axis=0)
    return matrix, info


def _filtered(raw: Any, settings: Cleaning, rate: float, subject: str) -> Any:
    raw = raw.copy()  # Ray hands over arrays that cannot be written
    if not np.isfinite(raw[:][0].sum()):
        channel, sample = np.argwhere(~np.isfinite(raw[:][0]))[0]
        raise UserError(
            f"{raw.ch_names[channel]} of {subject} has no value at {raw.times[sample]:.3f} s. "
            "Fill the gap, or put the channel in cleaning.ignore."
        )
    lowpass = (
        settings.lowpass_hz if (settings.lowpass_hz or np.inf) < raw.info["sfreq"] / 2 else None
    )
    raw.info["bads"] = []
    raw.del_proj([i for i, projector in enumerate(raw.info["projs"]) if not projector["active"]])
    raw.filter(settings.highpass_hz, lowpass, picks="all")
    # Where every nth sample will do, epochs are cut at the full rate and onsets stay exact.
    thins = raw.info["sfreq"] % rate == 0 and raw.info["lowpass"] <= rate / 3
    return raw if thins else raw.resample(rate)


def _step(raw: Any, rate: float) -> int:
    return round(raw.info["sfreq"] / rate)


def _cut(
    runs: list[Run], raws: list[Any], channels: int, target: float, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray, dict[int, str]]:
    """(epochs, channels, samples), their items, and why other items have none."""
    parts, items, rejected = [], [], {}
    for run, raw in zip(runs, raws, strict=True):
        own, step = raw[:channels][0], _step(raw, target)
        samples = np.round(run.seconds * raw.info["sfreq"]).astype(int)
        for item, sample, marked in zip(run.items.tolist(), samples, run.marked, strict=True):
            first, last = sample + offsets[0] * step, sample + offsets[-1] * step
            if first < 0 or last >= own.shape[1]:
                rejected[item] = BEYOND
            elif marked:
                rejected[item] = MARKED
            else:
                parts.append(own[:, first : last + 1 : step])
                items.append(item)
    epochs = np.array(parts, dtype=np.float32).reshape(len(parts), channels, len(offsets))
    return epochs, np.array(items, dtype=int), rejected


def _as_fif(epochs: Any) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        epochs.save(Path(folder, "clean-epo.fif"), split_size="2GB")
        [whole] = Path(folder).iterdir()  # `Session` refuses what would be split
        return whole.read_bytes()
