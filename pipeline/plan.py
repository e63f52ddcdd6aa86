"""A study with its inputs read and checked, set against what its output already holds."""

from collections.abc import Collection, Iterator
from pathlib import Path

import pyarrow as pa

from brainsweep.actors.jobs import Job
from brainsweep.pipeline import schemas
from brainsweep.pipeline.checkpoints import look_up
from brainsweep.pipeline.execution import Executor
from brainsweep.pipeline.readers.documents import read_documents
from brainsweep.pipeline.stages import Part
from brainsweep.pipeline.stages.rsa import RsaStage
from brainsweep.pipeline.stages.sweep import ModelSweep
from brainsweep.pipeline.store import Store
from brainsweep.pipeline.study_file import load_study


class Plan:
    """Making one loads no weights and writes nothing."""

    def __init__(self, path: str | Path, output: str | Path | None = None) -> None:
        self.study = study = load_study(path)
        self.store = Store(str(output or study.output))
        documents = read_documents(study.sweep, study.seed) if study.sweep else []
        self.cards = {name: look_up(name, model) for name, model in study.models.items()}
        lesioned = (study.sweep.models or study.models) if study.sweep else ()
        self.sweeps = [ModelSweep(study, self.cards[n], documents, self.store) for n in lesioned]
        self.rsa = RsaStage(study, self.cards, self.store) if study.brain else None

    @property
    def _stages(self) -> list[RsaStage | ModelSweep]:
        return [self.rsa, *self.sweeps] if self.rsa else [*self.sweeps]

    def progress(self) -> list[Part]:
        return [stage.progress() for stage in self._stages]

    def jobs(self, stages: Collection[str], executor: Executor) -> list[Job]:
        jobs = [self.rsa.job() if self.rsa and "rsa" in stages else None]
        if "sweep" in stages:
            jobs += [sweep.job(lambda: executor.device) for sweep in self.sweeps]
        return [job for job in jobs if job]

    def small_tables(self) -> dict[str, pa.Table]:
        """Every table that has something stored for it, but `summaries` and `link`."""
        tables = {"rsa": self.rsa.table()} if self.rsa else {}
        tables["sweep"] = schemas.table("sweep", (row for s in self.sweeps for row in s.rows()))
        left_out = schemas.table("left_out", (row for s in self._stages for row in s.left_out()))
        return {name: t for name, t in tables.items() if len(t)} | {"left_out": left_out}

    def summaries(self) -> Iterator[pa.Table]:
        """The `summaries` table in parts, since it may not fit in memory twice."""
        return (part for sweep in self.sweeps for part in sweep.summaries())
