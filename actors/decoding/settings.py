"""Generation settings: those that the decoding loop implements, and a refusal for all others."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal

from brainsweep.errors import UserError, suggestion


@dataclass(frozen=True)
class Generation:
    """transformers' settings of the same names. Lengths count generated tokens."""

    eos_token_id: tuple[int, ...]
    decoder_start_token_id: int | None = None
    num_beams: int = 1
    max_new_tokens: int = 128
    min_new_tokens: int = 0
    length_penalty: float = 1.0
    early_stopping: bool | Literal["never"] = False
    no_repeat_ngram_size: int = 0
    repetition_penalty: float = 1.0
    forced_bos_token_id: int | None = None
    forced_eos_token_id: int | None = None
    suppress_tokens: tuple[int, ...] = ()


IMPLEMENTED = (*(field.name for field in fields(Generation)), "max_length", "min_length")
MAX_BEAMS = 64

# Settings that cannot change the tokens of a search that does not sample.
_INERT = {
    *("bos_token_id", "pad_token_id", "use_cache", "cache_implementation", "cache_config"),
    *("temperature", "top_k", "top_p", "min_p", "typical_p", "epsilon_cutoff", "eta_cutoff"),
    *("output_attentions", "output_hidden_states", "output_scores", "output_logits"),
    *("return_dict_in_generate", "transformers_version", "_from_model_config", "_commit_hash"),
}
# Settings that are not implemented, with the value that turns each off.
OFF = {
    "do_sample": False,
    "num_beam_groups": 1,
    "diversity_penalty": 0,
    "num_return_sequences": 1,
    "encoder_no_repeat_ngram_size": 0,
    "encoder_repetition_penalty": 1,
    "renormalize_logits": False,
    "remove_invalid_values": False,
    "bad_words_ids": None,
    "begin_suppress_tokens": None,
    "exponential_decay_length_penalty": None,
}


def resolve_generation(
    checkpoint: Mapping[str, Any], user: Mapping[str, Any], has_encoder: bool, where: str
) -> Generation:
    """Lay the user's settings over the checkpoint's. `where` names them in messages."""
    merged = _counted_anew(checkpoint, has_encoder, None) | _counted_anew(user, has_encoder, where)
    for name, value in merged.items():
        if name in IMPLEMENTED or name in _INERT or value is None or value == OFF.get(name):
            continue
        if name in OFF or name not in user:
            source = "it" if name in user else "the checkpoint's setting"
            off = "null" if OFF.get(name) is None else str(OFF[name]).lower()
            raise UserError(
                f"{where}: {name} is {value!r}, which brainsweep's beam search does not "
                f"implement. To run without {source}, set {where}.{name} to {off}."
            )
        raise UserError(f"{where}: unknown setting {name!r}. {suggestion(name, IMPLEMENTED)}")
    values = {n: v for n, v in merged.items() if n in IMPLEMENTED and v is not None}
    if has_encoder:
        values.setdefault("decoder_start_token_id", merged.get("bos_token_id"))
    for name in ("eos_token_id", "suppress_tokens"):
        ids = values.get(name, ())
        values[name] = tuple(ids) if isinstance(ids, list | tuple) else (ids,)
    for name, value in values.items():
        _check(name, value, where)
    for name in values.keys() & {"length_penalty", "repetition_penalty"}:
        values[name] = float(values[name])
    return Generation(**values)


def _counted_anew(given: Mapping[str, Any], has_encoder: bool, where: str | None) -> dict[str, Any]:
    """Restate max_length and min_length, which count the start token or the whole prompt."""
    settings = dict(given)
    for bound in ("max", "min"):
        total = settings.pop(f"{bound}_length", None)
        if total is None or settings.get(f"{bound}_new_tokens") is not None:
            continue
        if has_encoder:
            _check(f"{bound}_length", total, where or "the checkpoint")
            settings[f"{bound}_new_tokens"] = max(total - 1, 0)
        elif where:
            raise UserError(
                f"{where}.{bound}_length would count the article's tokens too. "
                f"Set {bound}_new_tokens instead."
            )
    return settings


def _check(name: str, value: Any, where: str) -> None:
    def whole(number: Any, least: int = 0) -> bool:
        return type(number) is int and number >= least

    number = type(value) in (int, float) and abs(value) < float("inf")
    if name == "early_stopping":
        valid, allowed = isinstance(value, bool) or value == "never", "true, false or never"
    elif name == "length_penalty":
        valid, allowed = number, "a number"
    elif name == "repetition_penalty":
        valid, allowed = number and value > 0, "a number above 0"
    elif name == "num_beams":
        valid, allowed = whole(value, 1) and value <= MAX_BEAMS, f"from 1 to {MAX_BEAMS}"
    elif name == "max_new_tokens":
        valid, allowed = whole(value, 1), "a whole number, at least 1"
    elif isinstance(value, tuple):
        valid, allowed = all(map(whole, value)), "a list of token ids"
    else:
        valid, allowed = whole(value), "a whole number, at least 0"
    if not valid:
        raise UserError(f"{where}.{name} is {value!r}. It must be {allowed}.")
