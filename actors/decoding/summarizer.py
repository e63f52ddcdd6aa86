"""Schedules articles × variants onto a batch, refilling it as sequences finish."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import torch
from torch import Tensor

from brainsweep.actors.decoding.attention import Attention, Capacity
from brainsweep.actors.decoding.batch import Batch, Decoded
from brainsweep.actors.decoding.encoding import encode
from brainsweep.actors.decoding.padded import PaddedAttention
from brainsweep.actors.decoding.settings import Generation
from brainsweep.actors.devices import free_unused
from brainsweep.actors.lesions import INTACT, MANIPULATIONS, Variant
from brainsweep.actors.models.blocks import Block, Network

LESION_SHARE, CACHE_SHARE = 0.3, 0.55  # of the spare memory
VARIANTS_AT_ONCE = 128  # whose encodings of one article are held together

Key = tuple[int, Variant]  # an article's index, and a variant


@dataclass(frozen=True)
class Article:
    source: list[int]
    reference: list[int]
    variants: Sequence[Variant]


@dataclass(frozen=True)
class _Waiting:
    """One article's variants, ready for the decoder."""

    keys: list[Key]
    prompt: Tensor
    reference: Tensor
    encoded: list[Tensor]


class Summarizer:
    def __init__(
        self,
        network: Network,
        settings: Generation,
        memory: int,
        attention: type[Attention] | None = None,
    ) -> None:
        """`memory` is the bytes that it may use beside the network's weights."""
        self.network, self.settings, self._memory = network, settings, memory
        self._attention = attention or _attention_for(network.device)
        self.max_slots = max(1, self._attention.rows // max(4, settings.num_beams))
        self._tokens_at_once = self._attention.tokens
        self._batch: Batch | None = None
        kept = int(memory * LESION_SHARE) // network.lesioned.blocks[0].nbytes
        self._lesioned = lru_cache(max(8, kept))(partial(_lesion, network.lesioned.blocks))

    def block(self, variant: Variant, index: int) -> Block | None:
        lesion = variant.at(index + 1)
        return self.network.lesioned.blocks[index] if lesion == INTACT else self._lesioned(lesion)

    @torch.inference_mode()
    def summarize(self, articles: Sequence[Article]) -> Iterator[tuple[Key, Decoded]]:
        """Every article under each of its variants, in the order in which they finish."""
        todo = dict.fromkeys((i, v) for i, article in enumerate(articles) for v in article.variants)
        while todo:
            capacity = self._capacity(articles, list(todo))
            try:
                for key, decoded in self._sweep(articles, list(todo), capacity):
                    del todo[key]
                    yield key, decoded
            except (torch.OutOfMemoryError, MemoryError):
                if capacity.slots == self._tokens_at_once == 1:
                    raise
                self.max_slots = max(1, capacity.slots // 2)
                self._tokens_at_once = max(1, self._tokens_at_once // 4)
            finally:
                if todo:
                    self._batch = None
            if todo:
                self._lesioned.cache_clear()
                free_unused()

    def _capacity(self, articles: Sequence[Article], keys: list[Key]) -> Capacity:
        network, longest = self.network, max(len(article.source) for article in articles)
        source = -(-longest // 64) * 64 if network.encoder else 0
        history = (1 if network.encoder else longest) + self.settings.max_new_tokens
        history = -(-history // 16) * 16
        blocks, beams = network.decoder.blocks, self.settings.num_beams
        token = 2 * len(blocks) * blocks[0].heads.widths[1] * network.dtype.itemsize
        slot = token * (source + beams * history) + 12 * beams * network.vocabulary
        together = len(keys) if network.encoder else len(articles)
        fit = max(1, int(self._memory * CACHE_SHARE) // slot)
        return Capacity(min(self.max_slots, together, fit), source, history)

    def _sweep(
        self, articles: Sequence[Article], keys: list[Key], capacity: Capacity
    ) -> Iterator[tuple[Key, Decoded]]:
        held = self._batch and self._batch.capacity
        if not held or not (
            held == capacity if self._attention.fixed_shapes else held.holds(capacity)
        ):
            self._batch = None  # free the old caches first
            self._batch = Batch(self.network, self.settings, self._attention, capacity)
        batch, decoder = self._batch, self.network.decoder
        assert batch
        if self.network.encoder:  # every variant has the same decoder, so all share the batch
            batch.use(decoder.blocks)
            yield from self._drain(batch, self._encoded(articles, keys))
            return
        for variant in dict.fromkeys(variant for _, variant in keys):
            batch.use([self.block(variant, index) for index in range(len(decoder.blocks))])
            own = ((key, articles[key[0]]) for key in keys if key[1] == variant)
            prompts = (
                _Waiting([k], self._ids(a.source), self._ids(a.reference), []) for k, a in own
            )
            yield from self._drain(batch, prompts)

    def _ids(self, tokens: list[int]) -> Tensor:
        return torch.tensor(tokens, device=self.network.device)

    def _encoded(self, articles: Sequence[Article], keys: list[Key]) -> Iterator[_Waiting]:
        assert self.network.encoder and self.settings.decoder_start_token_id is not None
        prompt = self._ids([self.settings.decoder_start_token_id])
        for index, article in enumerate(articles):
            own = [key for key in keys if key[0] == index]
            for start in range(0, len(own), VARIANTS_AT_ONCE):
                part = own[start : start + VARIANTS_AT_ONCE]
                encoded = encode(
                    self.network.encoder,
                    self._ids(article.source),
                    [variant for _, variant in part],
                    self.block,
                    self._attention,
                    self._tokens_at_once,
                )
                yield _Waiting(part, prompt, self._ids(article.reference), encoded)

    def _drain(self, batch: Batch, queue: Iterable[_Waiting]) -> Iterator[tuple[Key, Decoded]]:
        queue = iter(queue)
        waiting, running = next(queue, None), dict[int, Key]()
        finished: list[tuple[Key, Decoded]] = []
        worthwhile = max(1, batch.capacity.slots // 8)  # references are scored best in groups
        while waiting or running:
            while waiting and len(batch.free) >= min(worthwhile, len(waiting.keys)):
                room, keys, encoded = len(batch.free), waiting.keys, waiting.encoded
                slots = batch.admit(
                    waiting.prompt, waiting.reference, encoded[:room], self._tokens_at_once
                )
                running.update(zip(slots, keys, strict=False))
                rest = replace(waiting, keys=keys[room:], encoded=encoded[room:])
                waiting = rest if rest.keys else next(queue, None)
            batch.advance()
            yield from finished  # the caller scores these while a GPU takes the next steps
            finished = [(running.pop(slot), found) for slot, found in batch.collect().items()]
        yield from finished


def _lesion(blocks: Sequence[Block], lesion: Variant) -> Block | None:
    assert lesion.manipulation and lesion.layer
    return MANIPULATIONS[lesion.manipulation](blocks[lesion.layer - 1], lesion)


def _attention_for(device: torch.device) -> type[Attention]:
    if device.type == "cuda":
        return PaddedAttention
    from brainsweep.actors.decoding.ragged import RaggedAttention  # Numba, which a GPU never needs

    return RaggedAttention
