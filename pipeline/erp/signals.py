"""Each word's signals, as means over the subjects who have them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from brainsweep.errors import UserError, suggestion
from brainsweep.pipeline.eeg.files import subject_files
from brainsweep.pipeline.eeg.settings import Brain
from brainsweep.pipeline.erp.settings import Erp
from brainsweep.pipeline.readers.answers import inattentive
from brainsweep.pipeline.readers.frank import COMPONENTS
from brainsweep.pipeline.readers.measures import read_measures
from brainsweep.pipeline.readers.stimuli import Words

if TYPE_CHECKING:
    from brainsweep.pipeline.eeg.stage import EegStage

Columns = dict[str, np.ndarray]  # each (words,), with NaN where no subject has a value


def read_targets(erp: Erp, brain: Brain, words: Words, eeg: "EegStage | None") -> Columns | None:
    """None while recordings wait to be cleaned."""
    if brain.table:
        return _from_table(erp.targets, "erp.targets", brain, words)
    for name in erp.targets:
        if name not in COMPONENTS:
            known = suggestion(name, COMPONENTS)
            raise UserError(f"erp.targets names {name!r}, which is no component of EEG. {known}")
    if eeg and len(eeg.records) < len(eeg.sessions):
        return None
    by_subject = defaultdict[str, np.ndarray](
        lambda: np.full((len(words), len(erp.targets)), np.nan)
    )
    for row in eeg.amplitudes() if eeg else _from_epochs(brain, words):
        by_subject[row["subject"]][row["item"]] = [row.get(name, np.nan) for name in erp.targets]
    return _means(erp.targets, by_subject.values())


def read_auxiliary(erp: Erp, brain: Brain, words: Words) -> Columns:
    """From the stimuli, or from `brain.table` if they lack the column."""
    names = list(dict.fromkeys(name for group in erp.auxiliary.values() for name in group))
    apart = [name for name in names if brain.table and name not in words.table]
    found = _from_table(apart, "erp.auxiliary", brain, words) if apart else {}
    return found | {n: words.table.numbers(n, "erp.auxiliary") for n in names if n not in apart}


def _from_table(names: list[str], setting: str, brain: Brain, words: Words) -> Columns:
    by_subject = read_measures(brain.model_copy(update={"measures": names}), words, setting)
    without = inattentive(brain.answers, by_subject)
    return _means(names, (own.values for name, own in by_subject.items() if name not in without))


def _from_epochs(brain: Brain, words: Words) -> Iterator[dict[str, Any]]:
    from brainsweep.pipeline.eeg.components import mean_amplitudes  # MNE is slow
    from brainsweep.pipeline.readers.epochs import epoch_items, read_epochs

    files = subject_files(brain)
    for subject in sorted(files.keys() - inattentive(brain.answers, files)):
        [path] = files[subject]
        epochs = read_epochs(path)
        found = mean_amplitudes(epochs)
        for index, item in enumerate(epoch_items(epochs, words, path)):
            values = {name: own["values"][index] for name, own in found.items()}
            yield {"subject": subject, "item": item} | values


def _means(names: list[str], subjects: Iterable[np.ndarray]) -> Columns:
    """Each subject has (words, names) values."""
    if not (listed := list(subjects)):
        raise UserError("No subject is left for erp. Check brain.answers and the rejected epochs.")
    means = np.ma.masked_invalid(listed).mean(axis=0).filled(np.nan)
    return dict(zip(names, means.T, strict=True))
