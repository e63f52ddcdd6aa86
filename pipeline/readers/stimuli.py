"""The words that were read. An item is a row of this table, counted from 0."""

import re
import unicodedata
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from brainsweep.errors import UserError
from brainsweep.kernels.ranks import MAX_ITEMS
from brainsweep.pipeline.readers.table import Table
from brainsweep.pipeline.settings import Stimuli

_SENTENCE_END = re.compile(r"[.!?…。！？।][\"'”’»)\]]*$")


@dataclass(frozen=True)
class Words:
    table: Table
    words: list[str]
    passages: list[list[str]]
    ends_sentence: np.ndarray  # (words,) bool

    def __len__(self) -> int:
        return len(self.words)

    def confirm(self, item: int, other: str, where: str) -> None:
        """Stop if data joined to this item names another word. Case and punctuation may differ."""
        if other != self.words[item] and _bare(other) != _bare(self.words[item]):
            raise UserError(
                f"{where} is for the word {other!r}, but it was matched to item {item}, "
                f"{self.words[item]!r} ({self.table.at(item)}). Check the order, or join by keys."
            )


def _bare(word: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", word).casefold()))


def read_words(settings: Stimuli) -> Words:
    columns = (settings.word, settings.text, settings.sentence, settings.pos, settings.frequency)
    table = Table.single(settings.path, "stimuli.path", columns)
    if not 3 <= len(table) <= MAX_ITEMS:
        raise UserError(f"{table.path} has {len(table):,} words. RSA takes 3 to {MAX_ITEMS:,}.")
    words = [unicodedata.normalize("NFC", w) for w in table.texts(settings.word, "stimuli.word")]
    text = settings.text or ("text" if "text" in table and settings.word != "text" else None)
    labels = table.labels(text, "stimuli.text") if text else [""] * len(words)
    passages: dict[str, list[str]] = {}
    for label, run in groupby(range(len(words)), key=labels.__getitem__):
        rows = list(run)
        if label in passages:
            raise UserError(
                f"{table.at(rows[0])}: passage {label!r:.40} starts again after another passage. "
                "Keep each passage's words together, in reading order, under a name of its own."
            )
        passages[label] = [words[row] for row in rows]
    if settings.sentence:
        ends = _last_of_run(table.labels(settings.sentence, "stimuli.sentence"))
    else:
        ends = np.array([bool(_SENTENCE_END.search(word)) for word in words])
    if settings.pos:
        table.texts(settings.pos, "stimuli.pos", blanks=True)
    if settings.frequency:
        table.numbers(settings.frequency, "stimuli.frequency")
    return Words(table, words, list(passages.values()), ends | _last_of_run(labels))


def _last_of_run(labels: list[str]) -> np.ndarray:
    return np.array([a != b for a, b in zip(labels, [*labels[1:], None], strict=True)])
