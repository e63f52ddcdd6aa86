"""One subject's recordings, checked and joined to the words, but not yet loaded."""

from collections.abc import Iterator
from typing import Any

import mne
import numpy as np

from brainsweep.errors import UserError
from brainsweep.pipeline.digests import digest, fingerprint
from brainsweep.pipeline.eeg.alignment import align
from brainsweep.pipeline.eeg.channels import arrange, indices, positions
from brainsweep.pipeline.eeg.cleaning import BEYOND, MARKED, Run, Subject
from brainsweep.pipeline.eeg.onsets import word_onsets
from brainsweep.pipeline.eeg.recordings import Recording, read_recording
from brainsweep.pipeline.eeg.settings import Amplifier, Brain, Cleaning
from brainsweep.pipeline.readers.epochs import window_channels, window_samples
from brainsweep.pipeline.readers.stimuli import Words

# How annotations that spoil an epoch start, and whether their duration is of recorded time.
SPOILS = {"bad": True, "edge": False, "boundary": False, "new segment": False}
LARGEST_EPOCHS = 2.1e9  # bytes. One FIF file holds 2 GiB, with the metadata


class Session:
    """It keeps no samples, since some formats can only be read whole."""

    def __init__(
        self, name: str, paths: list[str], brain: Brain, cleaning: Cleaning, words: Words
    ) -> None:
        self.name, self._paths, self._brain, self._cleaning = name, paths, brain, cleaning
        self.renamed: dict[str, str] = {}
        recordings = self._read()
        raws = [raw for recording in recordings for _, raw in recording.runs]
        self.nbytes = sum(8 * int(raw.n_times) * len(raw.ch_names) for raw in raws)
        self._onsets = word_onsets(name, recordings, brain, list(words.spans))
        self._items, self.joined = align(self._onsets, words, brain.order.get(name))
        info = raws[0].info.copy()
        info["bads"] = []
        eeg = [info.ch_names[index] for index in mne.pick_types(info, eeg=True)]
        marked = {bad for raw in raws for bad in raw.info["bads"] if bad in eeg}
        listed = [*cleaning.bad_channels.get(name, ()), *sorted(marked)]
        self._bad = indices(listed, eeg, f"{paths[0]}: cleaning.bad_channels")
        named = [] if cleaning.reference == ["average"] else cleaning.reference
        where = f"{paths[0]}: cleaning.reference"
        self._reference = None if named is None else indices(named, eeg, where)
        times = np.arange(cleaning.start_ms, cleaning.stop_ms + 1) / 1000
        for label, window in brain.windows.items():
            window_channels(info, window, f"{paths[0]}, window {label!r}")
            window_samples(times, window, f"With cleaning's start_ms and stop_ms, window {label!r}")
        rate = cleaning.rate_hz or info["sfreq"]
        size = 4 * len(self._items) * len(eeg) * (len(times) * rate / 1000 + 1)
        if size > LARGEST_EPOCHS:
            raise UserError(
                f"The epochs of {name} would take {size / 1e9:.1f} GB, and the limit is "
                f"{LARGEST_EPOCHS / 1e9:g}. Lower cleaning.rate_hz, or shorten the epochs with "
                "cleaning.stop_ms."
            )
        self.marked = {
            i for _, run in self._runs(recordings) for i in run.items[run.marked].tolist()
        }
        self._files = [path for recording in recordings for path in recording.files]
        self._channels = digest(info.ch_names, len(eeg), positions(info), self._bad)

    def key(self) -> dict[str, Any]:
        """What decides this subject's epochs, beside the settings. It reads every file whole."""
        onsets = [(self._paths.index(onset.file), onset.seconds) for onset in self._onsets]
        return {
            "the recordings": digest(*(bytes(fingerprint(path)) for path in self._files)),
            "the channels": self._channels,
            "the amplifier": self._brain.amplifier and self._brain.amplifier.model_dump(),
            "the onsets": digest(onsets, self._items),
        }

    def _read(self) -> list[Recording]:
        recordings = [
            read_recording(path, self._brain.amplifier or Amplifier()) for path in self._paths
        ]
        first = recordings[0].runs[0][1]
        for path, raw in [(r.path, raw) for r in recordings for _, raw in r.runs]:
            self.renamed |= arrange(raw, path, self._cleaning)
            if differing := set(raw.ch_names) ^ set(first.ch_names):
                raise UserError(
                    f"{path} and {self._paths[0]} belong to one subject, but only one of them has "
                    f"{', '.join(sorted(differing))}. List those in cleaning.ignore."
                )
            raw.reorder_channels(first.ch_names)
        return recordings

    def _runs(self, recordings: list[Recording]) -> Iterator[tuple[str, Run]]:
        """Each stretch that holds a word, with its file."""
        for recording in recordings:
            own = np.array([onset.file == recording.path for onset in self._onsets])
            seconds = np.array([onset.seconds for onset in self._onsets])[own]
            starts = [start for start, _ in recording.runs]
            run_of = np.searchsorted(starts[1:], seconds, side="right")
            for index, (start, raw) in enumerate(recording.runs):
                if (inside := run_of == index).any():
                    onsets, items = seconds[inside] - start, np.array(self._items)[own][inside]
                    marked = _marked(raw, onsets, self._cleaning)
                    yield recording.path, Run(raw, onsets, items, marked)

    def load(self) -> Subject:
        runs = []
        for path, run in self._runs(self._read()):
            try:
                run.raw.load_data(verbose="error")
            except Exception as error:  # the readers raise many kinds on a damaged file
                raise UserError(f"{path} cannot be read: {error}") from None
            runs.append(run)
        return Subject(self.name, runs, self._bad, self._reference)

    def has_marks_of(self, record: dict[str, Any]) -> bool:
        """Whether that cleaning saw today's marks. `key` misses those in a file of their own."""
        lost = {
            why: {int(i) for i, own in record["rejected"].items() if own == why}
            for why in (MARKED, BEYOND)
        }
        return self.marked - lost[BEYOND] == lost[MARKED]

    def overlaps(self) -> list[str]:
        """Sentences on each window or baseline that reaches into a neighbouring word's time."""
        pairs = zip(self._onsets, self._onsets[1:], strict=False)
        gaps = np.array([1000 * (b.seconds - a.seconds) for a, b in pairs if a.file == b.file]) + 2
        cleaning, windows = self._cleaning, self._brain.windows
        reaches = {
            f"The window {n} runs past the next word's onset": w.stop_ms for n, w in windows.items()
        }
        if cleaning.baseline:
            reaches["The baseline lies in the previous word's epoch"] = (
                cleaning.stop_ms - cleaning.start_ms
            )
        counts = {what: (gaps < ms).sum() for what, ms in reaches.items()}
        return [
            f"{what} for {n:,} of {len(self._onsets):,} words." for what, n in counts.items() if n
        ]


def _marked(raw: Any, onsets: np.ndarray, cleaning: Cleaning) -> np.ndarray:
    """(onsets,) bool: whether an annotation spoils the epoch."""
    rate, notes = raw.info["sfreq"], raw.annotations
    target, marked = cleaning.rate_hz or rate, np.zeros(len(onsets), dtype=bool)
    first, last = (
        np.round(onsets * rate) + round(ms * target / 1000) * rate / target
        for ms in (cleaning.start_ms, cleaning.stop_ms)
    )
    for onset, duration, label in zip(notes.onset, notes.duration, notes.description, strict=True):
        for kind, lasts in SPOILS.items():
            if label.casefold().startswith(kind):
                start = (onset - raw.first_time) * rate
                marked |= (start <= last) & (first < start + duration * rate * lasts)
    return marked
