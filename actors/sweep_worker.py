"""Holds one summarizer, and scores documents under its variants."""

from typing import Any

import pyarrow as pa

from brainsweep.actors.decoding.summarizer import Article, Summarizer
from brainsweep.actors.devices import spare_memory, take_seat
from brainsweep.actors.models.build import build_network
from brainsweep.actors.models.loading import load_model, load_tokenizer
from brainsweep.actors.prompts import Prompts
from brainsweep.actors.rouge import rouge
from brainsweep.actors.self_check import check_decoding
from brainsweep.actors.work import Seat, Summarization, SweepUnit
from brainsweep.errors import UserError


class SweepWorker:
    def __init__(self, seat: Seat, task: Summarization) -> None:
        self.hardware = take_seat(seat)
        tokenizer = load_tokenizer(task.checkpoint)
        model = load_model(task.checkpoint, task.dtype, seat.device, generates=True)
        _check_token_ids(task, len(model.lm_head.weight))
        if seat.device == "cuda":
            check_decoding(model.config.model_type, seat.device)
        self._prompts = Prompts(task, model.config, tokenizer)
        network = build_network(model, self._prompts.positions)
        del model
        self._summarizer = Summarizer(network, task.generation, spare_memory(seat))

    def __call__(self, units: list[SweepUnit]) -> pa.Table:
        """A row per document and variant. Non-finite logits leave a row unscored."""
        sources = [self._prompts.source(unit.document) for unit in units]
        articles = [
            Article(ids, self._prompts.reference(unit.reference), unit.variants)
            for unit, (ids, _) in zip(units, sources, strict=True)
        ]
        rows = []
        for (index, variant), decoded in self._summarizer.summarize(articles):
            row: dict[str, Any] = {
                "doc": units[index].doc,
                "variant": variant.name(),
                "n_tokens": len(articles[index].reference),
                "cut": sources[index][1],
                "failed": not decoded.finite,
            }
            summary = self._prompts.summary(decoded.tokens if decoded.finite else [])
            scores = {
                "summary": summary,
                "nll": decoded.nll,
                **rouge(units[index].reference, summary),
            }
            rows.append(row | (scores if decoded.finite else dict.fromkeys(scores)))
        return pa.Table.from_pylist(rows)


def _check_token_ids(task: Summarization, vocabulary: int) -> None:
    for name, value in vars(task.generation).items():
        ids = value if isinstance(value, tuple) else (value or 0,)
        if name.endswith(("_id", "suppress_tokens")) and max(ids, default=0) >= vocabulary:
            raise UserError(
                f"generation.{name} is {value}, but {task.checkpoint.name} has only "
                f"{vocabulary} tokens. Use an id below that."
            )
