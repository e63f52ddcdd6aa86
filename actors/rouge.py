"""rouge-score's stemmed ROUGE, also for scripts whose every letter it would discard."""

import unicodedata
from functools import lru_cache
from types import SimpleNamespace

import regex
from nltk.stem.porter import PorterStemmer
from rouge_score.rouge_scorer import RougeScorer
from rouge_score.tokenize import tokenize

METRICS = ("rouge1", "rouge2", "rougeL")

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_TOKEN = regex.compile(
    rf"[{_UNSPACED}]\p{{M}}*|[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+", regex.V1
)
_STEMMER = SimpleNamespace(stem=lru_cache(1 << 16)(PorterStemmer().stem))


@lru_cache(256)  # one reference meets every variant's summary
def _latin_tokens(text: str) -> list[str]:
    return tokenize(text, _STEMMER)


def _unicode_tokens(text: str) -> list[str]:
    return _TOKEN.findall(unicodedata.normalize("NFKC", text).casefold())


_LATIN, _OTHER = (
    RougeScorer(METRICS, tokenizer=SimpleNamespace(tokenize=tokens))
    for tokens in (_latin_tokens, _unicode_tokens)
)


@lru_cache(256)
def _mostly_latin(text: str) -> bool:
    return 2 * len(regex.findall(r"\p{Latin}", text)) > len(regex.findall(r"\p{L}", text))


def rouge(reference: str, summary: str) -> dict[str, float]:
    """F under each metric's name, with `_precision` and `_recall` beside it."""
    scores = (_LATIN if _mostly_latin(reference) else _OTHER).score(reference, summary)
    parts = {"": "fmeasure", "_precision": "precision", "_recall": "recall"}
    return {
        m + end: float(getattr(scores[m], part)) for m in METRICS for end, part in parts.items()
    }
