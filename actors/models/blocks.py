"""The transformer, once, for every family. Attention itself is passed in by the caller."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import torch
from torch import Tensor

from brainsweep.actors.models.linear import Activation, Linear

Transform = Callable[[Tensor], Tensor]
QKV = ("query", "key", "value")


class Affine(NamedTuple):
    weight: Tensor  # (out, in)
    bias: Tensor | None


def fuse(*maps: Affine) -> Linear:
    """One linear map whose output is those of the maps side by side."""
    biases = [m.bias for m in maps if m.bias is not None]
    return Linear(torch.cat([m.weight for m in maps]), torch.cat(biases) if biases else None)


class Heads(NamedTuple):
    queries: int
    shared: int  # heads of keys and values
    size: int
    scale: float

    @property
    def widths(self) -> list[int]:
        return [self.queries * self.size, self.shared * self.size, self.shared * self.size]


@dataclass(frozen=True, eq=False)
class CrossAttention:
    norm: Transform
    query: Linear
    key_value: Linear
    output: Linear


@dataclass(frozen=True, eq=False)
class Block:
    heads: Heads
    norm_first: bool
    attention_norm: Transform
    feed_norm: Transform
    activation: Activation
    qkv: Linear
    output: Linear
    up: Linear
    down: Linear
    gate: Linear | None = None
    cross: CrossAttention | None = None
    uniform: bool = False  # equal weight on every visible key

    def __call__(self, x: Tensor, attend: Transform | None, cross: Transform | None) -> Tensor:
        """(batch, tokens, width). With no `attend`, every token gets the mean of all values."""
        if attend is None:
            x = self._add(x, self.attention_norm, lambda h: self.output(self._mean_value(h)))
        else:
            x = self._add(x, self.attention_norm, lambda h: self.output(attend(self._project(h))))
        if cross and (source := self.cross):
            x = self._add(x, source.norm, lambda h: source.output(cross(source.query(h))))
        return self._add(x, self.feed_norm, self._feed)

    def _add(self, x: Tensor, norm: Transform, branch: Transform) -> Tensor:
        return x + branch(norm(x)) if self.norm_first else norm(x + branch(x))

    def _project(self, h: Tensor) -> Tensor:
        projected = self.qkv(h)
        if self.uniform:
            projected[..., : self.heads.widths[0]] = 0
        return projected

    def _mean_value(self, h: Tensor) -> Tensor:
        return self._value(h.mean(dim=1, keepdim=True))

    @cached_property
    def _value(self) -> Linear:
        return Linear(*self.maps()["value"])

    def _feed(self, h: Tensor) -> Tensor:
        if self.gate is None:
            return self.down(self.up(h, self.activation))
        return self.down(self.gate(h, self.activation).mul_(self.up(h)))

    def _others(self) -> dict[str, Linear]:
        maps = {"output": self.output, "gate": self.gate, "up": self.up, "down": self.down}
        return {role: linear for role, linear in maps.items() if linear}

    @property
    def nbytes(self) -> int:
        return self.qkv.nbytes + sum(linear.nbytes for linear in self._others().values())

    def maps(self) -> dict[str, Affine]:
        """The linear maps of self-attention and of the feed-forward part, by role."""
        widths = self.heads.widths
        biases = [None] * 3 if self.qkv.bias is None else self.qkv.bias.split(widths)
        parts = map(Affine, self.qkv.weight.split(widths), biases)
        others = {role: Affine(m.weight, m.bias) for role, m in self._others().items()}
        return dict(zip(QKV, parts, strict=True)) | others

    def with_weights(self, weights: Mapping[str, Tensor]) -> Self:
        """A block with these matrices replaced and every bias kept. This one is not changed."""
        maps = {r: Affine(weights.get(r, m.weight), m.bias) for r, m in self.maps().items()}
        changed = {role: Linear(*maps[role]) for role in weights if role not in QKV}
        return replace(self, qkv=fuse(*(maps[role] for role in QKV)), **changed)  # type: ignore[arg-type]

    def with_uniform_attention(self) -> Self:
        return replace(self, uniform=True)


@dataclass(frozen=True, eq=False)
class Stack:
    tokens: Transform
    token_scale: float
    positions: Tensor | None  # (positions, width)
    embedding_norm: Transform | None
    blocks: list[Block]
    final_norm: Transform | None
    position_bias: Tensor | None  # (heads, 2 × reach + 1), by key − query + reach
    rotary: Tensor | None  # (2, positions, head size): cosines, sines

    def embed(self, ids: Tensor, positions: Tensor) -> Tensor:
        x = self.tokens(ids) * self.token_scale
        if self.positions is not None:
            x = x + self.positions[positions]
        return self.embedding_norm(x) if self.embedding_norm else x

    def finish(self, x: Tensor) -> Tensor:
        return self.final_norm(x) if self.final_norm else x

    def rotate(self, projected: Tensor, positions: Tensor) -> Tensor:
        """Turn the queries and keys of (batch, tokens, columns) by their positions, in place."""
        if self.rotary is not None:
            heads = self.blocks[0].heads
            turned = projected[..., : sum(heads.widths[:2])].unflatten(-1, (-1, heads.size))
            cos, sin = self.rotary[:, positions].unsqueeze(-2)
            first, second = turned.chunk(2, dim=-1)
            turned.copy_(turned * cos + torch.cat((-second, first), dim=-1) * sin)
        return projected


@dataclass(frozen=True, eq=False)
class Network:
    encoder: Stack | None
    decoder: Stack
    head: Linear
    head_scale: float
    vocabulary: int  # padded to whole VOCABULARY_BLOCKs, whose extra logits are −inf
    device: torch.device
    dtype: torch.dtype

    @property
    def lesioned(self) -> Stack:
        return self.encoder or self.decoder

    def logits(self, hidden: Tensor) -> Tensor:
        return self.head(hidden * self.head_scale).float()


VOCABULARY_BLOCK = 64
