"""Cleaning: each subject's recordings become a file of epochs, and a record of what was done."""

import json
import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from brainsweep.actors.jobs import Job
from brainsweep.errors import UserError, suggestion
from brainsweep.pipeline.digests import digest
from brainsweep.pipeline.eeg.cleaned import CleanedWindows, file_of, is_intact, subject_of
from brainsweep.pipeline.eeg.session import Session
from brainsweep.pipeline.readers.responses import Response
from brainsweep.pipeline.readers.stimuli import Words
from brainsweep.pipeline.settings import Study
from brainsweep.pipeline.stages import Part
from brainsweep.pipeline.store import Store

VERSION = 1
FILES_AT_ONCE = 4  # those of a remote output each take room on the disk
SECONDS_PER_BYTE = 2e-8  # of samples in float64, on one core
log = logging.getLogger("brainsweep")


class EegStage:
    def __init__(
        self,
        study: Study,
        files: dict[str, list[str]],
        without: dict[str, str],
        words: Words,
        store: Store,
    ) -> None:
        assert study.brain
        self._study, self._words, self._store = study, words, store
        self._windows = study.brain.windows
        by_subject = {
            "brain.order": study.brain.order,
            "cleaning.bad_channels": study.cleaning.bad_channels,
        }
        for setting, given in by_subject.items():
            for name in given.keys() - files.keys():
                raise UserError(f"{setting} names the subject {name!r}. {suggestion(name, files)}")
        self.sessions = [
            Session(name, paths, study.brain, study.cleaning, words)
            for name, paths in files.items()
            if name not in without
        ]
        self._shared = {"version": VERSION, "seed": study.seed, "the words": digest(words.words)}
        self._shared["cleaning"] = study.cleaning.model_dump(exclude={"bad_channels"})
        with ThreadPoolExecutor(FILES_AT_ONCE) as pool:  # hashing every file is most of a rerun
            self._keys = dict(zip(self.sessions, pool.map(Session.key, self.sessions), strict=True))
            found = zip(self.sessions, pool.map(self._stored_record, self.sessions), strict=True)
            self.records = {session: record for session, record in found if record}
        self._cleaned: dict[Session, CleanedWindows] = {}

    def _key(self, session: Session) -> dict[str, Any]:
        return self._shared | self._keys[session]

    def _stored_as(self, session: Session) -> str:
        return f"store/eeg/{digest(self._key(session))}"

    def _stored_record(self, session: Session) -> dict[str, Any] | None:
        record = self._store.read_json(f"{self._stored_as(session)}.json")
        current = record and session.has_marks_of(record)
        return record if current and is_intact(self._store, session.name, record) else None

    def progress(self) -> Part:
        cost = SECONDS_PER_BYTE * sum(session.nbytes for session in self.sessions)
        return Part(
            "Cleaning", "subjects", len(self.records), len(self.sessions), (), self._memory, cost
        )

    @property
    def _memory(self) -> int:
        return (1 << 29) + 7 * max(session.nbytes for session in self.sessions)

    def job(self) -> Job | None:
        missing = [session for session in self.sessions if session not in self.records]
        if not missing:
            return None
        for session in missing:
            marks = {"the stretches marked as bad": digest(sorted(session.marked))}
            self._store.explain_change(f"Cleaning of {session.name}", self._key(session) | marks)
        return Job(
            "Cleaning",
            "brainsweep.pipeline.eeg.cleaning:Cleaner",
            (self._study.cleaning, self._words.words, self._study.seed),
            missing,
            self._deliver,
            memory=self._memory,
            pack=Session.load,
        )

    def _deliver(
        self, sessions: list[Session], results: list[tuple[bytes, dict[str, Any]]]
    ) -> None:
        for session, (epochs, done) in zip(sessions, results, strict=True):
            record = json.dumps(done | {"digest": digest(epochs)})
            self._store.write(file_of(session.name), epochs)
            self._store.write(f"{self._stored_as(session)}.json", record.encode())
            self.records[session] = json.loads(record)

    def responses(self) -> list[Response] | None:
        """None until every subject is clean."""
        if len(self.records) < len(self.sessions):
            return None
        for session in self.records.keys() - self._cleaned.keys():
            self._cleaned[session] = CleanedWindows(
                self._store, session.name, self.records[session], self._windows, self._words
            )
        return [r for session in self.sessions for r in self._cleaned[session].responses]

    def tidy(self) -> None:
        """Note the epochs that `responses` has read, and set aside those that no longer belong.

        A subject who has left the study is not cleaned again. Under other settings, a glob over
        `cleaned/` would then mix two cleanings.
        """
        for windows in self._cleaned.values():
            windows.remember()
        own = {file_of(session.name) for session in self.sessions}
        for file in sorted({*self._store.list("cleaned", "-epo.fif")} - own):
            key = self._store.last_key(f"Cleaning of {subject_of(file)}")
            if key and digest(key | self._shared) != digest(key):
                self._store.move(file, aside := file.replace("/", "/earlier/"))
                log.info("%s was cleaned with other settings, and is now %s.", file, aside)

    def cleaned(self) -> Iterator[tuple[Session, dict[str, Any]]]:
        return ((s, self.records[s]) for s in self.sessions if s in self.records)

    def rows(self) -> Iterator[dict[str, Any]]:
        for session, record in self.cleaned():
            yield {
                "subject": session.name,
                "n_onsets": len(record["items"]) + len(record["rejected"]),
                "n_kept": len(record["items"]),
                "bad_channels": list(record["bad"]),
                "removed": [component["kind"] for component in record["removed"]],
            }

    def amplitudes(self) -> Iterator[dict[str, Any]]:
        for session, record in self.cleaned():
            for index, item in sorted(enumerate(record["items"]), key=lambda pair: pair[1]):
                values = {name: own["values"][index] for name, own in record["components"].items()}
                yield {
                    "subject": session.name,
                    "item": item,
                    "word": self._words.words[item],
                } | values
