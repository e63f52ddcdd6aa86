"""RSA of every model's layers, trained and untrained, with every subject and window."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from brainsweep.actors.jobs import Job
from brainsweep.actors.work import RsaUnit
from brainsweep.kernels.ranks import pair_count
from brainsweep.pipeline import schemas
from brainsweep.pipeline.checkpoints import ModelCard
from brainsweep.pipeline.digests import digest
from brainsweep.pipeline.readers.responses import Response
from brainsweep.pipeline.readers.stimuli import Words
from brainsweep.pipeline.settings import Study
from brainsweep.pipeline.stages import Part
from brainsweep.pipeline.store import Store

VERSION = 1


@dataclass(frozen=True)
class _Comparison:
    model: str
    weights: str
    unit: RsaUnit
    key: dict[str, Any]

    @property
    def file(self) -> str:
        return f"store/rsa/{digest(self.key)}.parquet"


class RsaStage:
    def __init__(
        self,
        study: Study,
        cards: dict[str, ModelCard],
        words: Words,
        responses: list[Response] | None,
        store: Store,
    ) -> None:
        """Without `responses`, as before cleaning, nothing is stored and there can be no job."""
        self._cards, self._store = cards, store
        self.words, self.responses = words, responses or []
        inputs = {
            "version": VERSION,
            "the words": digest(self.words.passages),
            "the brain data": digest(*(response.features for response in self.responses)),
            "rsa.unit": study.rsa.unit,
        }
        self._comparisons = [
            c for card in cards.values() for c in _comparisons(study, card, inputs)
        ]
        self._stored = {c.file: store.read_table(c.file) for c in self._comparisons}

    def progress(self) -> Part:
        subjects, windows = (
            len({getattr(r, a) for r in self.responses}) for a in ("subject", "window")
        )
        brains = f"; subjects: {subjects}; windows: {windows}" if self.responses else ""
        work = f"sets of weights ({len(self.words):,} words{brains})"
        stored = [self._stored[c.file] is not None for c in self._comparisons]
        return Part("RSA", work, sum(stored), len(stored))

    def job(self) -> Job | None:
        missing = {c.unit: c for c in self._comparisons if self._stored[c.file] is None}
        if not missing:
            return None
        for c in missing.values():
            self._store.explain_change(f"RSA of {c.model} ({c.weights})", c.key)

        def deliver(units: list[RsaUnit], results: list[tuple[np.ndarray, list[int]]]) -> None:
            for unit, (scores, counts) in zip(units, results, strict=True):
                response, layer = np.indices(scores.shape).reshape(2, -1)
                columns = {"response": response, "layer": layer, "score": scores.ravel()}
                table = pa.table(columns | {"n_items": np.array(counts)[response]})
                self._store.write_table(missing[unit].file, table)
                self._stored[missing[unit].file] = table

        arguments = (self.words.passages, [response.features for response in self.responses])
        worker = "brainsweep.actors.rsa_worker:RsaWorker"
        checkpoints = {unit.checkpoint for unit in missing}
        return Job("RSA", worker, arguments, list(missing), deliver, self._memory(), checkpoints)

    def _memory(self) -> int:
        items = len(self.words)
        model = max(
            4 * (c.parameters + (c.depth + 1) * items * c.width) for c in self._cards.values()
        )
        brains = sum(response.features.nbytes for response in self.responses)
        return (1 << 30) + brains + model + pair_count(items) * 64

    def table(self) -> pa.Table:
        rows = []
        for c in self._comparisons:
            stored = self._stored[c.file]
            for row in stored.sort_by("layer").to_pylist() if stored else ():
                response = self.responses[row.pop("response")]
                names = {"subject": response.subject, "window": response.window}
                rows.append({"model": c.model, "weights": c.weights, **names, **row})
        return schemas.table("rsa", rows)

    def left_out(self) -> Iterator[dict[str, Any]]:
        for response in self.responses:
            where = {"stage": "rsa", "subject": response.subject, "window": response.window}
            for item, reason in response.left_out().items():
                yield where | {"item": item, "word": self.words.words[item], "reason": reason}


def _comparisons(study: Study, card: ModelCard, inputs: dict[str, Any]) -> Iterator[_Comparison]:
    seeds: dict[str, int | None] = {"trained": None}
    for n in range(study.rsa.untrained):
        seeds[f"untrained-{n}"] = int(np.random.SeedSequence([study.seed, n]).generate_state(1)[0])
    dtype = card.settings.dtype or "float32"
    for weights, seed in seeds.items():
        unit = RsaUnit(card.checkpoint, dtype, study.rsa.unit == "token", seed)
        own = {
            "the checkpoint": card.checkpoint.revision,
            "dtype": dtype,
            "the weights' seed": seed,
        }
        yield _Comparison(card.name, weights, unit, inputs | own)
