"""The sweep through `brainsweep run`, beside transformers' `generate` and CTranslate2.

brainsweep does every variant, with ROUGE and perplexity. A peer only decodes, three variants of
the same articles. It tries its settings on the first variant, and keeps the best for the others.
"""

import argparse
import os
import tempfile
from functools import partial
from pathlib import Path

import identity
import numpy as np
import oracle
import studies
import torch
import transformers
from common import heading, row, timed

VARIANTS = ("intact", "attention/3", "noise/5")


def generate(case, model, tokenizer, folder):
    @torch.inference_mode()
    def decode(batch):
        texts = []
        for start in range(0, len(case.articles), batch):
            own = case.articles[start : start + batch]
            inputs = case.encode(tokenizer, own, padding=True, return_tensors="pt")
            tokens = model.generate(**inputs, **case.generation)
            texts += tokenizer.batch_decode(tokens, skip_special_tokens=True)
        return texts

    return {f"batch {batch}": partial(decode, batch) for batch in case.batches}


def ctranslate2(case, model, tokenizer, folder):
    import ctranslate2

    converter = ctranslate2.converters.TransformersConverter(case.checkpoint)
    converter.load_model = lambda *_, **__: model
    converter.convert(folder, force=True)
    sources = list(
        map(tokenizer.convert_ids_to_tokens, case.encode(tokenizer, case.articles).input_ids)
    )
    own = model.generation_config

    def decode(translator, batch):
        results = translator.translate_batch(
            sources,
            [[tokenizer.bos_token]] * len(sources),
            max_batch_size=batch,
            beam_size=own.num_beams,
            length_penalty=own.length_penalty,
            no_repeat_ngram_size=own.no_repeat_ngram_size,
            min_decoding_length=own.min_length - 1,
            max_decoding_length=own.max_length - 1,
        )
        ids = [tokenizer.convert_tokens_to_ids(result.hypotheses[0]) for result in results]
        return tokenizer.batch_decode(ids, skip_special_tokens=True)

    cores, ways = os.cpu_count(), {}
    for workers, batches in ((1, [8]), (cores, [2, 4])):
        threads = {"inter_threads": workers, "intra_threads": cores // workers}
        translator = ctranslate2.Translator(folder, compute_type="float32", **threads)
        ways |= {f"{workers} × batch {n}": partial(decode, translator, n) for n in batches}
    return ways


def time_peer(peer, case):
    """Its best setting, its seconds per summary, and its summaries."""
    (model, tokenizer), best, seconds, texts = case.load(), None, 0, {}
    for variant in VARIANTS:
        with tempfile.TemporaryDirectory() as folder:
            ways = peer(
                case, oracle.lesioned(model, *studies.lesion_of(variant)), tokenizer, folder
            )
            tried = {name: timed(way) for name, way in ways.items() if best in (None, name)}
        print(
            peer.__name__,
            variant,
            {name: round(s, 1) for name, (s, _) in tried.items()},
            flush=True,
        )
        best = min(tried, key=lambda name: tried[name][0])
        seconds += tried[best][0]
        texts |= {
            (variant, a["id"]): t.strip()
            for a, t in zip(case.articles, tried[best][1], strict=True)
        }
    return f"{peer.__name__}, {best}", seconds / len(texts), texts


def compared(name, run, peer):
    label, seconds, texts = peer
    same = sum(run.summaries[key]["summary"] == text for key, text in texts.items())
    ours = (f"{run.seconds:.3f} s", f"{run.start_up:.0f} s")
    return (
        name,
        *ours,
        label,
        f"{seconds:.2f} s",
        f"{seconds / run.seconds:.1f}×",
        f"{same} of {len(texts)}",
    )


def as_peer(label, run):
    return label, run.seconds, {key: found["summary"] for key, found in run.summaries.items()}


def drift(exact, rough):
    """How far bfloat16 moves ROUGE, with a 95% interval that resamples whole articles."""
    docs = sorted({doc for _, doc in exact.summaries})
    for metric in ("rouge1", "rouge2", "rougeL"):
        moves = {
            key: rough.summaries[key][metric] - own[metric] for key, own in exact.summaries.items()
        }
        means = [np.mean([move for (_, doc), move in moves.items() if doc == d]) for d in docs]
        draws = np.random.default_rng(0).choice(means, (10_000, len(means))).mean(axis=1)
        low, high = np.percentile(draws, [2.5, 97.5])
        print(
            f"bfloat16 − float32, {metric}: {np.mean(means):+.4f} ({low:+.4f} to {high:+.4f});",
            end=" ",
        )
        print(f"SD of one summary's move: {np.std(list(moves.values())):.4f}")


def bart_rows(args):
    case = studies.bart(args.first)
    peers = [time_peer(peer, case) for peer in (generate, ctranslate2)]
    exact, rough = (studies.brainsweep_run(case, dtype=dtype) for dtype in ("float32", "bfloat16"))
    drift(exact, rough)
    if args.identity:
        identity.compare(case, exact.summaries, args.identity)
    for peer in (*peers, as_peer("brainsweep --debug", studies.brainsweep_run(case, "--debug"))):
        yield compared("bart-large-cnn", exact, peer)
    for peer in (peers[0], as_peer("brainsweep, float32", exact)):
        yield compared("the same in bfloat16", rough, peer)


def t5_rows(args):
    case = studies.t5(args.first)
    run = studies.brainsweep_run(case)
    yield compared("t5-small", run, time_peer(generate, case))
    yield compared(
        "t5-small", run, as_peer("brainsweep --debug", studies.brainsweep_run(case, "--debug"))
    )


def pegasus_rows(args):
    with tempfile.TemporaryDirectory() as folder:
        case = studies.pegasus(args.first, Path(folder))
        yield compared(
            "PEGASUS-large's shape", studies.brainsweep_run(case), time_peer(generate, case)
        )


def main():
    cases = {"t5": t5_rows, "bart": bart_rows, "pegasus": pegasus_rows}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(cases))
    parser.add_argument("--first", type=int, default=100, help="the first article's row")
    parser.add_argument(
        "--identity",
        type=Path,
        help="also check all 216 of BART's summaries, keeping generate's in this JSON file",
    )
    args = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    rows = [found for name in args.cases for found in cases[name](args)]
    heading("Sweep, per summary")
    row("work", "brainsweep", "start-up", "peer", "peer's time", "ratio", "same text")
    for cells in (["---"] * 7, *rows):
        row(*cells)


if __name__ == "__main__":
    main()
