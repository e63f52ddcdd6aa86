"""What decoding needs of attention. `ragged` serves the CPU, and `padded` a GPU."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from brainsweep.actors.decoding.beams import Slots
from brainsweep.actors.models.blocks import Heads, Network

LayerAttention = Callable[[int, Heads, Tensor], Tensor]  # layer, heads, projections → mixed values


@dataclass(frozen=True)
class Capacity:
    slots: int
    source: int  # tokens of an encoded article
    history: int  # tokens of a prompt and its continuation

    def holds(self, other: "Capacity") -> bool:
        return (
            self.slots >= other.slots
            and self.source >= other.source
            and self.history >= other.history
        )


class Attention(ABC):
    """Keys and values for a number of slots, each one document under one variant.

    A slot has one copy of its source, for all beams. Beams append to its history and never move
    in it: their ancestry says whose entry each past position is.
    """

    fixed_shapes: ClassVar[bool]  # whether a step takes every slot, or only the open ones
    rows: ClassVar[int]  # beams in flight that keep the device busy
    tokens: ClassVar[int]  # tokens in one pass over whole sequences

    @abstractmethod
    def __init__(self, network: Network, capacity: Capacity, beams: int) -> None: ...

    @staticmethod
    @abstractmethod
    def whole(projected: Tensor, heads: Heads, bias: Tensor | None, causal: bool) -> Tensor:
        """Self-attention of whole sequences: (batch, tokens, q k v) → (batch, tokens, mixed)."""

    @abstractmethod
    def store_source(self, layer: int, slots: Tensor, keys_values: Tensor) -> None: ...

    @abstractmethod
    def store_prompt(self, layer: int, slots: Tensor, projected: Tensor) -> None:
        """Start the slots' history, under beam 0."""

    @abstractmethod
    def over_source(self, slots: Slots) -> LayerAttention: ...

    @abstractmethod
    def over_history(
        self, slots: Slots, positions: Tensor, ancestry: Tensor, bias: Tensor | None
    ) -> LayerAttention:
        """Attention that first appends each beam's key and value at its slot's position."""
