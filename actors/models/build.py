"""Turns a transformers model into a Network, following its family's layout."""

from operator import attrgetter
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from brainsweep.actors.models.blocks import (
    VOCABULARY_BLOCK,
    Affine,
    Block,
    CrossAttention,
    Heads,
    Network,
    Stack,
    fuse,
)
from brainsweep.actors.models.families import FAMILIES, Layout
from brainsweep.actors.models.linear import Linear


@torch.no_grad()
def build_network(model: Any, positions: int) -> Network:
    """`positions` is the longest sequence that either stack will see."""
    family, config = FAMILIES[model.config.model_type], model.config
    weight = model.lm_head.weight
    extra = -len(weight) % VOCABULARY_BLOCK
    bias = getattr(model, "final_logits_bias", weight.new_zeros(len(weight))).flatten()
    head = Linear(
        F.pad(weight, (0, 0, 0, extra)), F.pad(bias.to(weight), (0, extra), value=-torch.inf)
    )
    return Network(
        encoder=_stack(model, family.encoder, positions) if family.encoder else None,
        decoder=_stack(model, family.decoder, positions),
        head=head,
        head_scale=config.d_model**-0.5 if getattr(config, "scale_decoder_outputs", False) else 1.0,
        vocabulary=len(weight) + extra,
        device=weight.device,
        dtype=weight.dtype,
    )


def _part(module: Any, path: str | None) -> Any:
    return attrgetter(path)(module) if path else None


def _affine(module: Any) -> Affine:
    transposed = type(module).__name__ == "Conv1D"
    weight = module.weight.T if transposed else module.weight
    return Affine(weight.detach(), None if module.bias is None else module.bias.detach())


def _stack(model: Any, layout: Layout, positions: int) -> Stack:
    root = _part(model, layout.root)
    table = _part(root, layout.positions)
    return Stack(
        tokens=_part(root, layout.tokens),
        token_scale=getattr(root, "embed_scale", 1.0),
        positions=table.weight.detach()[getattr(table, "offset", 0) :] if table else None,
        embedding_norm=_part(root, layout.embedding_norm),
        blocks=[_block(layer, layout) for layer in _part(root, layout.blocks)],
        final_norm=_part(root, layout.final_norm),
        position_bias=_position_bias(_part(root, layout.position_bias), positions),
        rotary=_rotary(_part(root, layout.rotary), positions, model.lm_head.weight),
    )


def _position_bias(attention: Any, reach: int) -> Tensor | None:
    if attention is None:
        return None
    before = attention.compute_bias(reach + 1, 1)[0, :, 1:, 0].flip(-1)
    after = attention.compute_bias(1, reach + 1)[0, :, 0]
    return torch.cat((before, after), dim=-1).float().contiguous()


def _rotary(module: Any, positions: int, like: Tensor) -> Tensor | None:
    if module is None:
        return None
    return torch.cat(module(like, torch.arange(positions, device=like.device)[None]))


def _block(layer: Any, layout: Layout) -> Block:
    attention = _part(layer, layout.attention)
    *inputs, output = (_affine(_part(attention, name)) for name in layout.projections)
    size = getattr(attention, "head_dim", None) or attention.key_value_proj_dim
    queries = output.weight.shape[1] // size
    shared = (sum(len(part.weight) for part in inputs) // size - queries) // 2
    present = dict(layer.named_modules())
    feed = {r: Linear(*_affine(present[n])) for n, r in layout.feed.items() if n in present}
    return Block(
        heads=Heads(queries, shared, size, float(attention.scaling)),
        norm_first=layout.norm_first,
        attention_norm=_part(layer, layout.attention_norm),
        feed_norm=_part(layer, layout.feed_norm),
        activation=_part(layer, layout.activation),
        qkv=fuse(*inputs),
        output=Linear(*output),
        up=feed["up"],
        down=feed["down"],
        gate=feed.get("gate"),
        cross=_cross(layer, layout) if layout.cross else None,
    )


def _cross(layer: Any, layout: Layout) -> CrossAttention:
    attention = _part(layer, layout.cross)
    query, key, value, output = (_affine(_part(attention, name)) for name in layout.projections)
    norm = _part(layer, layout.cross_norm)
    return CrossAttention(norm, Linear(*query), fuse(key, value), Linear(*output))
