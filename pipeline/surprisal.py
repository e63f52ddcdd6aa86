"""`brainsweep surprisal`: the stimuli, with a column from a causal language model."""

from pathlib import Path

from brainsweep.errors import UserError
from brainsweep.pipeline.checkpoints import look_up
from brainsweep.pipeline.execution import local_device
from brainsweep.pipeline.readers.stimuli import read_words
from brainsweep.pipeline.settings import Model, Study
from brainsweep.pipeline.sheets import check_csv_name, write_csv

COLUMN = "surprisal"


def write_surprisal(study: Study, path: Path, checkpoint: str, device: str) -> None:
    if not study.stimuli:
        raise UserError("Surprisal needs the study's stimuli section.")
    check_csv_name(path)
    words = read_words(study.stimuli)
    if COLUMN in words.table:
        raise UserError(f"{words.table.path} has a column {COLUMN!r} already. Rename that one.")
    card, device = look_up(COLUMN, Model(checkpoint=checkpoint), "--model"), local_device(device)
    from brainsweep.actors.surprisal import surprisal  # torch loads slowly

    values = surprisal(card.checkpoint, words.passages, device).round(5).tolist()
    header, *rows = words.table.with_column(COLUMN, values)
    write_csv(path, header, rows)
