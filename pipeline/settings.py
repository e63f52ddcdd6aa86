"""The study file's settings. docs/study-file.md is generated from their descriptions."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from brainsweep.actors.lesions import MANIPULATIONS
from brainsweep.errors import suggestion


def _located(path: str, info: ValidationInfo) -> str:
    folder = (info.context or {}).get("folder", Path())
    return path if "://" in path else str(folder / Path(path).expanduser())


def _distinct(values: list[Any]) -> list[Any]:
    for index, value in enumerate(values):
        if value in values[:index]:
            raise ValueError(f"{value!r} is listed twice")
    return values


def _manipulation(name: str) -> str:
    if name not in MANIPULATIONS:
        raise ValueError(f"there is no such manipulation. {suggestion(name, MANIPULATIONS)}")
    return name


def _unquoted(value: Any) -> Any:
    return int(value) if isinstance(value, str) and value.isdecimal() else value


def _layer(value: Any) -> Any:
    value = _unquoted(value)
    if value != "all" and not (type(value) is int and value >= 1):
        raise ValueError("a layer is a number from 1, or all")
    return value


Location = Annotated[str, Field(min_length=1), AfterValidator(_located)]
Seed = Annotated[int, Field(ge=0, lt=2**32, strict=True), BeforeValidator(_unquoted)]
Count = Annotated[int, Field(ge=1, strict=True), BeforeValidator(_unquoted)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
_AS_LIST = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
_SEVERAL = (Field(min_length=1), _AS_LIST, AfterValidator(_distinct))


def about(text: str, default: Any = ...) -> Any:
    return Field(default, description=text)


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, validate_default=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {suggestion(str(key), cls.model_fields)}")
        return {} if given is None else given


class Stimuli(Section):
    path: Location = about("A table with one row per word, in reading order.")
    word: str = about("The column of words.", "word")
    text: str | None = about(
        "The column that names each word's passage, which is the model's context. "
        "Without it, a column called `text`, or else one passage.",
        None,
    )
    sentence: str | None = about(
        "The column that names each word's sentence. "
        "Without it, sentences end at punctuation and at the end of a passage.",
        None,
    )
    pos: str | None = about("The column of Penn or Universal part-of-speech tags.", None)
    frequency: str | None = about("The column of log word frequencies.", None)


class Window(Section):
    start_ms: float = about("Where the window starts, from the word's onset.")
    stop_ms: float = about("Where it stops. A sample at exactly this time is outside it.")
    channels: Annotated[list[str], *_SEVERAL] | None = about(
        "Its channels. Without them, every EEG channel that is not marked bad.", None
    )

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if not self.start_ms < self.stop_ms:
            raise ValueError("start_ms must be less than stop_ms")
        return self


def _window(start_ms: int, stop_ms: int, channels: str = "") -> Window:
    return Window(start_ms=start_ms, stop_ms=stop_ms, channels=channels.split() or None)


WINDOWS = {
    "full": _window(0, 1500),
    "early": _window(250, 450, "Cz C3 C4 CP1 CP2 Pz P3 P4"),
    "late": _window(500, 800, "C3 Cz C4 P3 Pz P4"),
    "baseline": _window(-200, 0),
}


class Brain(Section):
    epochs: Location | dict[str, Location] | None = about(
        "Cleaned MNE epochs: a glob such as `eeg/*-epo.fif`, or a mapping of subject to file.", None
    )
    windows: dict[str, Window] = about(
        "With `epochs`: windows to add or redefine, by name. `null` removes one of the four: "
        "`full`, `early`, `late`, `baseline`.",
        {},
    )
    table: Location | None = about("A table with one row per word, or per subject and word.", None)
    measures: Annotated[list[str], *_SEVERAL] | None = about(
        "With `table`: the columns that make a word's response, at least two.", None
    )
    keys: Annotated[list[str], *_SEVERAL] | None = about(
        "With `table`: columns shared with the stimuli that identify a word. "
        "Without them, rows are matched in order.",
        None,
    )
    subject: str | None = about("With `table`: the column that names the subject.", None)

    @field_validator("windows", mode="before")
    @classmethod
    def _beside_the_four(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {name: window for name, window in (WINDOWS | given).items() if window is not None}

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.epochs) == bool(self.table):
            raise ValueError("set exactly one of epochs and table")
        if self.table and len(self.measures or ()) < 2:
            raise ValueError("list at least two columns in measures: a cosine needs two numbers")
        if not self.windows:
            raise ValueError("windows removes every window; keep at least one")
        for name in ("windows",) if self.table else ("measures", "keys", "subject"):
            if name in self.model_fields_set and getattr(self, name):
                raise ValueError(f"{name} goes with {'epochs' if self.table else 'table'} only")
        return self


class Model(Section):
    checkpoint: str = about("A name on the Hugging Face Hub, or a folder.")
    revision: str | None = about("A branch, tag or commit on the Hub.", None)
    dtype: Literal["float32", "bfloat16"] | None = about(
        "The precision. Without it, RSA uses float32, and the sweep keeps the default of the "
        "device on which it first ran.",
        None,
    )
    prefix: str | None = about("Text before each article. Without it, the checkpoint's own.", None)
    prompt: str | None = about(
        "A template that holds `{document}` once. Decoder-only models need it for the sweep.", None
    )
    max_source_tokens: Count | None = about("Cut articles to this many tokens.", None)
    generation: dict[str, Any] = about("Generation settings to lay over the checkpoint's.", {})

    @field_validator("checkpoint")
    @classmethod
    def _folder_or_name(cls, name: str, info: ValidationInfo) -> str:
        path = Path(_located(name, info))
        return str(path.resolve()) if path.is_dir() or name.startswith((".", "/", "~")) else name

    @model_validator(mode="after")
    def _one_template(self) -> Self:
        if self.prompt is not None and self.prefix is not None:
            raise ValueError("set prefix or prompt, not both")
        if self.prompt is not None and self.prompt.count("{document}") != 1:
            raise ValueError("prompt must hold {document} exactly once")
        if "{document}" in (self.prefix or ""):
            raise ValueError("a template with {document} goes in prompt, not in prefix")
        return self


class Rsa(Section):
    unit: Literal["word", "token"] = about(
        "`word` takes the mean of a word's tokens. `token` gives each token its word's response.",
        "word",
    )
    untrained: Annotated[int, Field(ge=0, le=100)] = about(
        "The number of randomly initialised controls of each model.", 1
    )


class Sweep(Section):
    data: Location = about(
        "The test set: JSON Lines, CSV, Excel or Parquet. It may be a glob or `hf://datasets/…`."
    )
    id: str | None = about(
        "The column that names documents. Without it, a column called `id`, or else row numbers.",
        None,
    )
    document: str = about("The column of articles.", "article")
    reference: str = about("The column of reference summaries.", "reference")
    limit: Count | None = about("Take a seeded random sample of this many documents.", None)
    interval_width: Positive | None = about(
        "Stop, after at least 100 documents, once every drop's 95% interval is narrower than "
        "this. ROUGE runs from 0 to 1.",
        None,
    )
    models: Annotated[list[str], *_SEVERAL] | None = about(
        "The models to lesion. Without it, all of them.", None
    )
    manipulations: Annotated[list[Annotated[str, AfterValidator(_manipulation)]], *_SEVERAL] = (
        about(f"Any of {', '.join(f'`{m}`' for m in MANIPULATIONS)}.", ["attention", "noise"])
    )
    layers: Annotated[list[Annotated[Any, AfterValidator(_layer)]], *_SEVERAL] | None = about(
        "Layer numbers from 1, and `all` for all at once. Without it, each layer and `all`.", None
    )
    noise_sizes: Annotated[list[Positive], *_SEVERAL] = about(
        "The noise's standard deviation, as a multiple of each matrix's own.", [0.5]
    )
    noise_seeds: Annotated[list[Seed], *_SEVERAL] | None = about(
        "One draw of noise for each seed. Without it, the study's seed.", None
    )


class Cluster(Section):
    gpus_per_worker: Annotated[float, Field(ge=0.05, le=1)] = about(
        "Below 1, workers share a GPU and its memory, which suits small models.", 1.0
    )
    wait_minutes: Positive = about(
        "With `--address`: give up when no worker has been ready for this long.", 30.0
    )


class Study(Section):
    output: Location = about("Where results go: a folder, `s3://…` or `gs://…`.", "results")
    seed: Seed = about("Decides the sample of documents, the noise and untrained weights.", 0)
    note: str | None = about("A paragraph for the top of the report.", None)
    stimuli: Stimuli | None = about("The words that were read.", None)
    brain: Brain | None = about("The responses to them. RSA runs when this is set.", None)
    models: Annotated[dict[str, Model], Field(min_length=1)] = about("Models, by your own names.")
    rsa: Rsa = about("How layers are compared with brains.", {})
    sweep: Sweep | None = about("The lesions and their test set.", None)
    cluster: Cluster = about("How workers are placed. It changes no result.", {})

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if bool(self.stimuli) != bool(self.brain):
            raise ValueError("RSA needs both stimuli and brain")
        if not self.brain and not self.sweep:
            raise ValueError(
                "there is nothing to do: set stimuli and brain, or sweep, or all three"
            )
        for name in (self.sweep and self.sweep.models) or ():
            if name not in self.models:
                raise ValueError(f"sweep.models names {name!r}. {suggestion(name, self.models)}")
        return self
