"""Every layer's hidden states for the words of a study, by word or by token."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from brainsweep.actors.models.loading import position_limit
from brainsweep.errors import UserError

TOKENS_AT_ONCE = 2048


@dataclass(frozen=True)
class _Window:
    """A stretch of one passage with its special tokens, and the tokens whose states it supplies."""

    ids: list[int]
    kept: range  # places in ids
    tokens: range  # the same tokens, numbered through the study


def hidden_states(
    model: Any, tokenizer: Any, passages: Sequence[Sequence[str]], by_token: bool
) -> tuple[Tensor, np.ndarray]:
    """(layers + 1, items, width) in float32 on the model's device, and each item's word."""
    encoder = model.get_encoder() if model.config.is_encoder_decoder else model
    causal = any(getattr(module, "is_causal", False) for module in encoder.modules())
    limit = position_limit(model.config, tokenizer)
    windows, owners, first_word = list[_Window](), list[int](), 0
    for words in passages:
        ids, body, owner = _tokenized(tokenizer, words, first_word)
        windows += _windows(ids, body, len(owners), limit, causal)
        owners += owner
        first_word += len(words)
    word_of = np.array(owners)
    item_of = torch.arange(len(owners)) if by_token else torch.from_numpy(word_of)
    counts = item_of.bincount().to(model.device)
    item_of, sums = item_of.to(model.device), None
    for tokens, states in _encoded(encoder, windows, model.device):
        if sums is None:
            sums = states.new_zeros(len(states), len(counts), states.shape[2])
        sums.index_add_(1, item_of[tokens], states)
    assert sums is not None
    return sums.div_(counts[:, None]), word_of if by_token else np.arange(first_word)


def _tokenized(
    tokenizer: Any, words: Sequence[str], first_word: int
) -> tuple[list[int], range, list[int]]:
    """A passage's ids, the places of those that are not special, and the word of each of these."""
    text = " ".join(words)
    encoding = tokenizer(text, return_offsets_mapping=True, verbose=False)
    places = [i for i, sequence in enumerate(encoding.sequence_ids()) if sequence is not None]
    starts = [encoding["offset_mapping"][i][0] for i in places]
    # A token that starts on the space before a word falls at the end of the word before.
    ends = np.cumsum([len(word) + 1 for word in words]) - 1
    owner = np.searchsorted(ends, starts, side="right").clip(max=len(words) - 1)
    for index in np.setdiff1d(np.arange(len(words)), owner):
        raise UserError(
            f"The tokenizer of {tokenizer.name_or_path} gives no token for {words[index]!r} "
            f"(item {first_word + index}). Change that word in the stimuli."
        )
    return encoding["input_ids"], range(places[0], places[-1] + 1), (owner + first_word).tolist()


def _windows(
    ids: list[int], body: range, first_token: int, limit: int, causal: bool
) -> Iterator[_Window]:
    """Windows that overlap by half. A token is read where it has the most context it can use."""
    before, after, inner = ids[: body.start], ids[body.stop :], ids[body.start : body.stop]
    room = limit - len(before) - len(after)
    start = done = 0
    while done < len(inner):
        stop = min(start + room, len(inner))
        upto = stop if causal or stop == len(inner) else stop - room // 4
        shift = len(before) - start
        yield _Window(
            before + inner[start:stop] + after,
            range(done + shift, upto + shift),
            range(first_token + done, first_token + upto),
        )
        start, done = min(start + max(1, room // 2), len(inner) - room), upto


@torch.no_grad()
def _encoded(
    encoder: Any, windows: list[_Window], device: torch.device
) -> Iterator[tuple[list[int], Tensor]]:
    """Token numbers and their (layers + 1, tokens, width) states, a padded batch at a time."""
    queue = sorted(windows, key=lambda window: -len(window.ids))
    while queue:
        length = len(queue[0].ids)
        count = max(1, min(64, TOKENS_AT_ONCE // length))
        batch, queue = queue[:count], queue[count:]
        ids = torch.tensor([w.ids + w.ids[-1:] * (length - len(w.ids)) for w in batch])
        mask = torch.arange(length) < torch.tensor([[len(w.ids)] for w in batch])
        out = encoder(
            input_ids=ids.to(device),
            attention_mask=mask.long().to(device),
            output_hidden_states=True,
        )
        places = [row * length + place for row, w in enumerate(batch) for place in w.kept]
        index = torch.tensor(places, device=device)
        states = torch.stack(
            [layer[:, :length].flatten(0, 1)[index] for layer in out.hidden_states]
        )
        yield [token for w in batch for token in w.tokens], states.float()
