"""When each word was shown, and whatever the triggers or the log say about which word it was."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

import numpy as np

from brainsweep.errors import UserError
from brainsweep.pipeline.eeg.files import sidecar, stem
from brainsweep.pipeline.eeg.recordings import Recording
from brainsweep.pipeline.eeg.settings import Brain, Log
from brainsweep.pipeline.readers.table import Table

SLACK = 0.1  # seconds by which a gap in the log and between its triggers may differ


@dataclass(frozen=True)
class Onset:
    file: str
    seconds: float
    word: str = ""
    passage: str = ""
    item: str = ""

    def __str__(self) -> str:
        return f"{self.file} at {self.seconds:.3f} s"


def _code(label: str) -> str:
    """BrainVision's `Stimulus/S  7` is the code 7, as are `S7` and `7.0`."""
    return re.sub(r"^(?:stimulus/)?s? *0*(\d+)(?:\.0)?$", r"\1", label.strip().casefold())


def _word_in(label: str, events: Sequence[str]) -> str | None:
    """None if the label is none of the events. Otherwise the word that it carries, if any."""
    for event in events:
        if _code(label) == _code(event) or fnmatchcase(label.casefold(), event.casefold()):
            return ""
        if label.casefold().startswith(event.casefold() + "/") and not _code(label).isdecimal():
            return label[len(event) + 1 :]
    return None


def _no_such(events: Sequence[str], labels: Sequence[str], path: str) -> UserError:
    counts = Counter(
        label.split("/")[0] if label.startswith("word/") else label for label in labels
    )
    seen = ", ".join(f"{label!r} ({count})" for label, count in counts.most_common(12))
    return UserError(
        f"{path} has no event {' or '.join(map(repr, events))}. It has {seen or 'no events'}. "
        "Name the words' trigger in brain.event, or give their onsets in brain.log."
    )


def word_onsets(
    subject: str, recordings: Sequence[Recording], brain: Brain, passages: Sequence[str]
) -> list[Onset]:
    events = brain.event or ["word"]
    by_log: dict[str, list[Recording]] = defaultdict(list)
    onsets = []
    for recording in recordings:
        if brain.log:
            path = brain.log.path.replace("{subject}", subject)
            by_log[path.replace("{file}", stem(recording.path))].append(recording)
        elif beside := sidecar(recording.path, "events"):
            onsets += _logged(Log(path=beside), brain.event, recording.path)
        elif own := _triggered(recording, events, brain.passage_event, passages):
            onsets += own
        else:
            raise _no_such(events, [label for _, label in recording.marks], recording.path)
    for path, group in by_log.items():
        assert brain.log
        log = brain.log.model_copy(update={"path": path})
        logged = _logged(log, brain.event, group[0].path)
        triggered = [o for r in group for o in _triggered(r, events, brain.passage_event, passages)]
        onsets += (
            _paired(logged, triggered, path) if triggered else _timed(logged, log, group, events)
        )
    return onsets


def _triggered(
    recording: Recording, events: Sequence[str], first_code: int | None, passages: Sequence[str]
) -> list[Onset]:
    starts = (
        {str(code): name for code, name in enumerate(passages, first_code)} if first_code else {}
    )
    onsets, passage = dict[float, Onset](), ""  # a file may hold a trigger in two ways
    for seconds, label in recording.marks:
        passage = starts.get(_code(label), passage)
        if _code(label) not in starts and (word := _word_in(label, events)) is not None:
            onsets[round(seconds, 3)] = Onset(recording.path, seconds, word, passage)
    return list(onsets.values())


def _logged(log: Log, events: Sequence[str] | None, file: str) -> list[Onset]:
    """The log's rows for words. Their times are NaN if it has none."""
    wanted = (log.word or "word", log.onset or "onset", log.text)
    table = Table.single(log.path, "brain.log.path", wanted, multiline=log.path.endswith(".csv"))

    def column(name: str, setting: str = "") -> list[str]:
        """With no `setting` that names it, a column may be absent."""
        read = table.texts if name == wanted[0] else table.labels
        texts = read(name, setting, blanks=True) if setting or name in table else [""] * len(table)
        return ["" if text == "n/a" else text for text in texts]

    words, items = column(wanted[0], "brain.log.word" if log.word else ""), column("item")
    passages = column(log.text, "brain.log.text") if log.text else [""] * len(table)
    timed = log.onset or "onset" in table
    times = (
        table.numbers(log.onset or "onset", "brain.log.onset")
        if timed
        else np.full(len(table), np.nan)
    )
    kinds = list(zip(column("trial_type"), column("value"), strict=True))
    shown = [any(_word_in(k, events or ["word"]) is not None for k in own if k) for own in kinds]
    if not any(shown) and (any(words) or any(items)):
        shown = [bool(word or item) for word, item in zip(words, items, strict=True)]
    elif not any(map(any, kinds)):
        shown = np.isfinite(times).tolist()
    if not any(shown):
        raise _no_such(
            events or ["word"], [kind for own in kinds for kind in own if kind], log.path
        )
    rows = zip(times.tolist(), words, passages, items, strict=True)
    return [Onset(file, *row) for row, keep in zip(rows, shown, strict=True) if keep]


def _paired(logged: list[Onset], triggered: list[Onset], path: str) -> list[Onset]:
    """The triggers' times with the log's words, once their gaps agree."""
    for index in range(1, min(len(logged), len(triggered))):
        (before, own), said = (
            triggered[index - 1 : index + 1],
            logged[index].seconds - logged[index - 1].seconds,
        )
        # PsychoPy's clock may start anew in each routine, which gives no gap to compare.
        if (
            before.file == own.file
            and said > SLACK
            and abs(own.seconds - before.seconds - said) > SLACK
        ):
            raise UserError(
                f"{own}: word {index + 1} comes {own.seconds - before.seconds:.2f} s after the one "
                f"before, but {said:.2f} s after it in {path}. A trigger was lost or added here."
            )
    if len(logged) != len(triggered):
        raise UserError(
            f"{triggered[0].file} has {len(triggered):,} word triggers, but {path} has "
            f"{len(logged):,} words. Set brain.log.onset to see where they part."
        )
    pairs = zip(logged, triggered, strict=True)
    return [
        replace(own, word=row.word or own.word, passage=row.passage or own.passage, item=row.item)
        for row, own in pairs
    ]


def _timed(
    logged: list[Onset], log: Log, group: list[Recording], events: Sequence[str]
) -> list[Onset]:
    """The log's own times, on the recording's clock."""
    recording, labels = group[0], [label for _, label in group[0].marks]
    if np.isnan([onset.seconds for onset in logged]).all():
        raise _no_such(events, labels, recording.path)
    if len(group) > 1:
        raise UserError(
            f"{log.path} gives the times for several recordings. Use {{file}} in its path."
        )
    if log.clock_start is None:
        if (log.onset or "").endswith(".started"):
            raise UserError(
                f"{log.path} is on PsychoPy's clock, and {recording.path} has no word triggers. "
                "Set brain.event, or the trigger that starts that clock in brain.log.clock_start."
            )
        return logged
    starts = [at for at, label in recording.marks if _word_in(label, [log.clock_start]) is not None]
    if len(starts) != 1:
        raise UserError(
            f"brain.log.clock_start is {log.clock_start!r}, which {recording.path} has "
            f"{len(starts)} times. Name a trigger that comes once."
        )
    return [replace(onset, seconds=onset.seconds + starts[0]) for onset in logged]
