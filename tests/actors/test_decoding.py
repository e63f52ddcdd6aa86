"""Our decoding loop against `generate`, on models lesioned independently."""

import copy
from functools import cache

import numpy as np
import oracle
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from brainsweep.actors.decoding.attention import Capacity
from brainsweep.actors.decoding.batch import Batch
from brainsweep.actors.decoding.padded import PaddedAttention
from brainsweep.actors.decoding.settings import resolve_generation
from brainsweep.actors.decoding.summarizer import Article, Summarizer
from brainsweep.actors.lesions import INTACT, MANIPULATIONS, Variant
from brainsweep.actors.models.build import build_network
from brainsweep.actors.models.tiny import EOS, POSITIONS, SHAPES, START, VOCABULARY, tiny_model

BEAMS = {"num_beams": 3, "max_new_tokens": 24, "min_new_tokens": 3, "no_repeat_ngram_size": 2}
model_of = cache(tiny_model)


def variant(manipulation, layer):
    return Variant(manipulation, layer, *((0.5, 7) if manipulation == "noise" else ()))


def articles_for(variants, lengths=(5, 70, 23), seed=0):
    rng = np.random.default_rng(seed)

    def tokens(count):
        return rng.integers(3, VOCABULARY, count).tolist()

    return [Article(tokens(n), [*tokens(rng.integers(1, 12)), EOS], variants) for n in lengths]


def summarizer_for(model, settings, device, attention=None, dtype=torch.float32):
    ids = {"eos_token_id": EOS, "decoder_start_token_id": START}
    generation = resolve_generation(ids, settings, model.config.is_encoder_decoder, "generation")
    network = build_network(copy.deepcopy(model).to(device, dtype), POSITIONS)
    return Summarizer(network, generation, 1 << 30, attention)


def both_attentions(model, settings, articles, device):
    """Results of each attention that runs on this device, with so few slots that they refill."""
    for attention in [PaddedAttention] if device == "cuda" else [None, PaddedAttention]:
        summarizer = summarizer_for(model, settings, device, attention)
        summarizer.max_slots = 2
        found = dict(summarizer.summarize(articles))
        assert len(found) == sum(len(article.variants) for article in articles)
        yield found


def check(model, settings, articles, device):
    expected = {}
    for v in articles[0].variants:
        damaged = oracle.lesioned(model, v.manipulation, v.layer, v.size, v.seed)
        for index, article in enumerate(articles):
            tokens = oracle.generated(damaged, article.source, **settings)
            loss = oracle.reference_loss(damaged, article.source, article.reference)
            expected[index, v] = tokens, loss
    for found in both_attentions(model, settings, articles, device):
        for key, (tokens, loss) in expected.items():
            assert found[key].finite
            assert found[key].tokens == tokens, key
            assert found[key].nll == pytest.approx(loss, rel=1e-5), key
    return [tuple(tokens) for tokens, _ in expected.values()]


@pytest.mark.parametrize("shape", SHAPES)
def test_every_manipulation_gives_the_summaries_of_generate(shape, device):
    variants = [INTACT, *(variant(name, layer) for name in MANIPULATIONS for layer in (1, 3, None))]
    texts = check(model_of(shape), BEAMS, articles_for(variants), device)
    assert len(set(texts)) >= len(texts) // 2, "the random model must give varied text"
    assert len({len(text) for text in texts}) >= 5, "that ends at varied lengths"


@given(
    shape=st.sampled_from(["bart", "t5", "gpt2"]),
    seed=st.integers(0, 1000),
    settings=st.fixed_dictionaries(
        {"num_beams": st.integers(1, 6), "max_new_tokens": st.integers(6, 30)},
        optional={
            "min_new_tokens": st.integers(0, 6),
            "length_penalty": st.sampled_from([-0.5, 0.0, 0.6, 2.0]),
            "early_stopping": st.sampled_from([True, False, "never"]),
            "no_repeat_ngram_size": st.integers(1, 4),
            "repetition_penalty": st.sampled_from([0.8, 1.5]),
            "forced_bos_token_id": st.just(5),
            "forced_eos_token_id": st.just(EOS),
            "eos_token_id": st.just([EOS, 9, 30]),
            "suppress_tokens": st.just(list(range(100, 150))),
        },
    ),
)
def test_any_settings_give_the_summaries_of_generate(device, shape, seed, settings):
    check(model_of(shape), settings, articles_for([INTACT], seed=seed), device)


