"""The stages of a study: what each must compute, and the tables it makes from the store."""

from collections.abc import Sequence
from typing import NamedTuple


class Part(NamedTuple):
    """How far one stage has come. Its job has the same name."""

    name: str
    work: str
    stored: int
    total: int
    failures: Sequence[str] = ()
