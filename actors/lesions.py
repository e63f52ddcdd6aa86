"""The manipulations. Each returns a new block, or None to skip it; loaded weights never change."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:  # the driver reads this module, and should not wait for torch
    from brainsweep.actors.models.blocks import Block


@dataclass(frozen=True)
class Variant:
    """The model with one manipulation on one layer (counted from 1) or, with no layer, on all."""

    manipulation: str | None = None
    layer: int | None = None
    size: float | None = None
    seed: int | None = None

    def name(self, *, size: bool = True, seed: bool = True) -> str:
        if self.manipulation is None:
            return "intact"
        parts = [self.manipulation, str(self.layer or "all")]
        parts += [f"size={self.size}"] if size and self.size is not None else []
        parts += [f"seed={self.seed}"] if seed and self.seed is not None else []
        return "/".join(parts)

    def at(self, layer: int) -> "Variant":
        """What this variant does to that layer alone."""
        hit = self.manipulation is not None and self.layer in (None, layer)
        return replace(self, layer=layer) if hit else INTACT


INTACT = Variant()


def _identity_values(block: "Block", zeroed: tuple[str, ...] = ()) -> "Block":
    maps = block.maps()
    weights = {role: maps[role].weight.new_zeros(maps[role].weight.shape) for role in zeroed}
    value = maps["value"].weight
    value = value.new_zeros(value.shape)
    value.diagonal().fill_(1)
    return block.with_weights(weights | {"value": value})


def _noise(block: "Block", lesion: Variant) -> "Block":
    assert lesion.size is not None and lesion.seed is not None and lesion.layer is not None
    weights = {}
    for role, (weight, _) in block.maps().items():
        rng = np.random.default_rng([lesion.seed, lesion.layer, zlib.crc32(role.encode())])
        exact = weight.float()
        draw = exact.new_tensor(rng.standard_normal(weight.shape, dtype=np.float32))
        sigma = lesion.size * weight.double().std().item()
        weights[role] = (exact + draw * sigma).to(weight.dtype)
    return block.with_weights(weights)


MANIPULATIONS: dict[str, Callable[["Block", Variant], "Block | None"]] = {
    "attention": lambda block, _: _identity_values(block).with_uniform_attention(),
    "zero_qk": lambda block, _: _identity_values(block, zeroed=("query", "key")),
    "uniform": lambda block, _: block.with_uniform_attention(),
    "noise": _noise,
    "skip": lambda block, _: None,
}
