"""A subject's file of clean epochs. Its windows are noted, so that a rerun only hashes it."""

from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np

from brainsweep.errors import UserError
from brainsweep.pipeline.digests import Fingerprint, digest
from brainsweep.pipeline.eeg.settings import Window
from brainsweep.pipeline.readers.epochs import window_responses
from brainsweep.pipeline.readers.responses import Layout, Response
from brainsweep.pipeline.readers.stimuli import Words
from brainsweep.pipeline.store import Store

VERSION = 1


def file_of(subject: str) -> str:
    return f"cleaned/{quote(subject, safe='')}-epo.fif"


def subject_of(file: str) -> str:
    return unquote(file.removeprefix("cleaned/").removesuffix("-epo.fif"))


def is_intact(store: Store, subject: str, record: dict[str, Any]) -> bool:
    """False if the file is damaged, or has been written again under other settings."""
    return store.read_from_disk(file_of(subject), digest) == record["digest"]


class CleanedWindows:
    def __init__(
        self,
        store: Store,
        subject: str,
        record: dict[str, Any],
        windows: dict[str, Window],
        words: Words,
    ) -> None:
        self._store, self._subject, self._record = store, subject, record
        self._windows, self._words = windows, words
        cut = [(name, window.model_dump()) for name, window in windows.items()]
        key = digest(VERSION, record["digest"], record["rejected"], cut, len(words))
        self._notes_file = f"store/eeg/windows/{key}.json"
        self._shown = f"{store.location}/{file_of(subject)}"
        self._read: list[Response] = []
        notes = store.read_json(self._notes_file)
        self.responses = (
            [self._noted(at, note) for at, note in enumerate(notes)] if notes else self._from_file()
        )

    def remember(self) -> None:
        if self._read:
            self._store.write_json(self._notes_file, list(map(_note, self._read)))

    def _noted(self, at: int, note: dict[str, Any]) -> Response:
        return Response(
            self._subject,
            note["window"],
            partial(self._features, at),
            Fingerprint.fromhex(note["fingerprint"]),
            note["nbytes"],
            dict(note["left_out"]),
            Layout(note["channels"], np.array(note["places"]), np.array(note["ms"])),
        )

    def _features(self, at: int) -> np.ndarray:
        return self._from_file()[at].features()

    def _from_file(self) -> list[Response]:
        self._read = (
            self._read or self._store.read_from_disk(file_of(self._subject), self._cut) or []
        )
        if not self._read:
            raise UserError(
                f"{self._shown} was changed by another run. Run again when that has ended."
            )
        return self._read

    def _cut(self, path: Path) -> list[Response]:
        """Nothing if the file is no longer the one that the record describes."""
        rejected = {int(item): why for item, why in self._record["rejected"].items()}
        found = window_responses(
            self._subject, str(path), self._windows, self._words, rejected, self._shown
        )
        return found if digest(path) == self._record["digest"] else []


def _note(response: Response) -> dict[str, Any]:
    assert response.layout
    return {
        "window": response.window,
        "fingerprint": response.fingerprint.hex(),
        "nbytes": response.nbytes,
        "left_out": list(response.left_out.items()),
        "channels": response.layout.channels,
        "places": response.layout.places.tolist(),
        "ms": response.layout.ms.tolist(),
    }
