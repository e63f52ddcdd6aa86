"""Which analyses a study asks for, which are stored, and the job that computes the rest."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from brainsweep.actors.jobs import Job
from brainsweep.actors.rsa_design import SAMPLE
from brainsweep.actors.work import Arrays, RsaUnit, Weights
from brainsweep.errors import UserError
from brainsweep.kernels.ranks import pair_count
from brainsweep.pipeline.checkpoints import ModelCard
from brainsweep.pipeline.digests import digest
from brainsweep.pipeline.readers.responses import Response
from brainsweep.pipeline.readers.stimuli import Words
from brainsweep.pipeline.rsa.design import cuts_of, design_of, refuse_too_many_tokens
from brainsweep.pipeline.settings import Study
from brainsweep.pipeline.stages import Part
from brainsweep.pipeline.store import Store

VERSION = 2
TOKENS_PER_WORD = 1.5  # on the high side for English
LARGEST_EXPORT = 4 << 30


@dataclass(frozen=True, eq=False)
class Task:
    analysis: str
    model: str | None  # None where it takes no model, or all of them
    weights: str | None
    unit: RsaUnit  # with no analyses listed
    key: dict[str, Any]

    @property
    def file(self) -> str:
        return f"store/rsa/{digest(self.key)}.npz"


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
        self._study, self._store = study, store
        self.cards, self.words, self.responses = cards, words, responses or []
        self.windows = study.windows
        self.subjects = [response.subject for response in self.responses[:: len(self.windows)]]
        self.cuts = cuts_of(self.responses, study.headline["window"])
        self.design = design = design_of(study, words, self.cuts)
        confounds = design.confounds.graded | design.confounds.classes
        self._shared = {
            "version": VERSION,
            "the words": digest(words.passages),
            "the brain data": digest(*(response.fingerprint for response in self.responses)),
            "the number of windows": design.windows,
            "the confounds": digest(*confounds.values()),
            "rsa": asdict(design.geometry),
        }
        self.tasks = list(self._tasks())
        self._stored = {task.file: store.read_arrays(task.file) for task in self.tasks}
        unread = {t.model for t in self.tasks if t.unit.by_token and self._stored[t.file] is None}
        for card in cards.values():
            if card.name in unread:
                refuse_too_many_tokens(words, card)

    def _tasks(self) -> Iterator[Task]:
        rsa, inner = self._study.rsa, set(np.flatnonzero(~self.words.ends_sentence).tolist())
        further = ["null", "no_later_word", "model", *self.cuts]
        if all(len(inner - response.left_out.keys()) >= 3 for response in self.responses):
            further.append("no_sentence_ends")
        for card in self.cards.values():
            for name, weights in self._weights(card).items():
                own = ["passage", *(rsa.also or ()), *(further if name == "trained" else ())]
                for analysis in own:
                    yield self._task(analysis, [weights], rsa.unit, card.name, name)
        trained = [self._weights(card)["trained"] for card in self.cards.values()]
        yield self._task("brains", [], "word")
        if len(trained) > 1:
            yield self._task("between_models", trained, "word")
        if rsa.export:
            count = len(self.responses) + sum(card.depth + 1 for card in self.cards.values())
            if (size := 4 * count * pair_count(len(self.words))) > LARGEST_EXPORT:
                raise UserError(
                    f"rsa.export would write {size / 2**30:.0f} GB, and the limit is "
                    f"{LARGEST_EXPORT >> 30}. Export fewer models or windows in one study."
                )
            yield self._task("export", trained, "word")

    def _weights(self, card: ModelCard) -> dict[str, Weights]:
        seeds: dict[str, int | None] = {"trained": None}
        for n in range(self._study.rsa.untrained):
            sequence = np.random.SeedSequence([self._study.seed, n])
            seeds[f"untrained-{n}"] = int(sequence.generate_state(1)[0])
        dtype = card.settings.dtype or "float32"
        return {name: Weights(card.checkpoint, dtype, seed) for name, seed in seeds.items()}

    def _task(
        self,
        analysis: str,
        weights: list[Weights],
        unit: str,
        model: str | None = None,
        name: str | None = None,
    ) -> Task:
        design, preceding = self.design, None
        key = self._shared | {
            "analysis": analysis,
            "rsa.unit": unit,
            "the checkpoint": [own.checkpoint.revision for own in weights],
            "dtype": [own.dtype for own in weights],
            "the weights' seed": [own.untrained_seed for own in weights],
        }
        if analysis == "null":
            key |= {"rsa.permutations": design.permutations, "seed": design.seed}
        elif analysis == "no_later_word":
            key["rsa.preceding_words"] = preceding = design.preceding_words
        elif analysis in design.cuts:
            key["the parts of the window"] = digest(repr(design.cuts[analysis]))
        return Task(analysis, model, name, RsaUnit(tuple(weights), unit == "token", preceding), key)

    def results(self, analysis: str) -> Iterator[tuple[Task, Arrays]]:
        """Those that are stored, model by model."""
        for task in self.tasks:
            if task.analysis == analysis and (found := self._stored[task.file]) is not None:
                yield task, found
            elif task.analysis == analysis == "passage" and (plain := self._first_version(task)):
                yield task, plain

    def _first_version(self, task: Task) -> Arrays | None:
        """What version 1 of this stage stored: plain scores of cosine RSMs, as Parquet."""
        same = {name: task.key[name] for name in ("the words", "the brain data", "rsa.unit")}
        own = {name: task.key[name][0] for name in ("the checkpoint", "dtype", "the weights' seed")}
        table = self._store.read_table(f"store/rsa/{digest({'version': 1} | same | own)}.parquet")
        if table is None or task.key["rsa"] != {"distance": "cosine", "standardize": False}:
            return None
        shape = (1, len(self.responses), -1)
        score, counts = (table[name].to_numpy().reshape(shape) for name in ("score", "n_items"))
        return {"score": score, "partial_score": score * np.nan, "n_items": counts[0, :, 0]}

    def progress(self) -> Part:
        brains = f"; subjects: {len(self.subjects)}; windows: {len(self.windows)}"
        work = f"analyses ({len(self.words):,} words{brains if self.responses else ''})"
        stored = [found is not None for found in self._stored.values()]
        cost = sum(map(self._seconds, self.tasks))
        unseen = 0 if self.responses else 2 * len(self.cards)  # time courses and sensor maps
        return Part("RSA", work, sum(stored), len(stored) + unseen, (), self._memory(), cost)

    def _seconds(self, task: Task) -> float:
        """On one core, roughly: for the model to read the words, and then for the RSMs."""
        design, card, words = self.design, self.cards.get(task.model or ""), len(self.words)
        layers, parameters = (card.depth + 1, card.parameters) if card else (0, 0)
        brains, sampled = len(self.responses) or 10 * design.windows, min(words, SAMPLE)
        context = min(design.preceding_words, words / len(self.words.spans) / 2) + 2
        read = {"passage": words, "no_later_word": context * sampled}.get(task.analysis, 0)
        per_pair = brains * (1e-7 + (1e-7 + 1.5e-8 * layers) / design.windows)
        if task.analysis == "null":
            per_pair += design.permutations * design.windows * (1e-9 + 4e-11 * layers)
        elif task.analysis in design.cuts:
            per_pair = 5e-8 * len(design.cuts[task.analysis])
        pairs = pair_count(sampled) + pair_count(words) * (task.analysis == "passage") / 2
        return 3 * bool(read) + 1e-11 * parameters * read + per_pair * pairs

    def job(self) -> Job | None:
        together: dict[tuple[RsaUnit, bool], list[Task]] = {}
        for task in self.tasks:
            if (
                self._stored[task.file] is None
            ):  # cuts share no ranks with the rest, and take as long
                together.setdefault((task.unit, task.analysis in self.cuts), []).append(task)
        missing = {
            replace(unit, analyses=tuple(dict.fromkeys(task.analysis for task in own))): own
            for (unit, _), own in together.items()
        }
        if not missing:
            return None
        for model in dict.fromkeys(task.model for own in missing.values() for task in own):
            keys = [t.key for t in self.tasks if (t.model, t.weights) == (model, "trained")]
            if key := {name: v for own in keys for name, v in own.items() if name != "analysis"}:
                self._store.explain_change(f"RSA of {model}", key)

        def deliver(units: list[RsaUnit], results: list[dict[str, Arrays]]) -> None:
            for unit, result in zip(units, results, strict=True):
                for task in missing[unit]:
                    self._store.write_arrays(task.file, result[task.analysis])
                    self._stored[task.file] = result[task.analysis]

        return Job(
            "RSA",
            "brainsweep.actors.rsa_worker:RsaWorker",
            (self.design, [response.features() for response in self.responses]),
            sorted(missing, key=lambda unit: -sum(map(self._seconds, missing[unit]))),
            deliver,
            self._memory(),
            {weights.checkpoint for unit in missing for weights in unit.weights},
            size=lambda unit: len(unit.analyses),
        )

    def _memory(self) -> int:
        """The bytes that a worker needs."""
        per_word = TOKENS_PER_WORD if self._study.rsa.unit == "token" else 1
        items, cards = int(per_word * len(self.words)), self.cards.values()
        states = [4 * (card.depth + 1) * items * card.width for card in cards]
        model = 4 * max(card.parameters for card in cards) + max(3 * max(states), sum(states))
        brains = 2 * sum(response.nbytes for response in self.responses)
        null = 8 * len(self.windows) * min(items, SAMPLE) ** 2
        return (1 << 30) + brains + model + null + pair_count(items) * 96

    def left_out(self) -> Iterator[dict[str, Any]]:
        for response in self.responses:
            where = {"stage": "rsa", "subject": response.subject, "window": response.window}
            for item, reason in response.left_out.items():
                yield where | {"item": item, "word": self.words.words[item], "reason": reason}
        for _, found in islice(self.results("passage"), 1):
            plain, partial = (np.isnan(found[m][0]).all(axis=1) for m in ("score", "partial_score"))
            for at in np.flatnonzero(partial if len(found["score"]) > 1 else plain):
                where = {name: getattr(self.responses[at], name) for name in ("subject", "window")}
                reason = (
                    "the responses never vary" if plain[at] else "too few words for partial RSA"
                )
                yield where | {"stage": "group", "reason": reason}
        if self.words.frequency is None:
            reason = (
                "frequency is not controlled, because wordfreq lacks most of the words; "
                "set stimuli.language or stimuli.frequency"
            )
            yield {"stage": "confounds", "reason": reason}
