"""Decoding on a GPU beside `generate`: random weights in BART-large's shape, in bfloat16.

Articles have 800 tokens on average, summaries 80, and the search 4 beams. It needs no Ray
and no download, so it times the sweep's engine, with perplexity but without tokenizing or ROUGE.
"""

import argparse
import copy
from functools import partial

import numpy as np
import torch
import transformers
from common import heading, row, timed

from brainsweep.actors.decoding.padded import PaddedAttention
from brainsweep.actors.decoding.settings import resolve_generation
from brainsweep.actors.decoding.summarizer import Article, Summarizer
from brainsweep.actors.devices import spare_memory, take_seat
from brainsweep.actors.lesions import INTACT, Variant
from brainsweep.actors.models.build import build_network
from brainsweep.actors.work import Seat

SETTINGS = {"num_beams": 4, "min_new_tokens": 80, "max_new_tokens": 80, "no_repeat_ngram_size": 3}


def generate_rate(model, sources, batch):
    ids = torch.tensor(sources[:batch], device=model.device)
    work = partial(model.generate, ids, attention_mask=torch.ones_like(ids), **SETTINGS)
    try:
        return batch / timed(lambda: work().tolist(), repeats=2)[0]
    except torch.OutOfMemoryError:
        return 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="cpu shrinks it to a test of this script")
    seat, rng = Seat(parser.parse_args().device), np.random.default_rng(0)
    small = seat.device == "cpu"
    sizes = {"d_model": 64, "vocab_size": 999, "encoder_layers": 1, "decoder_layers": 1}
    config = transformers.BartConfig(**sizes if small else {})
    heading(f"Decoding on {take_seat(seat)}")
    model = transformers.BartForConditionalGeneration(config).to(seat.device, torch.bfloat16).eval()
    sources = rng.integers(4, config.vocab_size, (2 if small else 128, 800)).tolist()
    rates = {n: generate_rate(model, sources, n) for n in ((2,) if small else (16, 32, 64, 128))}
    best = max(rates, key=rates.get)

    layers = [*range(1, config.encoder_layers + 1), None]
    variants = [INTACT, *(Variant("attention", k) for k in layers)]
    variants += [Variant("noise", k, 0.5, 0) for k in layers]
    lengths = rng.integers(768, 833, (2, 2 if small else 78))  # the timed run meets new shapes
    warm, articles = (
        [Article((s * 2)[:n], s[: n // 13], variants) for s, n in zip(sources, own, strict=False)]
        for own in lengths
    )
    settings = resolve_generation(model.generation_config.to_diff_dict(), SETTINGS, True, "")
    network = build_network(copy.deepcopy(model), 1025)
    summarizer = Summarizer(network, settings, spare_memory(seat), PaddedAttention)
    list(summarizer.summarize(warm[:10]))
    seconds, found = timed(lambda: list(summarizer.summarize(articles)))
    assert all(len(decoded.tokens) == 80 for _, decoded in found)
    rate = len(found) / seconds
    row("brainsweep", f"{rate:.0f} summaries/s", f"{rate / rates[best]:.1f}×")
    row(f"generate, batch {best}", f"{rates[best]:.1f} summaries/s", "")


if __name__ == "__main__":
    main()
