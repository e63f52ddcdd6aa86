"""Joins each onset to its item. Whatever does not fit stops the run; nothing is cut to fit."""

from collections.abc import Sequence
from itertools import groupby, pairwise, takewhile

import numpy as np

from brainsweep.errors import UserError, suggestion
from brainsweep.pipeline.eeg.onsets import Onset
from brainsweep.pipeline.readers.stimuli import Words

ADVICE = (
    "Mend the triggers, or list the onsets with their items in brain.log. "
    "If the subject missed or reordered passages, list those read in brain.order."
)


def align(
    onsets: Sequence[Onset], words: Words, order: Sequence[str] | None
) -> tuple[list[int], str]:
    """Each onset's item, and in words how they were joined."""
    for before, own in pairwise([Onset("", 0), *onsets]):
        if np.isnan(own.seconds) or (own.file == before.file and own.seconds <= before.seconds):
            raise UserError(f"{own}: a word needs an onset in seconds, later than the one before.")
    if all(onset.item for onset in onsets):
        items, how = words.items_named([(o.item, str(o)) for o in onsets]), "their item numbers"
    elif order:
        items, how = _counted(onsets, _items_of(order, words, "brain.order"), words), "brain.order"
    elif any(onset.passage for onset in onsets):
        groups = [list(own) for _, own in groupby(onsets, lambda onset: onset.passage)]
        _items_of([own[0].passage for own in groups], words, str(onsets[0].file))
        items = [i for own in groups for i in _counted(own, words.spans[own[0].passage], words)]
        how = "their count within each passage"
    elif all(onset.word for onset in onsets):
        items, how = _spelled(onsets, words), "their words"
    else:
        items, how = _counted(onsets, range(len(words)), words), "their order and count"
    named = [(item, onset) for item, onset in zip(items, onsets, strict=True) if onset.word]
    for item, onset in named:
        words.confirm(item, onset.word, str(onset))
    checked = (
        f"{len(named):,} carry a word, and each matches"
        if named
        else "None carries a word to compare"
    )
    return items, f"{len(onsets):,} onsets were joined to words by {how}. {checked}."


def _items_of(passages: Sequence[str], words: Words, where: str) -> list[int]:
    for index, name in enumerate(passages):
        if name not in words.spans:
            raise UserError(f"{where} names the passage {name!r}. {suggestion(name, words.spans)}")
        if name in passages[:index]:
            raise UserError(f"{where} has the passage {name!r} twice. {ADVICE}")
    return [item for name in passages for item in words.spans[name]]


def _spelled(onsets: Sequence[Onset], words: Words) -> list[int]:
    """Follow the words through whole passages, in any order."""
    unread, items = list(words.spans.values()), list[int]()

    def fit(span: range) -> tuple[int, bool]:
        pairs = zip(span, onsets[len(items) : len(items) + len(span)], strict=False)
        count = sum(1 for _ in takewhile(lambda pair: words.matches(pair[0], pair[1].word), pairs))
        return count, count == len(span)

    while len(items) < len(onsets):
        if not unread:
            raise UserError(f"{onsets[len(items)]} comes after every word has been read. {ADVICE}")
        whole = [span for span in unread if fit(span)[1]]
        span = max(whole or unread, key=fit)
        if not whole:
            at, item = len(items) + fit(span)[0], span[fit(span)[0]]
            found = (
                f"{onsets[at]} is {onsets[at].word!r}"
                if at < len(onsets)
                else f"The words end with {onsets[-1]}"
            )
            raise UserError(f"{found}, where item {item}, {words.words[item]!r}, is due. {ADVICE}")
        unread.remove(span)
        items += span
    return items


def _counted(onsets: Sequence[Onset], items: Sequence[int], words: Words) -> list[int]:
    """One onset for each item. At a steady pace, the timing must fit as well as the count."""
    gaps = np.array(
        [b.seconds - a.seconds if a.file == b.file else np.inf for a, b in pairwise(onsets)]
    )
    usual = np.median(gaps[gaps < np.inf]) if (gaps < np.inf).any() else 1.0
    starts = {span.start for span in words.spans.values()}
    between = np.array([item in starts for item in items[1:]] + [False] * len(gaps))[: len(gaps)]
    ratio = gaps / usual
    even, short, stray = abs(ratio - 1) < 0.1, ratio < 0.6, (ratio > 1.6) & ~between
    hidden = short.any() and (stray & (abs(ratio - 2) < 0.1)).any()  # one lost, and one extra
    shifted = 0 < (between & even).sum() <= stray.sum()  # the pauses are not between the passages
    if len(onsets) == len(items) and not (even.sum() >= 0.7 * len(gaps) and (hidden or shifted)):
        return list(items)
    for item, onset in zip(items, onsets, strict=False):
        if onset.word:
            words.confirm(item, onset.word, str(onset))
    place = f"Their timing shows no break, so look at the first and the last ({onsets[-1]})."
    for at in np.flatnonzero(short | stray)[:1]:
        item = items[min(at, len(items) - 1)]
        gap = (
            f"{gaps[at]:.2f} s later, not {usual:.2f} s" if gaps[at] < np.inf else "in another file"
        )
        place = (
            f"The timing first breaks after {onsets[at]}, which would be item {item}, "
            f"{words.words[item]!r}: the next comes {gap}."
        )
    raise UserError(
        f"{onsets[0].file} has {len(onsets):,} onsets for {len(items):,} words. {place} {ADVICE}"
    )
