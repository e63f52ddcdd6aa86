"""Responses from cleaned MNE epochs: each window's channels and samples, joined to the words."""

import re
from pathlib import PurePath
from typing import Any

import mne
import numpy as np

from brainsweep.errors import UserError
from brainsweep.pipeline.readers.responses import Response
from brainsweep.pipeline.readers.stimuli import Words
from brainsweep.pipeline.readers.table import matching_files, natural
from brainsweep.pipeline.settings import Brain, Window

_MODERN_NAMES = {"t3": "t7", "t4": "t8", "t5": "p7", "t6": "p8"}


def read_epochs(brain: Brain, words: Words) -> list[Response]:
    assert brain.epochs
    responses = []
    for subject, path in _subjects(brain.epochs).items():
        try:
            epochs = mne.read_epochs(path, verbose="error")
        except Exception as error:  # MNE raises many kinds on a damaged file
            raise UserError(f"{path} cannot be read as MNE epochs: {error}") from None
        items, data = _items(epochs, words, path), epochs.get_data(copy=False)
        recorded = np.isin(np.arange(len(words)), items)
        for name, window in brain.windows.items():
            where = f"{path}, window {name!r}"
            part = data[:, _channels(epochs, window, where), _samples(epochs, window, where)]
            features = np.full((len(words), part[0].size), np.nan, dtype=np.float32)
            features[items] = part.reshape(len(items), -1)
            responses.append(Response(subject, name, features, recorded))
    return responses


def _subjects(setting: str | dict[str, str]) -> dict[str, str]:
    if isinstance(setting, str):
        paths = matching_files(setting, "brain.epochs")
        found = [(re.sub(r"([-_.]epo)?\.fif(\.gz)?$", "", PurePath(p).name), p) for p in paths]
    else:
        found = [(s, p) for s in setting for p in matching_files(setting[s], f"brain.epochs.{s}")]
    files: dict[str, str] = {}
    for subject, path in sorted(found, key=lambda pair: natural(pair[0])):
        if files.setdefault(subject, path) != path:
            raise UserError(
                f"{files[subject]} and {path} both belong to subject {subject!r}. "
                "Make brain.epochs a mapping of each subject to one file."
            )
    return files


def _items(epochs: Any, words: Words, path: str) -> np.ndarray:
    """Each epoch's item: from the metadata, or else from the order of the events."""
    table = {} if epochs.metadata is None else epochs.metadata
    metadata = {str(name).casefold(): table[name].tolist() for name in table}
    if not len(epochs):
        raise UserError(f"{path} holds no epochs. Leave that subject out of brain.epochs.")
    items = (
        _listed(metadata["item"], words, path)
        if "item" in metadata
        else _counted(epochs, words, path)
    )
    for index, word in enumerate(metadata.get("word", ())):
        if isinstance(word, str):
            words.confirm(items[index], word, f"{path}, epoch {index},")
    return items


def _listed(values: list[Any], words: Words, path: str) -> np.ndarray:
    seen: dict[int, int] = {}
    for index, value in enumerate(values):
        text = str(value).removesuffix(".0")
        if not text.isdecimal() or int(text) >= len(words):
            raise UserError(
                f"{path}: epoch {index} has item {value!r}. An item is a row of the stimuli, "
                f"counted from 0 to {len(words) - 1}."
            )
        if (earlier := seen.setdefault(int(text), index)) != index:
            raise UserError(
                f"{path}: epochs {earlier} and {index} both have item {text}. "
                "Keep one, or their mean."
            )
    return np.array(list(seen))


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


def _sensor(name: str) -> str:
    bare = re.sub(r"^eeg[\s_-]*|-ref$|[.\s]", "", name.casefold())
    return _MODERN_NAMES.get(bare, bare)


def _channels(epochs: Any, window: Window, where: str) -> list[int]:
    good = mne.pick_types(epochs.info, eeg=True, exclude="bads").tolist()
    if not good:
        raise UserError(f"{where}: the file has no good EEG channel.")
    if window.channels is None:
        return good
    index_of = {_sensor(epochs.ch_names[index]): index for index in good}
    if absent := [name for name in window.channels if _sensor(name) not in index_of]:
        raise UserError(
            f"{where} needs {', '.join(absent)}, which the file lacks or marks as bad. "
            "Interpolate it, or give this window other channels in brain.windows."
        )
    return [index_of[_sensor(name)] for name in window.channels]


def _samples(epochs: Any, window: Window, where: str) -> slice:
    rate, first = epochs.info["sfreq"], round(epochs.tmin * epochs.info["sfreq"])
    edges = np.array([window.start_ms, window.stop_ms]) * rate / 1000 - first
    start, stop = np.ceil(edges - 1e-4).astype(int)
    if start < 0 or stop > len(epochs.times) or stop <= start:
        raise UserError(
            f"{where} runs from {window.start_ms:g} to {window.stop_ms:g} ms, but the epochs run "
            f"from {epochs.tmin * 1000:g} to {epochs.tmax * 1000:g} ms at {rate:g} Hz. "
            "Change it in brain.windows, or remove it there with null."
        )
    return slice(start, stop)
