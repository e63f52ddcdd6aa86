"""`stimuli_erp.mat`, from the supplement of Frank, Otten, Galli and Vigliocco (2015), as rows."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np

from brainsweep.errors import UserError

COMPONENTS = ("ELAN", "LAN", "N400", "EPNP", "P600", "PNP")


def frank_records(data: bytes, path: str, by_subject: bool) -> list[dict[str, Any]]:
    """A row per word and subject, or per word with means over subjects. Artefacts are missing."""
    from scipy.io import loadmat

    try:
        return list(_records(loadmat(io.BytesIO(data)), by_subject))
    except Exception as error:  # SciPy raises many kinds on another layout
        raise UserError(
            f"{path} is not laid out as Frank et al.'s stimuli_erp.mat "
            f"({type(error).__name__}: {error}). Save the table as CSV."
        ) from None


def _records(file: dict[str, Any], by_subject: bool) -> Iterator[dict[str, Any]]:
    names = ("sentences", "logwordfreq", "wordlength", "ERP", "artefact")
    for number, cells in enumerate(zip(*(file[name].ravel() for name in names), strict=True), 1):
        *by_word, erp, artefact = cells
        trials = np.ma.masked_invalid(np.where(artefact[..., None], np.nan, erp))
        columns = zip(*(column.ravel() for column in by_word), trials, strict=True)
        for position, (word, frequency, length, own) in enumerate(columns, 1):
            row = {"text": number, "position": position, "word": np.asarray(word).item()}
            row |= {"logwordfreq": frequency, "wordlength": length}
            for subject, values in enumerate(own if by_subject else [own.mean(axis=0)], 1):
                measures = dict(zip(COMPONENTS, values.tolist(), strict=True))
                yield row | measures | ({"subject": subject} if by_subject else {})
