"""The study file's settings. docs/study-file.md is generated from their descriptions."""

from collections.abc import Collection
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    model_validator,
)

from brainsweep.actors.lesions import MANIPULATIONS
from brainsweep.errors import suggestion
from brainsweep.kernels.measures import MEASURES
from brainsweep.kernels.rsm import Distance
from brainsweep.pipeline.eeg.settings import Brain, Cleaning
from brainsweep.pipeline.erp.settings import Erp
from brainsweep.pipeline.sections import (
    SEVERAL,
    Count,
    FolderOrName,
    Location,
    Positive,
    Section,
    Seed,
    about,
    unquoted,
)


def _one_of(kind: str, known: Collection[str]) -> AfterValidator:
    def check(name: str) -> str:
        if name not in known:
            raise ValueError(f"there is no such {kind}. {suggestion(name, known)}")
        return name

    return AfterValidator(check)


def _listed(names: Collection[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


Manipulation = Annotated[str, _one_of("manipulation", MANIPULATIONS)]


def _layer(value: Any) -> Any:
    value = unquoted(value)
    if value != "all" and not (type(value) is int and value >= 1):
        raise ValueError("a layer is a number from 1, or all")
    return value


class Stimuli(Section):
    path: Location = about(
        "A table with one row per word, in reading order, or a glob of `.txt` passages."
    )
    word: str = about("The column of words.", "word")
    text: str | None = about(
        "The column that names each word's passage, which is the model's context. "
        "Without it, a column called `text`, or else one passage.",
        None,
    )
    sentence: str | None = about(
        "The column that names each word's sentence. "
        "Without it, sentences end with a passage, and at punctuation that neither ends a title "
        "such as `Dr.` nor comes before a small letter.",
        None,
    )
    pos: str | None = about("The column of Penn or Universal part-of-speech tags.", None)
    frequency: str | None = about(
        "The column of log word frequencies. Without it, those of the wordfreq library.", None
    )
    language: str = about("The language of wordfreq's list, such as `de`.", "en")
    questions: Location | None = about(
        "For `brainsweep schedule`: a table with the columns `text`, `question` and `answer`.", None
    )


class Model(Section):
    checkpoint: FolderOrName = about("A name on the Hugging Face Hub, or a folder.")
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
    confounds: Annotated[list[str], *SEVERAL] | None = about(
        "Columns of the stimuli to control for, such as `surprisal`, beside the built-in ones.",
        None,
    )
    permutations: Annotated[int, Field(ge=100, le=100_000)] = about(
        "The number of mismatched orders that make the null, from 100 to 100,000.", 1000
    )
    preceding_words: Count = about(
        "In the context `no_later_word`, how many earlier words an encoder reads with each word.",
        32,
    )
    distance: Distance = about(
        "`cosine`, `correlation` or `euclidean`. One measure per word is always compared by its "
        "differences.",
        "cosine",
    )
    standardize: bool = about("Give each feature a mean of 0 and an SD of 1 first.", False)
    also: Annotated[list[Annotated[str, _one_of("measure", MEASURES)]], *SEVERAL] | None = about(
        f"Further measures, for the table `other_scores`: {_listed(MEASURES)}.", None
    )
    export: bool = about("Write the RSMs to `rsms/`, for rsatoolbox's `load_rdm`.", False)


class Sweep(Section):
    data: Location = about(
        "The test set: JSON Lines, CSV, Excel or Parquet. It may be a glob or `hf://datasets/…`."
    )
    id: str | None = about(
        "The column that names documents. Without it, a column called `id`, or else row numbers "
        "from 0.",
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
    models: Annotated[list[str], *SEVERAL] | None = about(
        "The models to lesion. Without it, all of them.", None
    )
    manipulations: Annotated[list[Manipulation], *SEVERAL] = about(
        f"Any of {_listed(MANIPULATIONS)}.", ["attention", "noise"]
    )
    layers: Annotated[list[Annotated[Any, AfterValidator(_layer)]], *SEVERAL] | None = about(
        "Layer numbers from 1, and `all` for all at once. Without it, each layer and `all`.", None
    )
    noise_sizes: Annotated[list[Positive], *SEVERAL] = about(
        "The noise's standard deviation, as a multiple of each matrix's own.", [0.5]
    )
    noise_seeds: Annotated[list[Seed], *SEVERAL] | None = about(
        "One draw of noise for each seed. Without it, the study's seed.", None
    )


class Link(Section):
    model: str | None = about("Without it, the first that is lesioned.", None)
    window: str | None = about("Without it, `full`, or else the first but `baseline`.", None)
    manipulation: Manipulation | None = about(
        "Without it, `attention`, or else the first. Of noise, the first size counts.", None
    )
    metric: Literal["rouge1", "rouge2", "rougeL"] = about("The score whose drop counts.", "rouge1")


class Ratings(Section):
    sheets: Location | None = about("The filled sheets: a glob, with a file for each rater.", None)
    documents: Count = about("The number of articles that `brainsweep sheet` takes.", 10)
    models: Annotated[list[str], *SEVERAL] | None = about(
        "The models whose summaries it takes. Without it, all that are lesioned.", None
    )
    manipulation: Manipulation | None = about(
        "The lesion whose summaries it takes. Without it, that of the headline test.", None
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
    cleaning: Cleaning = about("How `brain.recordings` are cleaned.", {})
    models: dict[str, Model] = about("The models of RSA and the sweep, by your own names.", {})
    rsa: Rsa = about("How layers are compared with brains.", {})
    sweep: Sweep | None = about("The lesions and their test set.", None)
    link: Link = about("The headline test of the link. Declare it before you run.", {})
    ratings: Ratings = about("People's ratings of the summaries.", {})
    erp: Erp | None = about("Prediction of ERP components from the words.", None)
    cluster: Cluster = about("How workers are placed. It changes no result.", {})

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if bool(self.stimuli) != bool(self.brain):
            raise ValueError("stimuli and brain go together; set both")
        if self.erp and not self.brain:
            raise ValueError("erp needs stimuli and brain")
        if self.models and self.brain and self.brain.table and not self.brain.measures:
            raise ValueError("brain.measures is missing. List the columns that RSA compares")
        if not self.models and (self.sweep or not self.erp):
            raise ValueError("models is missing. Name at least one")
        if not self.brain and not self.sweep:
            raise ValueError(
                "there is nothing to do: set stimuli and brain, or sweep, or all three"
            )
        if "cleaning" in self.model_fields_set and not (self.brain and self.brain.recordings):
            raise ValueError("cleaning goes with brain.recordings only")
        for name in (self.sweep and self.sweep.models) or ():
            if name not in self.models:
                raise ValueError(f"sweep.models names {name!r}. {suggestion(name, self.models)}")
        return self

    @model_validator(mode="after")
    def _names_known(self) -> Self:
        if "link" in self.model_fields_set and not (self.brain and self.sweep):
            raise ValueError("link needs stimuli, brain and sweep")
        if "ratings" in self.model_fields_set and not self.sweep:
            raise ValueError("ratings needs sweep")
        manipulations = self.sweep.manipulations if self.sweep else []
        for setting, names, known in (
            ("link.model", [self.link.model], self.lesioned),
            ("link.window", [self.link.window], self.windows),
            ("link.manipulation", [self.link.manipulation], manipulations),
            ("ratings.models", self.ratings.models or [], self.lesioned),
            ("ratings.manipulation", [self.ratings.manipulation], manipulations),
        ):
            for name in set(names) - {None, *known}:
                raise ValueError(f"{setting} names {name!r}. {suggestion(str(name), known)}")
        return self

    @property
    def lesioned(self) -> list[str]:
        return list(self.sweep.models or self.models) if self.sweep else []

    @property
    def windows(self) -> list[str]:
        if not self.brain:
            return []
        return ["measures"] if self.brain.table else list(self.brain.windows)

    @property
    def headline(self) -> dict[str, Any]:
        """The declared test, as a row of `link` names it. None for what the study lacks."""

        def first(given: str | None, usual: str, known: list[str]) -> str | None:
            return given or (usual if usual in known else next(iter(known), None))

        link, sweep = self.link, self.sweep
        windows = sorted(self.windows, key=lambda name: name == "baseline")
        lesion = first(link.manipulation, "attention", sweep.manipulations if sweep else [])
        return {
            "model": first(link.model, "", self.lesioned or list(self.models)),
            "window": first(link.window, "full", windows),
            "manipulation": lesion,
            "size": sweep.noise_sizes[0] if sweep and lesion == "noise" else None,
            "metric": link.metric,
        }
