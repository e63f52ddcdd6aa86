"""Hidden states and their words, against plain transformers."""

from functools import cache

import numpy as np
import pytest
import torch
import transformers
from studies import WORDS

from brainsweep.actors.hidden_states import hidden_states
from brainsweep.actors.models.loading import load_model, load_tokenizer
from brainsweep.actors.models.tiny import POSITIONS
from brainsweep.actors.work import Checkpoint

REAL = ["google-t5/t5-small", "distilbert/distilgpt2", "distilbert/distilbert-base-uncased"]
AWKWARD = ["“Wait…”", "£5", "café", "a\u00a0b", "🙂", "None", '"', "unbelievably,", "1e3", "end."]


@cache
def loaded(name, device):
    checkpoint = Checkpoint(name, "main")
    return load_model(checkpoint, "float32", device, generates=False), load_tokenizer(checkpoint)


@torch.no_grad()
def plain_states(model, ids):
    encoder = model.get_encoder() if model.config.is_encoder_decoder else model
    out = encoder(input_ids=torch.tensor([ids], device=model.device), output_hidden_states=True)
    return torch.cat(out.hidden_states)


def owners(tokenizer, words):
    """Each token's word by the definition: the first non-space character at or after its start."""
    text = " ".join(words)
    encoding = tokenizer(text, return_offsets_mapping=True, return_special_tokens_mask=True)
    found = {}
    for place, (start, _) in enumerate(encoding["offset_mapping"]):
        if encoding.sequence_ids()[place] is not None:
            found[place] = text[: start + (text[start] == " ")].count(" ")
    return encoding["input_ids"], found


@pytest.mark.hub
@pytest.mark.parametrize("name", REAL)
def test_every_word_is_the_mean_of_its_tokens(name, device):
    model, tokenizer = loaded(name, device)
    passages = [["Short", "one."], AWKWARD]
    by_word, _ = hidden_states(model, tokenizer, passages, by_token=False)
    by_token, word_of = hidden_states(model, tokenizer, passages, by_token=True)
    ids, owner = owners(tokenizer, AWKWARD)
    expected = plain_states(model, ids)
    assert word_of[word_of >= 2].tolist() == [word + 2 for word in owner.values()]
    scale = expected.abs().amax(dim=(1, 2), keepdim=True)
    assert ((by_token[:, word_of >= 2] - expected[:, list(owner)]).abs() < 1e-5 * scale).all()
    for word in range(len(AWKWARD)):
        own = expected[:, [place for place in owner if owner[place] == word]]
        assert ((by_word[:, [word + 2]] - own.mean(dim=1, keepdim=True)).abs() < 1e-5 * scale).all()


@pytest.mark.hub
def test_barts_repeated_spans_stay_with_their_word(checkpoints):
    tokenizer = transformers.AutoTokenizer.from_pretrained("facebook/bart-large-cnn")
    config = transformers.AutoConfig.from_pretrained(checkpoints("bart"), vocab_size=len(tokenizer))
    model = transformers.AutoModel.from_config(config).eval()
    _, word_of = hidden_states(model, tokenizer, [AWKWARD], by_token=True)
    ids = np.array(tokenizer(" ".join(AWKWARD))["input_ids"][1:-1])
    assert [tokenizer.decode(ids[word_of == n]).strip() for n in range(len(AWKWARD))] == AWKWARD


@pytest.mark.parametrize("shape", ["bart", "gpt2"])
@pytest.mark.parametrize("count", [POSITIONS - 1, POSITIONS, POSITIONS + 1, 3 * POSITIONS + 7])
def test_a_passage_longer_than_the_positions_is_never_cut(checkpoints, shape, count, device):
    model, tokenizer = loaded(checkpoints(shape), device)
    words = np.random.default_rng(0).choice(WORDS, count).tolist()
    states, _ = hidden_states(model, tokenizer, [words], by_token=False)
    assert states.shape[1] == count
    room = POSITIONS - (shape == "bart")
    first, last = (
        plain_states(model, tokenizer(" ".join(part))["input_ids"])[:, : len(part)]
        for part in (words[:room], words[-room:])
    )
    torch.testing.assert_close(states[:, :100], first[:, :100], rtol=1e-4, atol=1e-4)
    torch.testing.assert_close(states[:, -1], last[:, -1], rtol=1e-4, atol=1e-4)
    assert states[-1].abs().sum(dim=1).min() > 0


def test_untrained_weights_follow_their_seed_alone(checkpoints, device):
    def weights(seed):
        checkpoint = Checkpoint(checkpoints("t5"), "main")
        model = load_model(checkpoint, "float32", device, generates=False, untrained_seed=seed)
        return torch.cat([weight.flatten() for weight in model.parameters()])

    assert torch.equal(weights(1), weights(1))
    assert not torch.equal(weights(1), weights(2))
    assert not torch.equal(weights(1), weights(None))
