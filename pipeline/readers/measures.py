"""Each subject's values from a table of measures, such as ERP amplitudes."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from brainsweep.errors import UserError
from brainsweep.pipeline.eeg.settings import Brain
from brainsweep.pipeline.readers.responses import absences
from brainsweep.pipeline.readers.stimuli import Words
from brainsweep.pipeline.readers.table import Table, natural


class Measured(NamedTuple):
    values: np.ndarray  # (words, measures); NaN where the subject has none
    absent: dict[int, str]  # the items with no value at all, and why


def read_measures(
    brain: Brain, words: Words, setting: str = "brain.measures"
) -> dict[str, Measured]:
    """By subject. `setting` is where the measures were named."""
    assert brain.table and brain.measures
    wanted = [*brain.measures, *(brain.keys or ()), brain.subject, brain.exclude]
    table = Table.single(brain.table, "brain.table", wanted)
    values = np.column_stack([table.numbers(name, setting) for name in brain.measures])
    excluded = np.zeros(len(table), dtype=bool)
    if brain.exclude:
        excluded = table.flags(brain.exclude, "brain.exclude", blanks=True)
    values[excluded] = np.nan
    subjects = table.labels(brain.subject, "brain.subject") if brain.subject else None
    rows_of = defaultdict(list)
    for row in range(len(table)):
        rows_of[subjects[row] if subjects else "all"].append(row)
    items = _by_keys(table, words, brain.keys) if brain.keys else _by_order(table, words, rows_of)
    if (word_column := words.settings.word) in table:
        for row, word in enumerate(table.texts(word_column, "stimuli.word", blanks=True)):
            words.confirm(items[row], word or words.words[items[row]], table.at(row))
    measured, why = {}, f"marked in {brain.exclude}"
    for subject in sorted(rows_of, key=natural):
        features, first = np.full((len(words), values.shape[1]), np.nan), dict[int, int]()
        for row in rows_of[subject]:
            if (earlier := first.setdefault(items[row], row)) != row:
                raise UserError(
                    f"{table.at(row)} is for the same word as line {table.lines[earlier]}. Keep "
                    "one row per word and subject, and name the subjects' column in brain.subject."
                )
            features[items[row]] = values[row]
        rejected = {items[row]: why for row in rows_of[subject] if excluded[row]}
        measured[subject] = Measured(features, absences(~np.isnan(features).all(axis=1), rejected))
    return measured


def _by_order(table: Table, words: Words, rows_of: dict[str, list[int]]) -> np.ndarray:
    items = np.empty(len(table), dtype=int)
    for subject, rows in rows_of.items():
        if len(rows) != len(words):
            whose = f" for subject {subject}" if len(rows_of) > 1 else ""
            raise UserError(
                f"{table.path} has {len(rows):,} rows{whose}, and the stimuli have {len(words):,} "
                "words. Name the columns that identify a word in brain.keys, and the subjects' "
                "column in brain.subject. Empty rows do not count: write NA for a missing word."
            )
        items[rows] = range(len(words))
    return items


def _by_keys(table: Table, words: Words, keys: list[str]) -> np.ndarray:
    def labels(source: Table) -> list[tuple[str, ...]]:
        numbered = [str(item) for item in range(len(words))]
        columns = [
            numbered
            if source is words.table and key == "item" and key not in source
            else source.labels(key, "brain.keys")
            for key in keys
        ]
        return list(zip(*columns, strict=True))

    def shown(label: tuple[str, ...]) -> str:
        return ", ".join(f"{key} = {value}" for key, value in zip(keys, label, strict=True))

    item_of: dict[tuple[str, ...], int] = {}
    for item, label in enumerate(labels(words.table)):
        if item_of.setdefault(label, item) != item:
            raise UserError(
                f"{words.table.at(item)} is the second word with {shown(label)}. "
                "Add a column to brain.keys that tells them apart."
            )
    own = labels(table)
    for row, label in enumerate(own):
        if label not in item_of:
            raise UserError(
                f"{table.at(row)} has {shown(label)}, which no word of the stimuli has. "
                "Correct it, or remove the row."
            )
    return np.array([item_of[label] for label in own])