def test_total_lengths_count_the_start_token(device):
    settings = {"num_beams": 2, "min_length": 9, "max_length": 11}
    texts = check(model_of("bart"), settings, articles_for([INTACT], range(5, 15)), device)
    assert {len(text) for text in texts} <= {9, 10}


@pytest.mark.parametrize("layer", [1, 2])
def test_attention_on_a_t5_layer_changes_no_other_layers_rule(layer, device):
    summarizer = summarizer_for(model_of("t5"), BEAMS, device)
    encoder, lesion = summarizer.network.encoder, variant("attention", layer)
    bias = encoder.position_bias.clone()
    [article] = articles_for([lesion], [30])
    [(_, found)] = summarizer.summarize([article])
    same = [summarizer.block(lesion, i) is block for i, block in enumerate(encoder.blocks)]
    assert same == [number != layer for number in (1, 2, 3)]
    assert torch.equal(encoder.position_bias, bias)

    alone = oracle.lesioned(model_of("t5"), "attention", layer)
    everywhere = oracle.lesioned(model_of("t5"), "attention", layer)
    everywhere.encoder.block[0].layer[0].SelfAttention.relative_attention_bias.weight.data.zero_()
    losses = [
        oracle.reference_loss(m, article.source, article.reference) for m in (alone, everywhere)
    ]
    assert found.nll == pytest.approx(losses[0], rel=1e-5)
    assert found.nll != pytest.approx(losses[1], rel=1e-5)


@pytest.mark.parametrize("shape", ["t5", "gpt2"])
def test_non_finite_logits_fail_that_variant_and_spoil_no_other(shape, device):
    wild, model = Variant("noise", None, 1e38, 0), model_of(shape)
    articles = articles_for([wild, INTACT], (70, 5, 23))
    for found in both_attentions(model, BEAMS, articles, device):
        for index, article in enumerate(articles):
            assert not found[index, wild].finite
            assert found[index, INTACT].finite
            assert found[index, INTACT].tokens == oracle.generated(model, article.source, **BEAMS)


def test_running_out_of_memory_halves_the_batch_and_loses_nothing(device, monkeypatch):
    articles = articles_for([INTACT, variant("noise", 2), variant("skip", 1)])
    expected = dict(summarizer_for(model_of("bart"), BEAMS, device).summarize(articles))
    collect, sizes = Batch.collect, []

    def cramped(batch):
        sizes.append(batch.capacity.slots)
        if batch.capacity.slots > 2 and len(sizes) > 3:
            raise torch.OutOfMemoryError
        return collect(batch)

    monkeypatch.setattr(Batch, "collect", cramped)
    found = list(summarizer_for(model_of("bart"), BEAMS, device).summarize(articles))
    assert (sizes[0], sizes[-1]) == (9, 2)
    assert len(found) == len(expected)
    assert all(decoded.tokens == expected[key].tokens for key, decoded in found)


@pytest.mark.parametrize("shape", ["bart", "t5", "llama"])
def test_bfloat16_stays_near_float32(shape, device):
    articles = articles_for([INTACT, variant("attention", 2), variant("noise", 1)])
    exact, rough = (
        dict(summarizer_for(model_of(shape), BEAMS, device, dtype=dtype).summarize(articles))
        for dtype in (torch.float32, torch.bfloat16)
    )
    assert [rough[key].nll for key in exact] == pytest.approx([d.nll for d in exact.values()], 0.05)
    assert sum(rough[key].tokens[:3] == exact[key].tokens[:3] for key in exact) >= 5


@pytest.mark.parametrize("shape", ["bart", "t5", "llama"])
def test_a_fixed_shape_step_never_reads_a_value_on_the_host(shape):
    """Meta tensors have shapes and no values, so anything that a CUDA graph forbids raises."""
    settings = BEAMS | {"repetition_penalty": 1.2, "forced_bos_token_id": 5, "suppress_tokens": [7]}
    summarizer = summarizer_for(model_of(shape), settings, "meta", PaddedAttention)
    batch = Batch(summarizer.network, summarizer.settings, PaddedAttention, Capacity(4, 64, 32))
    batch.use(summarizer.network.decoder.blocks)
    before = dict(vars(batch._beams))
    with torch.inference_mode():
        batch.step()
    assert all(vars(batch._beams)[name] is state for name, state in before.items())
