"""Between text and tokens, for one summarizer: its template, and its limits on length."""

from typing import Any

from brainsweep.actors.models.loading import position_limit
from brainsweep.actors.work import Summarization
from brainsweep.errors import UserError

MIN_SOURCE_TOKENS = 16


class Prompts:
    def __init__(self, task: Summarization, config: Any, tokenizer: Any) -> None:
        self._tokenizer, self._eos = tokenizer, task.generation.eos_token_id[:1]
        self._has_encoder = config.is_encoder_decoder
        self._before, self._after = task.template.split("{document}")
        limit, new = position_limit(config, tokenizer), task.generation.max_new_tokens
        if config.model_type == "t5":  # relative positions: the limit is only a habit
            limit = max(limit, new, task.max_source_tokens or 0)
        room = limit if self._has_encoder else limit - new
        self._source_limit = min(room, task.max_source_tokens or room)
        self._reference_limit = limit if self._has_encoder else new
        self.positions = limit + 1 if self._has_encoder else limit
        frame = len(self._encode(self._before + self._after)["input_ids"])
        if new > limit or self._source_limit < frame + MIN_SOURCE_TOKENS:
            raise UserError(
                f"{task.checkpoint.name} has {limit} positions, too few for an article, a template "
                f"of {frame} tokens and {new} new tokens. Lower generation.max_new_tokens, shorten "
                "the template, or raise max_source_tokens."
            )

    def _encode(self, text: str, **options: Any) -> Any:
        return self._tokenizer(text, verbose=False, **options)

    def source(self, document: str) -> tuple[list[int], bool]:
        """The ids, and whether the article was cut. The template and special tokens always stay."""
        encoding = self._encode(self._before + document + self._after, return_offsets_mapping=True)
        ids, end = encoding["input_ids"], len(self._before) + len(document)
        extra = len(ids) - self._source_limit
        if extra <= 0:
            return ids, False
        spans = zip(encoding.sequence_ids(), encoding["offset_mapping"], strict=True)
        inside = [
            i for i, (part, (start, _)) in enumerate(spans) if part is not None and start < end
        ]
        stop = inside[-1] + 1
        return ids[: stop - extra] + ids[stop:], True

    def reference(self, text: str) -> list[int]:
        limit = self._reference_limit
        if self._has_encoder:
            return self._tokenizer(text_target=text, truncation=True, max_length=limit)["input_ids"]
        gap = "" if self._after[-1:].isspace() else " "
        ids = self._encode(gap + text, add_special_tokens=False)["input_ids"]
        return [*ids, *self._eos][:limit]

    def summary(self, tokens: list[int]) -> str:
        text = self._tokenizer.decode(tokens, skip_special_tokens=True)
        return text.replace("<n>", "\n").strip()
