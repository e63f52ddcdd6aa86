"""The study file's `brain` and `cleaning` sections."""

from typing import Annotated, Any, Literal, Self

from pydantic import field_validator, model_validator

from brainsweep.pipeline.sections import SEVERAL, Count, Location, Positive, Section, about

Names = Annotated[list[str], *SEVERAL]
_GOES_WITH = {
    "recordings": ("windows", "event", "log", "order", "passage_event", "task", "amplifier"),
    "epochs": ("windows",),
    "table": ("measures", "keys", "subject", "exclude"),
}


class Window(Section):
    start_ms: float = about("Where the window starts, from the word's onset.")
    stop_ms: float = about("Where it stops. A sample at exactly this time is outside it.")
    channels: Annotated[list[str], *SEVERAL] | None = about(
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


class Log(Section):
    path: Location = about(
        "A table with a row per word shown, such as PsychoPy's CSV. `{subject}` stands for the "
        "subject, and `{file}` for the recording's name without its suffix."
    )
    word: str | None = about("Its column of words. Without it, one called `word`, if any.", None)
    text: str | None = about("Its column that names the passage.", None)
    onset: str | None = about(
        "Its column of onsets in seconds. Without it, one called `onset`, if any. Where the "
        "recording has word triggers, they give the times and this column checks them.",
        None,
    )
    clock_start: str | None = about(
        "The trigger at which the log's clock reads 0. Without it, the recording's start.", None
    )


class Amplifier(Section):
    rate_hz: Positive | None = about("The sampling rate of a plain table of samples.", None)
    unit: Literal["V", "mV", "uV", "µV"] | None = about(
        "The unit of a plain table, or of an XDF stream that states none.", None
    )
    channels: Names | None = about("Every column's name, for a file that has none.", None)
    trigger: str | None = about(
        "The trigger channel. Without it, one called `trigger`, `status`, `marker` or the like.",
        None,
    )


class Brain(Section):
    recordings: Location | dict[str, Annotated[list[Location], *SEVERAL]] | None = about(
        "Continuous EEG: a glob, a BIDS folder, or a mapping of subject to a file or files.", None
    )
    event: Names | None = about(
        'The trigger or triggers of a word\'s onset; `"*"` matches anything. Without it, `word`.',
        None,
    )
    log: Log | None = about("A table of what was shown, for each recording or subject.", None)
    order: dict[str, Names] = about(
        "By subject, the passages read, in order. Needed where events do not show it.", {}
    )
    passage_event: Count | None = about(
        "The code that starts the stimuli's first passage. The next passage has one more.", None
    )
    task: str | None = about("The task to take from a BIDS folder that has several.", None)
    amplifier: Amplifier | None = about("What a recording's file does not say itself.", None)
    answers: Location | None = about(
        "Comprehension answers, with the columns `subject` and `correct`. "
        "A subject with half or fewer correct is left out.",
        None,
    )
    epochs: Location | dict[str, Location] | None = about(
        "Cleaned MNE epochs: a glob such as `eeg/*-epo.fif`, or a mapping of subject to file.", None
    )
    windows: dict[str, Window] = about(
        "With `recordings` or `epochs`: windows to add or redefine, by name. `null` removes one "
        "of the four: `full`, `early`, `late`, `baseline`.",
        {},
    )
    table: Location | None = about("A table with one row per word, or per subject and word.", None)
    measures: Annotated[list[str], *SEVERAL] | None = about(
        "With `table`: the columns that make a word's response.", None
    )
    keys: Annotated[list[str], *SEVERAL] | None = about(
        "With `table`: columns shared with the stimuli that identify a word. "
        "Without them, rows are matched in order.",
        None,
    )
    subject: str | None = about("With `table`: the column that names the subject.", None)
    exclude: str | None = about(
        "With `table`: a column that is true or 1 in the rows to leave out, such as artefacts.",
        None,
    )

    @field_validator("windows", mode="before")
    @classmethod
    def _beside_the_four(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {name: window for name, window in (WINDOWS | given).items() if window is not None}

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        sources = [source for source in _GOES_WITH if getattr(self, source)]
        if len(sources) != 1:
            raise ValueError("set exactly one of recordings, epochs and table")
        if not self.windows:
            raise ValueError("windows removes every window; keep at least one")
        for source, names in _GOES_WITH.items():
            for name in self.model_fields_set & set(names) - set(_GOES_WITH[sources[0]]):
                if getattr(self, name):
                    raise ValueError(f"{name} goes with {source}, not with {sources[0]}")
        return self


class Cleaning(Section):
    highpass_hz: Positive | None = about("The filter's lower edge. `null` for none.", 0.5)
    lowpass_hz: Positive | None = about("The filter's upper edge. `null` for none.", 30.0)
    rate_hz: Positive | None = about("The rate to resample to. `null` keeps each file's.", 250.0)
    find_bad_channels: bool = about("Look for flat, loud and uncorrelated channels.", True)
    bad_channels: dict[str, Names] = about("Bad channels by subject, beside those found.", {})
    interpolate: bool = about("Rebuild bad channels by spherical splines.", True)
    ica: bool = about("Remove eye and muscle components.", True)
    reference: Names | None = about(
        "`average`, or channels such as `[M1, M2]`. `null` keeps the recording's.", ["average"]
    )
    start_ms: float = about("Where an epoch starts, from the word's onset.", -200.0)
    stop_ms: float = about("Where it stops.", 1500.0)
    baseline: bool = about("Subtract each epoch's mean up to the onset.", True)
    reject_uv: Positive | None = about(
        "Reject an epoch whose range on any channel, once clean, is above this many µV.", 250.0
    )
    montage: str | None = about(
        "The name of one of MNE's montages. Without it, the file's positions, or else 10-05.", None
    )
    rename: dict[str, str] = about("New names for channels, such as `{EXG1: M1}`.", {})
    eog: Names | None = about("Eye channels, beside those with EOG in their name.", None)
    ignore: Names | None = about("Channels that are neither EEG nor EOG.", None)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.highpass_hz and self.lowpass_hz and self.highpass_hz >= self.lowpass_hz:
            raise ValueError("highpass_hz must be below lowpass_hz")
        if self.lowpass_hz and self.rate_hz and 2 * self.lowpass_hz >= self.rate_hz:
            raise ValueError("lowpass_hz must be below half of rate_hz")
        if not -10_000 <= self.start_ms < self.stop_ms <= 10_000:
            raise ValueError("start_ms must be below stop_ms, and both within 10 s of the onset")
        if self.baseline and self.start_ms >= 0:
            raise ValueError("a baseline needs a start_ms below 0; or set baseline to false")
        return self
