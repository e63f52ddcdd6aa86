"""Attention with fixed shapes and masks, which a CUDA graph can replay."""

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from brainsweep.actors.decoding.attention import Attention, Capacity, LayerAttention
from brainsweep.actors.decoding.beams import NEVER, Slots
from brainsweep.actors.models.blocks import Heads, Network


def _by_head(columns: Tensor, heads: Heads) -> Tensor:
    """(batch, tokens, heads × size) → (batch, heads, tokens, size)"""
    return columns.unflatten(-1, (-1, heads.size)).transpose(1, 2)


def _split(projected: Tensor, heads: Heads) -> list[Tensor]:
    return [_by_head(part, heads) for part in projected.split(heads.widths, dim=-1)]


def _offsets(bias: Tensor, queries: Tensor, keys: Tensor) -> Tensor:
    """(heads, queries, keys)"""
    reach = bias.shape[1] // 2
    return bias[:, (keys - queries[:, None]).clamp(-reach, reach) + reach]


class PaddedAttention(Attention):
    fixed_shapes, rows, tokens = True, 768, 32768

    def __init__(self, network: Network, capacity: Capacity, beams: int) -> None:
        self._heads = heads = network.decoder.blocks[0].heads
        self._dtype, device = network.dtype, network.device
        each = (len(network.decoder.blocks), 2, capacity.slots, heads.shared)

        def zeros(*shape: int) -> Tensor:
            return torch.zeros(shape, dtype=network.dtype, device=device)

        self._source = zeros(*each, capacity.source, heads.size)
        self._history = zeros(*each, beams, capacity.history, heads.size)
        self._source_mask = zeros(capacity.slots, 1, 1, capacity.source)
        self._times = torch.arange(max(capacity.history, capacity.source), device=device)
        self._beams = torch.arange(beams, device=device)

    @staticmethod
    def whole(projected: Tensor, heads: Heads, bias: Tensor | None, causal: bool) -> Tensor:
        mask = None
        if bias is not None:
            times = torch.arange(projected.shape[1], device=bias.device)
            mask = _offsets(bias, times, times).to(projected.dtype)[None]
            mask = mask.masked_fill(times > times[:, None], NEVER) if causal else mask
        queries, keys, values = _split(projected, heads)
        mixed = scaled_dot_product_attention(
            queries,
            keys,
            values,
            mask,
            is_causal=causal and mask is None,
            scale=heads.scale,
            enable_gqa=heads.shared < heads.queries,
        )
        return mixed.transpose(1, 2).flatten(2)

    def store_source(self, layer: int, slots: Tensor, keys_values: Tensor) -> None:
        length, capacity = keys_values.shape[1], self._source.shape[4]
        for cache, part in zip(self._source[layer], keys_values.chunk(2, dim=-1), strict=True):
            cache[:, :, :length].index_copy_(0, slots, _by_head(part, self._heads))
            cache[:, :, length:].index_fill_(0, slots, 0)  # a mask does not hide a stale NaN
        if layer == 0:
            mask = torch.where(self._times[:capacity] < length, 0.0, NEVER)
            self._source_mask[slots] = mask.to(self._dtype)

    def store_prompt(self, layer: int, slots: Tensor, projected: Tensor) -> None:
        self._history[layer].index_fill_(1, slots, 0)
        for cache, part in zip(
            self._history[layer], _split(projected, self._heads)[1:], strict=True
        ):
            cache[:, :, 0, : part.shape[2]].index_copy_(0, slots, part)

    def over_source(self, slots: Slots) -> LayerAttention:
        mask = self._source_mask[slots]

        def attend(layer: int, heads: Heads, queries: Tensor) -> Tensor:
            keys, values = self._source[layer][:, slots]
            mixed = scaled_dot_product_attention(
                _by_head(queries, heads), keys, values, mask, scale=heads.scale
            )
            return mixed.transpose(1, 2).flatten(2)

        return attend

    def over_history(
        self, slots: Slots, positions: Tensor, ancestry: Tensor, bias: Tensor | None
    ) -> LayerAttention:
        """The queries that share a head of keys are stacked, and see all beams through a mask."""
        count, beams, capacity = ancestry.shape
        shared, size = self._heads.shared, self._heads.size
        group, times = self._heads.queries // shared, self._times[:capacity]
        past = times <= positions[:, None, None, None]
        visible = (ancestry[:, :, None] == self._beams[:, None]) & past  # (n, B, B, T)
        mask = torch.where(visible, 0.0, NEVER)[:, None].repeat(1, 1, group, 1, 1)
        if bias is not None:
            mask = mask + _offsets(bias, positions, times).transpose(0, 1)[:, :, None, None]
        mask = mask.flatten(3).to(self._dtype)
        at = positions.view(-1, 1, 1, 1, 1).expand(-1, shared, beams, 1, size)

        def attend(layer: int, heads: Heads, projected: Tensor) -> Tensor:
            queries, *new = _split(projected, heads)
            for cache, part in zip(self._history[layer], new, strict=True):
                cache.scatter_(3, at, part[:, :, :, None])
            keys, values = self._history[layer].flatten(3, 4)
            stacked = queries.reshape(count, shared, group * beams, size)
            mixed = scaled_dot_product_attention(stacked, keys, values, mask, scale=heads.scale)
            return mixed.reshape(count, -1, beams, size).transpose(1, 2).flatten(2)

        return attend
