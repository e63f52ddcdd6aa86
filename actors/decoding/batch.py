"""The sequences in flight on one device: admitting them, stepping them, handing them back."""

import gc
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from brainsweep.actors.decoding.attention import Attention, Capacity, LayerAttention
from brainsweep.actors.decoding.beams import Beams, Slots
from brainsweep.actors.decoding.settings import Generation
from brainsweep.actors.models.blocks import Block, Heads, Network

STEPS_PER_LOOK = 4  # with fixed shapes, steps between two looks from the host
LOGITS_SHARE = 8  # a row of logits is far larger than a row of hidden state


@dataclass(frozen=True)
class Decoded:
    tokens: list[int]
    nll: float  # mean loss of the reference's tokens
    finite: bool


class Batch:
    def __init__(
        self, network: Network, settings: Generation, attention: type[Attention], capacity: Capacity
    ) -> None:
        self.network, self.capacity = network, capacity
        self.free = list(range(capacity.slots))
        self._busy: list[int] = []
        self._attention = attention(network, capacity, settings.num_beams)
        self._beams = Beams(settings, capacity.slots, capacity.history, network.device)
        self._nll = torch.zeros(capacity.slots, device=network.device)
        self._blocks: Sequence[Block | None] = []
        self._replay: Callable[[], None] | None = None

    def use(self, blocks: Sequence[Block | None]) -> None:
        """Set the decoder's blocks, while no sequence is in flight."""
        if list(blocks) != self._blocks:
            self._blocks, self._replay = list(blocks), None

    def admit(
        self, prompt: Tensor, reference: Tensor, encoded: Sequence[Tensor], tokens_at_once: int
    ) -> list[int]:
        """Start one slot per encoding (one, if there is no encoder), and score the reference."""
        count = max(1, len(encoded))
        taken, self.free = self.free[:count], self.free[count:]
        self._busy += taken
        slots = torch.tensor(taken, device=self.network.device)
        if encoded:
            self._store_sources(slots, encoded, tokens_at_once)
        ids = torch.cat((prompt, reference[:-1]))
        hidden = self._teach(slots, ids, len(prompt) - 1)[:, len(prompt) - 1 :].flatten(0, 1)
        rows = max(1, tokens_at_once // LOGITS_SHARE)
        parts = zip(hidden.split(rows), reference.repeat(count).split(rows), strict=True)
        losses = [cross_entropy(self.network.logits(h), t, reduction="none") for h, t in parts]
        self._nll[slots] = torch.cat(losses).view(count, -1).mean(dim=1)
        self._beams.begin(slots, prompt)
        return taken

    def _store_sources(self, slots: Tensor, encoded: Sequence[Tensor], tokens_at_once: int) -> None:
        at_once = max(1, tokens_at_once // len(encoded[0]))
        for start in range(0, len(encoded), at_once):
            part = slice(start, start + at_once)
            states = torch.stack(list(encoded[part]))
            for layer, block in enumerate(self._blocks):
                assert block and block.cross
                self._attention.store_source(layer, slots[part], block.cross.key_value(states))

    def _teach(self, slots: Tensor, ids: Tensor, prompt_tokens: int) -> Tensor:
        """Run the decoder over given tokens, keeping the keys and values of the first ones."""
        bias = self.network.decoder.position_bias

        def attend(layer: int, heads: Heads, projected: Tensor) -> Tensor:
            self._attention.store_prompt(layer, slots, projected[:, :prompt_tokens])
            return self._attention.whole(projected, heads, bias, causal=True)

        positions = torch.arange(len(ids), device=ids.device)
        return self._decode(ids.expand(len(slots), -1), positions, slots, attend)

    def _decode(
        self, ids: Tensor, positions: Tensor, slots: Slots, attend: LayerAttention
    ) -> Tensor:
        decoder = self.network.decoder
        source = self._attention.over_source(slots)

        def rotated(layer: int, heads: Heads, projected: Tensor) -> Tensor:
            return attend(layer, heads, decoder.rotate(projected, positions))

        x = decoder.embed(ids, positions)
        for layer, block in enumerate(self._blocks):
            if block:
                x = block(
                    x, partial(rotated, layer, block.heads), partial(source, layer, block.heads)
                )
        return decoder.finish(x)

    def step(self, slots: Slots = slice(None)) -> None:
        beams, bias = self._beams, self.network.decoder.position_bias
        positions = beams.position[slots]
        attend = self._attention.over_history(slots, positions, beams.ancestry[slots], bias)
        hidden = self._decode(beams.current(slots), positions[:, None], slots, attend)
        beams.advance(slots, self.network.logits(hidden))

    def advance(self) -> None:
        """Queue some steps. On a GPU this returns before they have run."""
        if not self._attention.fixed_shapes:
            self.step(torch.tensor(self._busy))
            return
        if self._replay is None:
            self._replay = _recorded(self.step) if self.network.device.type == "cuda" else self.step
        for _ in range(STEPS_PER_LOOK):
            self._replay()

    def collect(self) -> dict[int, Decoded]:
        """Free the slots whose search has closed, and return what they found."""
        beams, is_open = self._beams, self._beams.open.tolist()
        closed = [slot for slot in self._busy if not is_open[slot]]
        if not closed:
            return {}
        self._busy = [slot for slot in self._busy if is_open[slot]]
        self.free = sorted(self.free + closed)
        finite = ~beams.failed & self._nll.isfinite()
        columns = (beams.best, beams.start, beams.best_end, self._nll, finite)
        slots = torch.tensor(closed, device=self.network.device)
        rows = zip(closed, *(column[slots].tolist() for column in columns), strict=True)
        return {s: Decoded(best[a + 1 : z + 1], nll, ok) for s, best, a, z, nll, ok in rows}


def _recorded(step: Callable[[], None]) -> Callable[[], None]:
    """The step as a CUDA graph. Its one warm-up run is a real step; recording runs nothing."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step()
    torch.cuda.current_stream().wait_stream(stream)
    gc.collect()  # an old graph that was collected during the recording would spoil it
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        step()
    return graph.replay
