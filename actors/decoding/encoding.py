"""Encodes one article under many variants, sharing every layer before their first difference."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from brainsweep.actors.decoding.attention import Attention
from brainsweep.actors.lesions import Variant
from brainsweep.actors.models.blocks import Block, Stack


def encode(
    encoder: Stack,
    source: Tensor,
    variants: Sequence[Variant],
    block_at: Callable[[Variant, int], Block | None],
    attention: type[Attention],
    tokens_at_once: int,
) -> list[Tensor]:
    """Each variant's (tokens, width) encoding of (tokens,) ids."""
    positions = torch.arange(len(source), device=source.device)
    branches = [(encoder.embed(source, positions), list(variants))]
    at_once = max(1, tokens_at_once // len(source))
    for layer in range(len(encoder.blocks)):
        waiting: dict[Block | None, list[tuple[Tensor, list[Variant]]]] = defaultdict(list)
        for state, members in branches:
            forks = defaultdict(list)
            for variant in members:
                forks[block_at(variant, layer)].append(variant)
            for block, fork in forks.items():
                waiting[block].append((state, fork))
        branches = waiting.pop(None, [])
        for block, queue in waiting.items():
            assert block is not None
            bias = encoder.position_bias
            attend = partial(attention.whole, heads=block.heads, bias=bias, causal=False)
            while queue:
                states, forked = zip(*queue[:at_once], strict=True)
                del queue[:at_once]
                outputs = block(torch.stack(states), None if block.uniform else attend, None)
                branches += zip(outputs, forked, strict=True)
    finished = [(encoder.finish(state), members) for state, members in branches]
    by_variant = {variant: state for state, members in finished for variant in members}
    return [by_variant[variant] for variant in variants]
