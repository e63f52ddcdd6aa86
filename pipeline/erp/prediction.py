"""`brainsweep predict`: a saved model's components for each word of a new text."""

from pathlib import Path

import numpy as np

from brainsweep.actors.folders import folder_digest
from brainsweep.errors import UserError
from brainsweep.pipeline.erp.model_files import DESCRIPTION, Description, listed_frequency
from brainsweep.pipeline.execution import local_device
from brainsweep.pipeline.readers.stimuli import Words, read_words
from brainsweep.pipeline.settings import Stimuli
from brainsweep.pipeline.sheets import check_csv_name, write_csv


def write_predictions(
    folder: Path, text: Path, file: Path, passage: str | None, device: str
) -> str:
    """Returns what to tell the user."""
    model, weights = Description.read(folder)
    if not text.is_file():
        raise UserError(f"There is no file at {text}. Name a .txt file, or a table of words.")
    check_csv_name(file)
    for checkpoint in model.encoding.checkpoints:
        place = Path(checkpoint.name)
        if checkpoint.is_folder and not (
            place.is_dir() and folder_digest(place) == checkpoint.revision
        ):
            raise UserError(
                f"The model was trained on the encoder in {place}, which is gone or has changed. "
                f"Put it back, or write its new place in {folder / DESCRIPTION}."
            )
    words = read_words(
        Stimuli(path=str(text), word=model.word, text=passage, language=model.language)
    )
    frequency, note = _frequency(model, words)
    device = local_device(device)
    from brainsweep.actors.erp.saved import predict  # torch loads slowly

    covariates = np.column_stack([words.length, frequency])
    passages = words.by_sentence(words.words) if model.by_sentence else words.passages
    values = predict(weights, model.encoding, passages, covariates, device)
    values = values[:, [model.signals.index(name) for name in model.columns]]
    cells = [[f"{value:.6g}" for value in own] for own in values]
    if not model.first_words:  # a causal model's first state is unlike any that follows it
        for item in np.cumsum([0, *map(len, passages[:-1])]):
            cells[item] = [""] * len(model.columns)
        unit = "sentence" if model.by_sentence else "passage"
        note += f" The first word of each {unit} is left empty, as the study had values for none."
    rows = [
        [item, name, words.words[item], *cells[item]]
        for name, span in words.spans.items()
        for item in span
    ]
    write_csv(file, ["item", "text", "word", *model.columns], rows)
    return f"Wrote {file}. Words: {len(words):,}. Contexts: {len(passages):,}.{note}"


def _frequency(model: Description, words: Words) -> tuple[np.ndarray, str]:
    """On the scale that the model was trained on."""
    if model.frequency and model.frequency in words.table:
        return words.table.numbers(model.frequency, "the model's study"), ""
    listed = listed_frequency(words)
    if listed is None or model.frequency_line is None:
        remedy = f"Give a table with the column {model.frequency!r}." if model.frequency else ""
        raise UserError(
            f"{words.table.path} has no word frequencies, and the list for {model.language!r} "
            f"cannot supply them. {remedy or 'Give a text in that language.'}"
        )
    note = f" Frequencies are wordfreq's, put on the scale of {model.frequency!r}."
    return np.polyval(model.frequency_line, listed), note if model.frequency else ""
