"""How many of bart-large-cnn's 216 summaries (27 variants × 8 articles) equal `generate`'s."""

import json

import oracle
import studies
from common import heading, row

LAYERS = [*range(1, 13), "all"]
VARIANTS = ["intact", *(f"{name}/{layer}" for name in ("attention", "noise") for layer in LAYERS)]


def by_generate(case, kept):
    found = json.loads(kept.read_text()) if kept.exists() else {}
    model, tokenizer = case.load()
    sources = case.encode(tokenizer, case.articles)["input_ids"]
    for variant in VARIANTS:
        if any(article["id"] not in found.get(variant, {}) for article in case.articles):
            damaged = oracle.lesioned(model, *studies.lesion_of(variant))
            tokens = [oracle.generated(damaged, source) for source in sources]
            texts = tokenizer.batch_decode(tokens, skip_special_tokens=True)
            found[variant] = {a["id"]: t.strip() for a, t in zip(case.articles, texts, strict=True)}
            kept.write_text(json.dumps(found))
            print(f"generate: {variant}", flush=True)
    return {(v, a["id"]): found[v][a["id"]] for v in VARIANTS for a in case.articles}


def compare(case, found, kept):
    expected = by_generate(case, kept)
    differing = [key for key, text in expected.items() if found[key]["summary"] != text]
    heading("Identity with generate, float32")
    row("identical", f"{len(expected) - len(differing)} of {len(expected)}")
    for key in differing:
        row(*key, repr(expected[key]), repr(found[key]["summary"]))
