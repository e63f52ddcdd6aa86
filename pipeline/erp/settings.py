"""The `erp` section of a study file."""

from collections.abc import Iterator
from itertools import combinations
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from brainsweep.actors.erp.work import Signals
from brainsweep.errors import suggestion
from brainsweep.pipeline.readers.frank import COMPONENTS
from brainsweep.pipeline.sections import (
    SEVERAL,
    Count,
    FolderOrName,
    Location,
    Positive,
    Section,
    about,
    unquoted,
)

KEYWORDS = ("all", "single", "joint", "auxiliary")
MOST_TARGETS_FOR_ALL = 10
HUB_RATE, LSTM_RATE = 5e-5, 3e-4


def _spelled(value: Any) -> Any:
    return "+".join(map(str, value)) if isinstance(value, list) else value


def _folder_name(name: str) -> str:
    if not (name[:1].isalnum() and all(c.isalnum() or c in "._-" for c in name)) or len(name) > 60:
        raise ValueError("a name has up to 60 letters, digits and ._-, and starts with no mark")
    return name


Variation = Annotated[str, BeforeValidator(_spelled)]
Variations = Annotated[list[Variation], *SEVERAL]
Whole = Annotated[int, Field(ge=0, strict=True), BeforeValidator(unquoted)]
Runs = Annotated[Count, Field(le=10_000)]


class Encoder(Section):
    checkpoint: FolderOrName | None = about("A name on the Hugging Face Hub, or a folder.", None)
    revision: str | None = about("A branch, tag or commit on the Hub.", None)
    forward_lstm: Location | None = about(
        "Instead of `checkpoint`: the folder of fastai's AWD-LSTM, or one from "
        "`brainsweep pretrain`.",
        None,
    )
    backward_lstm: Location | None = about("With `forward_lstm`: its backward partner.", None)
    layer: Whole | None = about(
        "The layer whose output is used; 0 is the embeddings. Without it, the last.", None
    )
    fine_tune: Whole = about("Epochs in which that layer learns too. With 0 it stays frozen.", 0)
    fine_tune_rate: Positive | None = about(
        f"Adam's rate in those epochs. Without it, {HUB_RATE:g}, or {LSTM_RATE:g} for LSTMs.", None
    )
    variations: Variations | None = about("Its own, instead of `erp.variations`.", None)
    runs: Runs | None = about("Its own, instead of `erp.runs`.", None)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.checkpoint) == bool(self.forward_lstm):
            raise ValueError("set exactly one of checkpoint and forward_lstm")
        if self.backward_lstm and not self.forward_lstm:
            raise ValueError("backward_lstm goes with forward_lstm, not with checkpoint")
        if self.revision and not self.checkpoint:
            raise ValueError("revision goes with checkpoint, not with forward_lstm")
        if self.fine_tune and self.layer == 0:
            raise ValueError("layer 0 is the embeddings, which stay frozen; set fine_tune to 0")
        if self.fine_tune_rate and not self.fine_tune:
            raise ValueError("fine_tune_rate goes with fine_tune; set that to a number of epochs")
        return self

    @property
    def rate(self) -> float:
        return self.fine_tune_rate or (HUB_RATE if self.checkpoint else LSTM_RATE)


class Erp(Section):
    encoders: Annotated[
        dict[Annotated[str, AfterValidator(_folder_name)], Encoder], Field(min_length=1)
    ] = about("Where word vectors come from, by your own names.")
    targets: Annotated[list[str], *SEVERAL] = about(
        "The signals to predict: columns of `brain.table`, or components of the EEG.",
        list(COMPONENTS),
    )
    auxiliary: dict[str, Annotated[list[str], *SEVERAL]] = about(
        "Further tasks in named groups, such as `{eyes: [first_fixation, go_past]}`: columns of "
        "the stimuli or of `brain.table`. Missing values are masked.",
        {},
    )
    variations: Variations = about(
        "What is trained together: `all` subsets of the targets, each `single` one, the `joint` "
        "set of all, each target with each `auxiliary` group, subsets such as `N400+P600` or "
        "`N400+eyes`, or a list of these.",
        ["all", "auxiliary"],
    )
    runs: Runs = about("The number of random splits.", 100)
    test_share: Annotated[float, Field(ge=0.01, le=0.5)] = about(
        "The share of sentences that a run holds out.", 0.1
    )
    words: Literal["content", "all"] = about(
        "The words whose signals count. `content` needs `stimuli.pos`.", "content"
    )
    width: Annotated[Count, Field(le=1000)] = about("The convolution's number of channels.", 10)
    max_steps: Count = about("The most steps of gradient descent, if none stops it sooner.", 500)
    surprisal: FolderOrName | None = about(
        "For that baseline: a column of the stimuli, or a causal model. `null` leaves it out.",
        "openai-community/gpt2",
    )
    save: Variation | None = about(
        "The variation that is trained on every sentence and saved in `models/`, for "
        "`brainsweep predict`. `null` saves none.",
        "joint",
    )

    @model_validator(mode="after")
    def _known_signals(self) -> Self:
        for name in [*self.targets, *self.auxiliary]:
            if "+" in name or name in KEYWORDS:
                raise ValueError(f"{name!r} could be read as a variation. Give it another name")
        for name in self.auxiliary.keys() & self.targets:
            raise ValueError(f"{name!r} is a target and a group in auxiliary. Rename the group")
        for name in {c for group in self.auxiliary.values() for c in group} & set(self.targets):
            raise ValueError(f"{name!r} is a target, so take it out of auxiliary")
        for name in self.encoders:
            self.variations_of(name)
        if self.save and len(self.expanded([self.save], "save")) > 1:
            raise ValueError(f"save is {self.save!r}, which is several variations. Name one")
        return self

    def variations_of(self, encoder: str) -> dict[str, Signals]:
        own = self.encoders[encoder].variations
        setting = f"encoders.{encoder}.variations" if own else "variations"
        return self.expanded(own or self.variations, setting)

    def runs_of(self, encoder: str) -> int:
        return self.encoders[encoder].runs or self.runs

    def expanded(self, variations: list[str], setting: str) -> dict[str, Signals]:
        """Each variation's signals, by its name. A name lists its tasks in the study's order."""
        tasks, found = {name: [name] for name in self.targets} | self.auxiliary, {}
        for subset in (subset for one in variations for subset in self._subsets(one, setting)):
            for name in subset:
                if name not in tasks:
                    known = suggestion(name, [*tasks, *KEYWORDS])
                    raise ValueError(f"{setting} names {name!r}, which is no task. {known}")
            names = [name for name in tasks if name in subset]
            found["+".join(names)] = tuple(sorted({s for name in names for s in tasks[name]}))
        if not found:
            raise ValueError(f"{setting} is auxiliary, but no group is set there. Add one")
        return found

    def _subsets(self, variation: str, setting: str) -> Iterator[tuple[str, ...]]:
        count = len(self.targets)
        if variation == "all" and count > MOST_TARGETS_FOR_ALL:
            raise ValueError(
                f"{setting} is all, and {count} targets have {2**count - 1:,} subsets. "
                f"Keep {MOST_TARGETS_FOR_ALL} targets or fewer, or list the variations"
            )
        if variation == "joint":
            yield tuple(self.targets)
        elif variation == "auxiliary":
            yield from ((target, group) for group in self.auxiliary for target in self.targets)
        elif variation in KEYWORDS:
            for size in range(1, (count if variation == "all" else 1) + 1):
                yield from combinations(self.targets, size)
        else:
            yield tuple(name.strip() for name in variation.split("+"))
