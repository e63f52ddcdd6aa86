"""One model's sweep: its variants, the summaries that are stored, and those that are missing."""

import uuid
from collections.abc import Callable, Iterator
from dataclasses import asdict
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from brainsweep.actors.jobs import Job
from brainsweep.actors.lesions import INTACT, Variant
from brainsweep.actors.work import Device, Dtype, Summarization, SweepUnit
from brainsweep.errors import UserError
from brainsweep.pipeline import schemas
from brainsweep.pipeline.checkpoints import ModelCard
from brainsweep.pipeline.digests import digest
from brainsweep.pipeline.readers.documents import Document
from brainsweep.pipeline.schemas import METRICS
from brainsweep.pipeline.settings import Study
from brainsweep.pipeline.stages import Part
from brainsweep.pipeline.stats.drops import first_narrow_prefix, paired_drop
from brainsweep.pipeline.store import Store

VERSION = 1
DEFAULT_DTYPE: dict[Device, Dtype] = {"cpu": "float32", "cuda": "bfloat16"}
WORK_PER_CALL = {"cpu": 3e10, "cuda": 1e12}  # summaries × parameters: what a lost call costs
NUMBERS = (*METRICS, "nll", "n_tokens", "cut", "failed")


class ModelSweep:
    def __init__(
        self, study: Study, card: ModelCard, documents: list[Document], store: Store
    ) -> None:
        assert study.sweep
        self.card, self._documents, self._store = card, documents, store
        self.generation, self.template = card.summarizing()
        self.variants = _variants(study, card)
        self._width = study.sweep.interval_width
        self._texts = {document.digest: document for document in documents}
        self._text_keys = pa.array(list(self._texts))
        row_of = {text: row for row, text in enumerate(self._texts)}
        self._row = np.array([row_of[document.digest] for document in documents])
        self._variant_keys = pa.array([variant.name() for variant in self.variants])
        self._numbers = np.full((len(self._texts), len(self.variants), len(NUMBERS)), np.nan)
        self.errors: dict[str, str] = {}  # documents given up; each later run tries them again
        self._identity = {
            "version": VERSION,
            "the checkpoint": card.checkpoint.revision,
            "generation": asdict(self.generation),
            "the template": self.template,
            "max_source_tokens": card.settings.max_source_tokens,
        }
        self._precision_file = f"store/precision/{digest(card.checkpoint.revision)}.json"
        self.dtype: Dtype | None = card.settings.dtype or store.read_json(self._precision_file)
        self._load()

    @property
    def _folder(self) -> str:
        return f"store/sweep/{digest(self._identity | {'dtype': self.dtype})}"

    def _shards(self) -> Iterator[pa.Table]:
        names = self._store.list(self._folder, ".parquet") if self.dtype else []
        return (shard for name in names if (shard := self._store.read_table(name)) is not None)

    def _load(self) -> None:
        for shard in self._shards():
            self._note(shard)
        failures = self._store.list(self._folder, ".failed") if self.dtype else []
        reasons = {d: why for f in failures for d, why in (self._store.read_json(f) or {}).items()}
        stored = zip(self._texts, self._stored, strict=True)
        self.errors = {doc: reasons[doc] for doc, has in stored if doc in reasons and not has.all()}

    def _places(self, shard: pa.Table) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The shard's rows that this study wants, with the text and the variant of each."""
        texts, variants = (
            pc.index_in(shard[column], keys).fill_null(-1).to_numpy()
            for column, keys in (("doc", self._text_keys), ("variant", self._variant_keys))
        )
        rows = np.flatnonzero((texts >= 0) & (variants >= 0))
        return rows, texts[rows], variants[rows]

    def _note(self, shard: pa.Table) -> None:
        rows, texts, variants = self._places(shard)
        numbers = np.column_stack([shard[name].cast(pa.float64()).to_numpy() for name in NUMBERS])
        self._numbers[texts, variants] = numbers[rows]

    @property
    def _stored(self) -> np.ndarray:
        return ~np.isnan(self._numbers[..., -1])  # (texts, variants)

    @property
    def _complete(self) -> np.ndarray:
        return self._stored[self._row].sum(axis=1) == len(self.variants)  # (documents,)

    def _enough(self) -> np.ndarray | None:
        """The documents at the start of the order that make every interval narrow enough."""
        if self._width is None:
            return None
        usable = np.flatnonzero([d.digest not in self.errors for d in self._documents])
        ready = usable[np.logical_and.accumulate(self._complete[usable])]
        count = first_narrow_prefix(self._numbers[self._row[ready], :, : len(METRICS)], self._width)
        return None if count is None else ready[:count]

    def reported(self) -> np.ndarray:
        """The documents that the tables hold, in the test set's order. Each has every variant."""
        chosen = self._enough()
        if chosen is None:
            chosen = np.flatnonzero(self._complete)
        return np.array(sorted(chosen, key=lambda i: self._documents[i].row), dtype=int)

    def progress(self) -> Part:
        enough = self._enough()
        stored = self._stored[self._row if enough is None else self._row[enough]]
        work = f"summaries ({len(self.variants)} variants × {len(stored):,} documents)"
        failures = [f"document {r['doc']} is left out: {r['reason']}" for r in self.left_out()]
        return Part(f"Sweep of {self.card.name}", work, int(stored.sum()), stored.size, failures)

    def job(self, device: Callable[[], Device]) -> Job | None:
        if self._enough() is not None or self._stored.all():
            return None
        if self.dtype is None:
            self.dtype = DEFAULT_DTYPE[device()]
            self._store.write_json(self._precision_file, self.dtype)
        name, card = f"Sweep of {self.card.name}", self.card
        self._store.explain_change(name, self._identity | {"dtype": self.dtype})
        units = [
            SweepUnit(
                d.digest,
                d.article,
                d.reference,
                tuple(self.variants[v] for v in np.flatnonzero(~has)),
            )
            for d, has in zip(self._texts.values(), self._stored, strict=True)
            if not has.all()
        ]
        limit = card.settings.max_source_tokens
        task = Summarization(card.checkpoint, self.dtype, self.generation, self.template, limit)
        summaries = min(WORK_PER_CALL[device()] / card.parameters, 4000)
        variants = max(len(unit.variants) for unit in units)
        least = 1 if card.config.get("is_encoder_decoder") else 8  # there, variants decode apart
        batch = min(max(least, round(summaries / variants)), 256)
        return Job(
            name,
            "brainsweep.actors.sweep_worker:SweepWorker",
            (task,),
            units,
            self._deliver,
            memory=(1 << 30) + card.parameters * (10 if self.dtype == "float32" else 5),
            checkpoints=[card.checkpoint],
            batch=batch,
            smallest_batch=max(1, batch // 8) if device() == "cuda" else 1,
            size=lambda unit: len(unit.variants),
            give_up=self._give_up,
            proven=bool(self._stored.any()),
        )

    def _deliver(self, units: list[SweepUnit], rows: pa.Table) -> bool:
        shard = rows.select(schemas.SHARD.names).cast(schemas.SHARD)
        self._store.write_table(f"{self._folder}/{uuid.uuid4().hex}.parquet", shard)
        self._note(shard)
        for unit in units:
            self.errors.pop(unit.doc, None)
        return self._enough() is not None

    def _give_up(self, unit: SweepUnit, reason: str) -> str:
        self.errors[unit.doc] = reason
        self._store.write_json(f"{self._folder}/{unit.doc}.failed", {unit.doc: reason})
        return f"document {self._texts[unit.doc].id}"

    def names(self) -> list[str]:
        size, seed = (
            len({getattr(v, a) for v in self.variants} - {None}) > 1 for a in ("size", "seed")
        )
        return [variant.name(size=size, seed=seed) for variant in self.variants]

    def summaries(self) -> Iterator[pa.Table]:
        """The rows of the `summaries` table, a variant at a time."""
        chosen = self.reported()
        if not chosen.size:
            return
        place, parts, count = np.zeros(self._stored.shape, dtype=np.int64), [], 0
        for shard in self._shards():  # should two runs have stored one summary, either will do
            rows, texts, variants = self._places(shard)
            self._note(shard)
            place[texts, variants] = count + np.arange(len(rows))
            parts.append(shard.drop_columns(["doc", "variant"]).take(rows))
            count += len(rows)
        ids = pa.array([self._documents[index].id for index in chosen])
        starts = np.cumsum([0, *map(len, parts)])
        for column, name in enumerate(self.names()):
            labels = {
                "model": pa.repeat(self.card.name, len(ids)),
                "variant": pa.repeat(name, len(ids)),
            }
            found = _gathered(parts, starts, place[self._row[chosen], column])
            values = dict(zip(found.column_names, found.columns, strict=True))
            yield pa.table(labels | {"doc": ids} | values, schemas.SCHEMAS["summaries"])

    def rows(self) -> Iterator[dict[str, Any]]:
        """The rows of the `sweep` table. A variant that failed on any document has no scores."""
        by_variant = self._numbers[self._row[self.reported()]].transpose(1, 2, 0)
        intact = dict(zip(NUMBERS, by_variant[0], strict=True))
        for variant, name, numbers in zip(self.variants, self.names(), by_variant, strict=True):
            own = dict(zip(NUMBERS, numbers, strict=True))
            if not numbers.size:
                return
            row = asdict(variant) | {"model": self.card.name, "variant": name}
            row |= {
                "n_docs": len(own["cut"]),
                "n_cut": int(own["cut"].sum()),
                "n_failed": int(own["failed"].sum()),
            }
            with np.errstate(over="ignore"):
                row["perplexity"] = np.exp(np.average(own["nll"], weights=own["n_tokens"]))
            for metric in METRICS:
                names = (f"{metric}_drop", f"{metric}_drop_low", f"{metric}_drop_high")
                row[metric] = own[metric].mean()
                row |= zip(names, paired_drop(intact[metric], own[metric]), strict=True)
            yield row

    def left_out(self) -> Iterator[dict[str, Any]]:
        for document in self._documents:
            if reason := self.errors.get(document.digest):
                yield {
                    "stage": "sweep",
                    "model": self.card.name,
                    "doc": document.id,
                    "reason": reason,
                }


def _gathered(parts: list[pa.Table], starts: np.ndarray, rows: np.ndarray) -> pa.Table:
    """Rows of the parts laid end to end. Arrow's own `take` would first copy them all into one."""
    order = np.argsort(rows)
    pieces = np.split(rows[order], np.searchsorted(rows[order], starts[1:-1]))
    taken = [p.take(own - s) for p, s, own in zip(parts, starts, pieces, strict=False) if own.size]
    return pa.concat_tables(taken).take(np.argsort(order))


def _variants(study: Study, card: ModelCard) -> list[Variant]:
    assert study.sweep
    sweep = study.sweep
    asked = sweep.layers or [*range(1, card.depth + 1), "all"]
    layers: list[int | None] = [*sorted(n for n in asked if n != "all")]
    if beyond := [n for n in layers if n and n > card.depth]:
        raise UserError(
            f"sweep.layers has {beyond[0]}, but models.{card.name} has layers 1 to {card.depth}. "
            "Remove it, or leave sweep.layers out to lesion every layer of each model."
        )
    layers += [None] if "all" in asked else []
    draws = list(product(sweep.noise_sizes, sweep.noise_seeds or [study.seed]))
    return [INTACT] + [
        Variant(manipulation, layer, *draw)
        for manipulation in sweep.manipulations
        for draw in (draws if manipulation == "noise" else [(None, None)])
        for layer in layers
    ]
