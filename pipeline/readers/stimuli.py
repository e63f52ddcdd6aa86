"""The words that were read. An item is a row of this table, counted from 0."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from pathlib import PurePath

import numpy as np
import regex

from brainsweep.errors import UserError, suggestion
from brainsweep.kernels.ranks import MAX_ITEMS
from brainsweep.pipeline.readers.formats import HEADER_WITHIN, plain, read_text
from brainsweep.pipeline.readers.table import Table, matching_files
from brainsweep.pipeline.settings import Stimuli

_SENTENCE_END = re.compile(r"[.!?…。！？।][\"'”’»)\]]*$")
_ABBREVIATION = re.compile(r"^\W*(Mr|Mrs|Ms|Dr|Prof|Rev|Sgt|Capt|Lt|vs|e\.g|i\.e)\.$")
_EDGES = regex.compile(r"^\p{P}+|\p{P}+$")
RAREST = 1e-8  # the frequency at which wordfreq's lists end


@dataclass(frozen=True)
class Words:
    table: Table
    words: list[str]
    spans: dict[str, range]  # each passage's items, by its name
    ends_sentence: np.ndarray  # (words,) bool
    settings: Stimuli

    def __len__(self) -> int:
        return len(self.words)

    @property
    def passages(self) -> list[list[str]]:
        return [self.words[span.start : span.stop] for span in self.spans.values()]

    @property
    def sentence(self) -> np.ndarray:
        """(words,): each word's sentence, numbered from 0."""
        return np.cumsum(self.ends_sentence) - self.ends_sentence

    def by_sentence(self, values: list[str]) -> list[list[str]]:
        """A value for each word, as a list for each sentence."""
        stops = np.flatnonzero(self.ends_sentence) + 1
        return [values[start:stop] for start, stop in pairwise([0, *stops])]

    @property
    def position(self) -> np.ndarray:
        """(words,): each word's place in its sentence, from 0."""
        return np.arange(len(self)) - np.searchsorted(self.sentence, self.sentence)

    @cached_property
    def bare(self) -> list[str]:
        """Without case, or the punctuation around them."""
        return [_EDGES.sub("", word).casefold().replace("’", "'") or word for word in self.words]

    @property
    def length(self) -> np.ndarray:
        return np.array([len(word) for word in self.bare])

    @cached_property
    def frequency(self) -> np.ndarray | None:
        """(words,) logarithms, NaN where the column is empty. None if the list lacks most words."""
        if self.settings.frequency:
            return self.table.numbers(self.settings.frequency, "stimuli.frequency")
        import wordfreq

        language, known = self.settings.language, wordfreq.available_languages()
        if language not in known:
            raise UserError(
                f"stimuli.language is {language!r}. {suggestion(language, sorted(known), most=50)} "
                "For another language, name a column in stimuli.frequency."
            )
        shares = wordfreq.get_frequency_dict(language)
        found = np.array([shares.get(word, 0.0) for word in self.bare])
        return np.log10(found.clip(min=RAREST)) if (found > 0).mean() >= 0.5 else None

    def matches(self, item: int, other: str) -> bool:
        """Case and punctuation may differ."""
        return other == self.words[item] or _bare(other) == _bare(self.words[item])

    def items_named(self, given: list[tuple[object, str]]) -> list[int]:
        """Item numbers from a file, each with its place there, checked for range and repeats."""
        seen: dict[int, str] = {}
        for value, where in given:
            text = str(value).removesuffix(".0")
            if not text.isdecimal() or int(text) >= len(self):
                raise UserError(
                    f"{where} has item {value!r}. An item is a row of the stimuli, "
                    f"counted from 0 to {len(self) - 1}."
                )
            if int(text) in seen:
                raise UserError(f"{seen[int(text)]} and {where} both have item {text}. Keep one.")
            seen[int(text)] = where
        return list(seen)

    def confirm(self, item: int, other: str, where: str) -> None:
        """Stop if data joined to this item names another word."""
        if not self.matches(item, other):
            raise UserError(
                f"{where} is for the word {other!r}, but it was matched to item {item}, "
                f"{self.words[item]!r} ({self.table.at(item)}). "
                "Check the order, and that both files spell it alike."
            )


def _bare(word: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", word).casefold()))


def read_words(settings: Stimuli) -> Words:
    columns = (settings.word, settings.text, settings.sentence, settings.pos, settings.frequency)
    table = _from_texts(settings) or Table.single(settings.path, "stimuli.path", columns)
    if not 3 <= len(table) <= MAX_ITEMS:
        raise UserError(
            f"{table.path} has {len(table):,} words. brainsweep takes 3 to {MAX_ITEMS:,}."
        )
    words = [unicodedata.normalize("NFC", w) for w in table.texts(settings.word, "stimuli.word")]
    text = settings.text or ("text" if "text" in table and settings.word != "text" else None)
    labels = table.labels(text, "stimuli.text") if text else [""] * len(words)
    spans: dict[str, range] = {}
    for label, run in groupby(range(len(words)), key=labels.__getitem__):
        rows = list(run)
        if label in spans:
            raise UserError(
                f"{table.at(rows[0])}: passage {label!r:.40} starts again after another passage. "
                "Keep each passage's words together, in reading order, under a name of its own."
            )
        spans[label] = range(rows[0], rows[-1] + 1)
    if settings.sentence:
        ends = _last_of_run(table.labels(settings.sentence, "stimuli.sentence"))
    else:
        ends = _punctuated_ends(words)
    if settings.pos:
        table.texts(settings.pos, "stimuli.pos", blanks=True)
    return Words(table, words, spans, ends | _last_of_run(labels), settings)


def _from_texts(settings: Stimuli) -> Table | None:
    """Plain text files, a passage each. One whose header names the column of words is a table."""
    paths = matching_files(settings.path, "stimuli.path")
    if not all(path.lower().endswith(".txt") for path in paths):
        return None
    rows = [(0, [settings.text or "text", settings.word])]
    for path in paths:
        lines = list(enumerate(read_text(path).splitlines(), 1))
        starts = [re.split("[,;|\t]", line) for _, line in lines[:HEADER_WITHIN] if line.strip()]
        cells = (cell for n, own in enumerate(starts) if not n or len(own) > 1 for cell in own)
        if len(paths) == 1 and plain(settings.word) in (plain(c.strip('" ')) for c in cells):
            return None
        rows += [(n, [PurePath(path).stem, word]) for n, line in lines for word in line.split()]
    return Table(settings.path, rows)


def _punctuated_ends(words: list[str]) -> np.ndarray:
    """Not after a title, nor before a small letter unless most sentences start with one."""
    ends = np.array([bool(_SENTENCE_END.search(w) and not _ABBREVIATION.search(w)) for w in words])
    goes_on = ends & [_EDGES.sub("", word)[:1].islower() for word in [*words[1:], ""]]
    return ends & ~goes_on if 2 * goes_on.sum() <= ends.sum() else ends


def _last_of_run(labels: list[str]) -> np.ndarray:
    return np.array([a != b for a, b in zip(labels, [*labels[1:], None], strict=True)])
