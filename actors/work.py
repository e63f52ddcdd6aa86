"""What the driver and the workers say to each other. Nothing here needs torch."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any, Literal, Protocol

import numpy as np

from brainsweep.actors.decoding.settings import Generation
from brainsweep.actors.lesions import Variant

Arrays = dict[str, np.ndarray]  # an analysis's results, by name
Device = Literal["cpu", "cuda"]
Dtype = Literal["float32", "bfloat16"]


@dataclass(frozen=True)
class Seat:
    """A worker's part of a machine."""

    device: Device = "cpu"
    threads: int | None = None  # None leaves the process as it is
    share: float = 1.0  # of the device's memory


@dataclass(frozen=True)
class Checkpoint:
    name: str  # a Hub name, or a folder
    revision: str  # a Hub commit, or the digest of the folder's files
    is_folder: bool = False


@dataclass(frozen=True)
class Weights:
    checkpoint: Checkpoint
    dtype: Dtype
    untrained_seed: int | None = None  # None for the checkpoint's own weights


@dataclass(frozen=True)
class RsaUnit:
    """Analyses that need the hidden states of the same models: of none, one or several."""

    weights: tuple[Weights, ...]
    by_token: bool
    preceding: int | None = None  # to read each word after that many others, and no later one
    analyses: tuple[str, ...] = ()


@dataclass(frozen=True)
class Summarization:
    """Everything about a model that decides its summaries."""

    checkpoint: Checkpoint
    dtype: Dtype
    generation: Generation
    template: str  # holds {document} once
    max_source_tokens: int | None = None


@dataclass(frozen=True)
class SweepUnit:
    doc: str  # the digest of the two texts
    document: str
    reference: str
    variants: tuple[Variant, ...]


class Worker(Protocol):
    hardware: str

    def __call__(self, units: list[Any]) -> Any: ...


def start_worker(path: str, seat: Seat, arguments: tuple[Any, ...]) -> Worker:
    """Build the class named `module:Class`. The driver names it so as not to import it."""
    module, name = path.split(":")
    return getattr(import_module(module), name)(seat, *arguments)
