"""From a study's words and responses to what the workers are told."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from brainsweep.actors.rsa_design import Cut, Design
from brainsweep.errors import UserError
from brainsweep.kernels.confounds import Confounds
from brainsweep.kernels.ranks import MAX_ITEMS
from brainsweep.kernels.rsm import Geometry
from brainsweep.pipeline.checkpoints import ModelCard
from brainsweep.pipeline.readers.responses import Response
from brainsweep.pipeline.readers.stimuli import Words
from brainsweep.pipeline.settings import Study

MOST_BLOCKS = 20
BIN_MS = 50
Labelled = list[tuple[dict[str, Any], Cut]]  # each cut with its columns in the result's table


def design_of(study: Study, words: Words, cuts: dict[str, Labelled]) -> Design:
    rsa, measures = study.rsa, study.brain and study.brain.measures
    if rsa.distance == "correlation" and measures and len(measures) == 2:
        raise UserError(
            "rsa.distance is correlation, which is always ±1 between two measures. "
            "Choose cosine or euclidean."
        )
    return Design(
        words.passages,
        len(study.windows),
        Geometry(rsa.distance, rsa.standardize),
        _confounds(words, rsa.confounds or ()),
        words.ends_sentence,
        _blocks(words),
        {name: [cut for _, cut in own] for name, own in cuts.items()},
        rsa.permutations,
        rsa.preceding_words,
        study.seed,
    )


def refuse_too_many_tokens(words: Words, card: ModelCard) -> None:
    if sum(len(word.encode()) + 1 for word in words.words) <= MAX_ITEMS:
        return  # a token holds at least a byte, and this spares the slow imports
    from brainsweep.actors.models.loading import load_tokenizer
    from brainsweep.actors.passages import tokenized

    passages = tokenized(load_tokenizer(card.checkpoint), words.passages)
    if (count := sum(len(passage.inner) for passage in passages)) > MAX_ITEMS:
        raise UserError(
            f"models.{card.name} reads the stimuli as {count:,} tokens, and RSA takes at most "
            f"{MAX_ITEMS:,} items. Set rsa.unit to word, or take fewer passages."
        )


def _numbered(labels: Any) -> np.ndarray:
    return np.unique(labels, return_inverse=True)[1]


def _passage_starts(words: Words) -> np.ndarray:
    """(words,): the first item of each word's passage."""
    return np.array([span.start for span in words.spans.values() for _ in span])


def _blocks(words: Words) -> np.ndarray:
    starts = _passage_starts(words)
    few = len(words.spans) <= MOST_BLOCKS
    return _numbered(starts if few else starts * MOST_BLOCKS // len(words))


def _confounds(words: Words, columns: Sequence[str]) -> Confounds:
    place, starts = np.arange(len(words)), _passage_starts(words)
    graded = {
        "sentence_end": words.ends_sentence,
        "sentence_start": words.position == 0,
        "position": words.position,
        "length": words.length,
    }
    classes = {"same_word": _numbered(words.bare), "same_passage": _numbered(starts)}
    if words.frequency is not None:
        graded["frequency"] = words.frequency
    if words.ends_sentence.sum() > len(words.spans):
        graded["position_in_passage"], classes["same_sentence"] = place - starts, words.sentence
    for column in columns:
        name = f"{column} (column)" if column in {*graded, *classes, "distance"} else column
        if words.table.mostly_numbers(column, "rsa.confounds"):
            graded[name] = words.table.numbers(column, "rsa.confounds")
        else:
            classes[name] = _numbered(words.table.labels(column, "rsa.confounds", blanks=True))
    return Confounds({n: _filled(n, v, words) for n, v in graded.items()}, classes, place)


def _filled(name: str, values: np.ndarray, words: Words) -> np.ndarray:
    """A missing value becomes the median."""
    known = np.isfinite(values)
    if not known.any():
        raise UserError(f"{words.table.path} has no value for {name!r}. Fill that column.")
    return np.where(known, values, np.median(values[known].astype(float)))


def cuts_of(responses: Sequence[Response], window: str) -> dict[str, Labelled]:
    """Bins of time in that window and the baseline, and that window's channels one by one."""
    cuts = {"time_course": list(_bins(responses, window)), "sensors": []}
    for index, response in enumerate(responses):
        if (layout := response.layout) and response.window == window:
            for at, (name, (x, y)) in enumerate(zip(layout.channels, layout.places, strict=True)):
                cut = Cut(index, len(layout.channels), range(at, at + 1), range(len(layout.ms)))
                labels = {"subject": response.subject, "channel": name, "x": x, "y": y}
                cuts["sensors"].append((labels, cut))
    return {name: own for name, own in cuts.items() if own}


def _bins(responses: Sequence[Response], window: str) -> Iterator[tuple[dict[str, Any], Cut]]:
    found: dict[str, dict[int, Cut]] = {}
    for wanted in ("baseline", window):  # where both have a bin, the later one's counts
        for index, response in enumerate(responses):
            if (layout := response.layout) and response.window == wanted:
                starts, count = layout.ms // BIN_MS * BIN_MS, len(layout.channels)
                for start in np.unique(starts):
                    samples = range(*np.searchsorted(starts, [start, start + BIN_MS]).tolist())
                    own = found.setdefault(response.subject, {})
                    own[int(start)] = Cut(index, count, range(count), samples)
    for subject, own in found.items():
        for start in sorted(own):
            yield {"subject": subject, "start_ms": start, "stop_ms": start + BIN_MS}, own[start]
