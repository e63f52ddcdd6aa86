"""Responses from cleaned MNE epochs: each window's channels and samples, joined to the words."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import mne
import numpy as np

from brainsweep.errors import UserError
from brainsweep.pipeline.eeg.channels import indices, seen_from_above
from brainsweep.pipeline.eeg.settings import Window
from brainsweep.pipeline.readers.responses import Layout, Response, absences
from brainsweep.pipeline.readers.stimuli import Words

EPOCHS_AT_ONCE = 64  # MNE holds them in float64


@contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # MNE raises many kinds on a damaged file
        raise UserError(f"{path} cannot be read as MNE epochs: {error}") from None


def read_epochs(path: str, *, preload: bool = True) -> Any:
    with _reading(path):
        epochs = mne.read_epochs(path, preload=preload, verbose="error")
        epochs.get_data(item=slice(-1, None), verbose="error")  # fails if the file is cut short
        return epochs


def window_responses(
    subject: str,
    path: str,
    windows: dict[str, Window],
    words: Words,
    rejected: dict[int, str] | None = None,
    shown: str | None = None,
) -> list[Response]:
    """`rejected` says why items have no epoch, and `shown` is the file's name in messages."""
    epochs, shown = read_epochs(path, preload=False), shown or path
    items, cuts = epoch_items(epochs, words, shown), {}
    for name, window in windows.items():
        where = f"{shown}, window {name!r}"
        channels = window_channels(epochs.info, window, where)
        samples = window_samples(epochs.times, window, where)
        shape = (len(words), len(channels), samples.stop - samples.start)
        cuts[name] = channels, samples, np.full(shape, np.nan, dtype=np.float32)
    for start in range(0, len(items), EPOCHS_AT_ONCE):
        some = slice(start, start + EPOCHS_AT_ONCE)
        with _reading(shown):
            data = epochs.get_data(item=some, verbose="error")
        for channels, samples, values in cuts.values():
            values[items[some]] = data[:, channels, samples]
    absent = absences(np.isin(np.arange(len(words)), items), rejected or {})
    places, responses = seen_from_above(epochs.info), []
    for name, (channels, samples, values) in cuts.items():
        names = [epochs.ch_names[index] for index in channels]
        layout = Layout(names, places[channels], (epochs.times[samples] * 1000).round(3))
        responses.append(Response.of(subject, name, values.reshape(len(words), -1), absent, layout))
    return responses


def epoch_items(epochs: Any, words: Words, path: str) -> np.ndarray:
    """Each epoch's item: from the metadata, or else from the order of the events."""
    table = {} if epochs.metadata is None else epochs.metadata
    metadata = {str(name).casefold(): table[name].tolist() for name in table}
    if not len(epochs):
        raise UserError(f"{path} holds no epochs. Leave that subject out of brain.epochs.")
    items = (
        np.array(
            words.items_named([(v, f"{path}, epoch {n},") for n, v in enumerate(metadata["item"])])
        )
        if "item" in metadata
        else _counted(epochs, words, path)
    )
    for index, word in enumerate(metadata.get("word", ())):
        if isinstance(word, str):
            words.confirm(items[index], word, f"{path}, epoch {index},")
    return items


def _counted(epochs: Any, words: Words, path: str) -> np.ndarray:
    """MNE remembers the epochs that it dropped, so the others keep their places."""
    events = [index for index, why in enumerate(epochs.drop_log) if "IGNORED" not in why]
    if len(events) == len(words):
        return np.searchsorted(events, epochs.selection)
    if len(events) == len(epochs) or len(epochs) != len(words):
        raise UserError(
            f"{path} has {len(epochs):,} epochs, from {len(events):,} events, for {len(words):,} "
            "words. Add an `item` column to the epochs' metadata that gives each one's row of the "
            "stimuli, counted from 0."
        )
    return np.arange(len(words))


def window_channels(info: Any, window: Window, where: str) -> list[int]:
    good = mne.pick_types(info, eeg=True, exclude="bads").tolist()
    if not good:
        raise UserError(f"{where}: the file has no good EEG channel.")
    if window.channels is None:
        return good
    advice = "Interpolate it if it is bad, or give this window other channels in brain.windows."
    names = [info.ch_names[index] for index in good]
    return [good[index] for index in indices(window.channels, names, where, advice)]


def window_samples(times: np.ndarray, window: Window, where: str) -> slice:
    """`times` are an epoch's, in seconds."""
    rate = (len(times) - 1) / (times[-1] - times[0])
    edges = (np.array([window.start_ms, window.stop_ms]) / 1000 - times[0]) * rate
    start, stop = np.ceil(edges - 1e-4).astype(int)
    if stop <= start:
        raise UserError(f"{where} holds no sample at {rate:g} Hz. Widen it in brain.windows.")
    if start < 0 or stop > len(times):
        raise UserError(
            f"{where} runs from {window.start_ms:g} to {window.stop_ms:g} ms, but the epochs run "
            f"from {times[0] * 1000:g} to {times[-1] * 1000:g} ms. "
            "Change it in brain.windows, or remove it there with null."
        )
    return slice(start, stop)
