"""Brain responses to the words, whatever file they came from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from brainsweep.errors import UserError
from brainsweep.kernels.rsm import usable_rows
from brainsweep.pipeline.digests import Fingerprint, fingerprint


@dataclass(frozen=True)
class Layout:
    """What a row of EEG features holds: each channel's samples in turn."""

    channels: list[str]
    places: np.ndarray  # (channels, 2) as seen from above, nose up; NaN where unknown
    ms: np.ndarray  # (samples,)


@dataclass(frozen=True)
class Response:
    """Only a worker needs the features, which may therefore still be on disk."""

    subject: str
    window: str
    features: Callable[[], np.ndarray]  # (words, features); NaN where the subject has no data
    fingerprint: Fingerprint
    nbytes: int
    left_out: dict[int, str]  # the items that RSA does without, and why
    layout: Layout | None

    @classmethod
    def of(
        cls,
        subject: str,
        window: str,
        features: np.ndarray,
        absent: dict[int, str],
        layout: Layout | None = None,
    ) -> Self:
        """`absent` says why the file has nothing for some items."""
        if (count := (usable := usable_rows(features)).sum()) < 3:
            raise UserError(
                f"Subject {subject} has {count} words with usable data in {window!r}, "
                "and RSA needs at least 3. Check that subject's data, or leave it out."
            )
        left_out = {
            item: absent.get(item)
            or ("missing or infinite values" if features[item].any() else "all zero")
            for item in np.flatnonzero(~usable).tolist()
        }
        summary = fingerprint(features), features.nbytes, left_out, layout
        return cls(subject, window, lambda: features, *summary)


def absences(recorded: np.ndarray, rejected: dict[int, str]) -> dict[int, str]:
    """For each item that is false in (words,) `recorded`, why it has no data."""
    return {item: rejected.get(item, "no data") for item in np.flatnonzero(~recorded).tolist()}
