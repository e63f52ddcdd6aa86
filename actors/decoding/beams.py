"""Beam search as transformers does it, for slots that are each at their own step.

Every shape is fixed and nothing is read back to the host, so a step can be a CUDA graph.
In shapes, n is the slots being stepped, B the beams, T the capacity and K the candidates.
"""

import torch
from torch import Tensor

from brainsweep.actors.decoding.settings import Generation
from brainsweep.actors.models.blocks import VOCABULARY_BLOCK

Slots = Tensor | slice
NEVER = -torch.inf


class Beams:
    def __init__(
        self, settings: Generation, slots: int, capacity: int, device: torch.device
    ) -> None:
        def zeros(*shape: int, dtype: torch.dtype = torch.long) -> Tensor:
            return torch.zeros(slots, *shape, dtype=dtype, device=device)

        self.settings, width = settings, settings.num_beams
        self.tokens = zeros(width, capacity)
        self.ancestry = zeros(width, capacity)  # which beam's cache holds each past position
        self.position = zeros()  # of the token to feed next
        self.start = zeros()  # the position of the prompt's last token
        self.running = zeros(width, dtype=torch.float32)
        self.finished = zeros(width, dtype=torch.float32)
        self.best = zeros(capacity)
        self.best_end = zeros()
        self.open = zeros(dtype=torch.bool)
        self.failed = zeros(dtype=torch.bool)
        self._times = torch.arange(capacity, device=device)
        self._beams = torch.arange(width, device=device)
        self._ranks = torch.arange(max(2, 1 + len(settings.eos_token_id)) * width, device=device)
        self._eos = torch.tensor(settings.eos_token_id, dtype=torch.long, device=device)
        self._suppressed = torch.tensor(settings.suppress_tokens, dtype=torch.long, device=device)
        penalties = [max(n, 1) ** settings.length_penalty for n in range(capacity + 1)]
        self._penalties = torch.tensor(penalties, dtype=torch.float32, device=device)

    def begin(self, slots: Tensor, prompt: Tensor) -> None:
        last = len(prompt) - 1
        self.tokens[slots, :, : last + 1] = prompt
        self.ancestry[slots] = torch.where(self._times < last, 0, self._beams[:, None])
        self.running[slots] = torch.where(self._beams == 0, 0.0, NEVER)
        self.finished.index_fill_(0, slots, NEVER)
        for state in (self.position, self.start, self.best_end):
            state.index_fill_(0, slots, last)
        self.open.index_fill_(0, slots, True)
        self.failed.index_fill_(0, slots, False)

    def current(self, slots: Slots) -> Tensor:
        """(n, B): the tokens to feed."""
        at = self.position[slots, None, None].expand(-1, len(self._beams), 1)
        return self.tokens[slots].gather(2, at)[..., 0]

    def advance(self, slots: Slots, logits: Tensor) -> None:
        """Take one step, given (n, B, vocabulary) float32 logits, which it may overwrite."""
        settings, width = self.settings, len(self._beams)
        tokens, position, running = self.tokens[slots], self.position[slots], self.running[slots]
        length = position - self.start[slots] + 1  # generated tokens, counting this step's
        last = length >= settings.max_new_tokens
        greedy = width == 1  # which, in transformers, penalises logits and not their logarithms
        scores = logits if greedy else torch.log_softmax(logits, dim=-1, out=logits)
        self._constrain(scores, tokens, position, length)
        totals, parents, chosen, broken = self._candidates(scores, running)
        forcing = (
            (settings.forced_bos_token_id, position == 0),
            (settings.forced_eos_token_id, last),
        )
        for token, due in forcing:
            if token is not None:
                padded = torch.nn.functional.pad(
                    running, (0, len(self._ranks) - width), value=NEVER
                )
                totals = torch.where(due[:, None], padded, totals)
                parents = torch.where(due[:, None], self._ranks % width, parents)
                chosen = chosen.masked_fill(due[:, None], token)

        newest = self._times == position[:, None, None] + 1  # (n, 1, T)
        extended = torch.where(newest, chosen[..., None], _rows(tokens, parents))  # (n, K, T)
        ends = (chosen[..., None] == self._eos).any(dim=-1) | last[:, None]
        was_open = self.open[slots].clone()
        worst = self._finish(slots, extended, totals, ends & was_open[:, None], length)
        running, kept = totals.masked_fill(ends, NEVER).topk(width)

        hopeful = settings.early_stopping == "never" and settings.length_penalty > 0
        reach = torch.full_like(length, settings.max_new_tokens) if hopeful else length
        still = running[:, 0] / self._penalties[reach] > worst
        if settings.early_stopping is True or greedy:
            still &= worst == NEVER
        still &= was_open & ~broken
        inherited = _rows(self.ancestry[slots], parents.gather(1, kept))
        self.ancestry[slots] = torch.where(newest, self._beams[:, None], inherited)
        self.tokens[slots] = _rows(extended, kept).masked_fill(~still[:, None, None], 0)
        self.running[slots] = torch.zeros_like(running) if greedy else running
        self.failed[slots] = self.failed[slots] | (broken & was_open)
        self.position[slots] = position + still
        self.open[slots] = still

    def _constrain(self, scores: Tensor, tokens: Tensor, position: Tensor, length: Tensor) -> None:
        settings, at = self.settings, position[:, None, None]
        if (penalty := settings.repetition_penalty) != 1:
            seen = torch.where(self._times <= at, tokens, tokens[..., :1])
            own = scores.gather(2, seen)
            scores.scatter_(2, seen, torch.where(own < 0, own * penalty, own / penalty))
        if 0 < (size := settings.no_repeat_ngram_size) <= len(self._times):
            grams = tokens.unfold(2, size, 1)  # (n, B, T − size + 1, size)
            tail = (at + self._times[: size - 1] - size + 2).clamp(min=0)
            tail = tokens.gather(2, tail.expand(-1, tokens.shape[1], -1))
            repeats = (grams[..., :-1] == tail[:, :, None]).all(dim=-1)
            _ban(scores, grams[..., -1], repeats & (self._times[size - 1 :] <= at))
        if settings.min_new_tokens:
            early = (length <= settings.min_new_tokens)[:, None, None]
            shape = (*scores.shape[:2], len(self._eos))
            _ban(scores, self._eos.expand(shape), early.expand(shape))
        if settings.suppress_tokens:
            scores.index_fill_(2, self._suppressed, NEVER)

    def _candidates(self, scores: Tensor, running: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The K best totals with their beams and tokens, and whether the scores were not finite.

        The best K lie in the K blocks with the highest peaks, so only those are sorted.
        """
        blocks = scores.view(len(scores), -1, VOCABULARY_BLOCK)
        per_beam = scores.shape[2] // VOCABULARY_BLOCK
        peaks = (blocks.amax(dim=-1).view(*running.shape, -1) + running[..., None]).flatten(1)
        broken = ~(peaks < torch.inf).all(dim=1)
        best = peaks.topk(min(len(self._ranks), peaks.shape[1])).indices
        inside = _rows(blocks, best) + running.gather(1, best // per_beam)[..., None]
        totals, places = inside.flatten(1).topk(len(self._ranks))
        block = best.gather(1, places // VOCABULARY_BLOCK)
        chosen = block % per_beam * VOCABULARY_BLOCK + places % VOCABULARY_BLOCK
        return totals, block // per_beam, chosen, broken

    def _finish(
        self, slots: Slots, extended: Tensor, totals: Tensor, ends: Tensor, length: Tensor
    ) -> Tensor:
        """Record the hypotheses that end here, and return the worst of the B best so far."""
        width, finished = len(self._beams), self.finished[slots]
        scores = (totals / self._penalties[length][:, None]).masked_fill(~ends, NEVER)[:, :width]
        top, which = scores.max(dim=1, keepdim=True)
        better = top > finished[:, :1]
        self.best[slots] = torch.where(better, _rows(extended, which)[:, 0], self.best[slots])
        end = self.position[slots] + 1
        self.best_end[slots] = torch.where(better[:, 0], end, self.best_end[slots])
        finished = torch.cat((finished, scores), dim=1).topk(width).values
        self.finished[slots] = finished
        return finished[:, -1]


def _rows(values: Tensor, index: Tensor) -> Tensor:
    """values (n, rows, T) at index (n, k) → (n, k, T)"""
    return values.gather(1, index[..., None].expand(-1, -1, values.shape[2]))


def _ban(scores: Tensor, tokens: Tensor, when: Tensor) -> None:
    scores.scatter_add_(2, tokens, torch.where(when, NEVER, 0.0))
