"""A study with its inputs read and checked, set against what its output already holds."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from brainsweep.actors.jobs import Job
from brainsweep.pipeline.checkpoints import look_up
from brainsweep.pipeline.eeg.files import subject_files
from brainsweep.pipeline.erp.stage import ErpStage
from brainsweep.pipeline.execution import Executor
from brainsweep.pipeline.readers.answers import inattentive
from brainsweep.pipeline.readers.documents import read_documents
from brainsweep.pipeline.readers.measures import read_measures
from brainsweep.pipeline.readers.ratings import read_ratings
from brainsweep.pipeline.readers.responses import Response
from brainsweep.pipeline.readers.stimuli import Words, read_words
from brainsweep.pipeline.rsa.stage import RsaStage
from brainsweep.pipeline.stages import Part
from brainsweep.pipeline.store import Store
from brainsweep.pipeline.study_file import load_study
from brainsweep.pipeline.sweep.stage import ModelSweep

if TYPE_CHECKING:
    from brainsweep.pipeline.eeg.stage import EegStage


class Plan:
    """Making one loads no weights and writes nothing."""

    def __init__(
        self, path: str | Path, output: str | Path | None = None, *, with_brain: bool = True
    ) -> None:
        self.study = study = load_study(path)
        self.store = Store(str(output or study.output))
        self.documents = read_documents(study.sweep, study.seed) if study.sweep else []
        self.ratings = read_ratings(study.ratings.sheets) if study.ratings.sheets else []
        self.cards = {name: look_up(name, model) for name, model in study.models.items()}
        self.sweeps = [
            ModelSweep(study, self.cards[name], self.documents, self.store)
            for name in study.lesioned
        ]
        self.words: Words | None = None
        self.eeg: EegStage | None = None
        self.rsa: RsaStage | None = None
        self.excluded: dict[str, str] = {}  # subjects, and why
        self.erp: ErpStage | None = None
        if study.stimuli and study.brain and with_brain:
            self.words = words = read_words(study.stimuli)
            if study.brain.recordings:
                self.eeg = self._cleaning(words)
            if study.models:
                self.rsa = RsaStage(study, self.cards, words, self._responses(words), self.store)
            if study.erp:
                self.erp = ErpStage(study, words, self.eeg, self.store)

    def _cleaning(self, words: Words) -> "EegStage":
        from brainsweep.pipeline.eeg.stage import EegStage  # MNE is slow

        files = self._files()  # which sets `excluded`
        return EegStage(self.study, files, self.excluded, words, self.store)

    def _files(self) -> dict[str, list[str]]:
        """Each subject's, after noting who is excluded."""
        assert self.study.brain
        files = subject_files(self.study.brain)
        self.excluded = inattentive(self.study.brain.answers, files)
        return files

    def _responses(self, words: Words) -> list[Response] | None:
        """None while recordings wait to be cleaned."""
        brain = self.study.brain
        assert brain
        if self.eeg:
            return self.eeg.responses()
        if brain.table:
            measured = read_measures(brain, words)
            self.excluded = inattentive(brain.answers, measured)
            return [
                Response.of(name, "measures", *own)
                for name, own in measured.items()
                if name not in self.excluded
            ]
        from brainsweep.pipeline.readers.epochs import window_responses

        return [
            response
            for name, [path] in self._files().items()
            if name not in self.excluded
            for response in window_responses(name, path, brain.windows, words)
        ]

    def progress(self) -> list[Part]:
        parts = [stage.progress() for stage in (self.eeg, self.rsa, *self.sweeps) if stage]
        return [*parts, *(self.erp.parts() if self.erp else ())]

    def rounds(self, stages: Collection[str], executor: Executor) -> Iterator[list[Job]]:
        """Jobs that can run together. Each list is made once the one before it has been run."""
        if self.eeg and {"eeg", "rsa", "erp"} & set(stages) and (cleaning := self.eeg.job()):
            yield [cleaning]
            if self.rsa and set(stages) != {"eeg"}:  # reading every epoch back takes a while
                responses = self.eeg.responses()
                self.rsa = RsaStage(self.study, self.cards, self.rsa.words, responses, self.store)
        if self.eeg:
            self.eeg.tidy()
        jobs = [self.rsa.job() if self.rsa and "rsa" in stages else None]
        if "sweep" in stages:
            jobs += [sweep.job(lambda: executor.device) for sweep in self.sweeps]
        erp = self.erp.rounds() if self.erp and "erp" in stages else iter(())
        yield [*filter(None, jobs), *next(erp, ())]
        yield from erp

    def left_out(self) -> Iterator[dict[str, Any]]:
        for subject, reason in self.excluded.items():
            yield {"stage": "answers", "subject": subject, "reason": reason}
        for stage in (self.rsa, *self.sweeps, self.erp):
            yield from stage.left_out() if stage else ()
