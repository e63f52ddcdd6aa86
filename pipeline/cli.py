"""The command line. Each command imports what it needs, so that `--help` answers at once."""

import io
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from brainsweep.errors import UserError

app = typer.Typer(
    help="Are a language model's most brain-like layers the ones it needs most?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="The study's YAML file.")]
Output = Annotated[
    str | None, typer.Option(help="Where results go, instead of the study's output.")
]
Debug = Annotated[bool, typer.Option("--debug", help="Run in this process, without Ray.")]
Device = Annotated[str, typer.Option(metavar="auto|cpu|cuda", help="Where models run.")]


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"brainsweep {version('brainsweep')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def run(
    study: StudyFile,
    only: Annotated[
        str | None, typer.Option(help="Some of the stages: eeg,rsa,sweep,link,erp,report.")
    ] = None,
    address: Annotated[
        str | None, typer.Option(help="A running Ray cluster, such as 'auto'.")
    ] = None,
    debug: Debug = False,
    workers: Annotated[int | None, typer.Option(help="The most workers at once.")] = None,
    device: Device = "auto",
    output: Output = None,
) -> None:
    """Run a study, reusing whatever its output already holds."""
    from brainsweep.pipeline.execution import Options
    from brainsweep.pipeline.runner import carry_out

    carry_out(study, output, only, Options(address, debug, workers, device))


@app.command()
def check(study: StudyFile, output: Output = None) -> None:
    """Check every input and show the work to do. Loads no weights."""
    from brainsweep.pipeline.overview import show_plan
    from brainsweep.pipeline.plan import Plan

    show_plan(Plan(study, output))


@app.command()
def status(
    output: Annotated[str, typer.Argument(help="A study's output, or its YAML file.")] = "results",
) -> None:
    """Show what is done, running and failed."""
    from brainsweep.pipeline.status import show_status
    from brainsweep.pipeline.store import Store
    from brainsweep.pipeline.study_file import load_study

    show_status(Store(load_study(output).output if output.endswith((".yaml", ".yml")) else output))


@app.command()
def init(study: StudyFile = Path("study.yaml")) -> None:
    """Write a commented study file to start from."""
    from brainsweep.pipeline.demo.files import write_template

    write_template(study)
    print(f"Wrote {study}. Point it at your files, then: brainsweep check {study}")


@app.command()
def schedule(
    study: StudyFile,
    file: Annotated[Path, typer.Argument(help="Where to write it.")] = Path("schedule.csv"),
) -> None:
    """Write a PsychoPy conditions file that presents the study's stimuli."""
    from brainsweep.pipeline.eeg.schedule import FIRST_PASSAGE, WORD, write_schedule
    from brainsweep.pipeline.study_file import load_study

    write_schedule(load_study(study), file)
    print(f"Wrote {file}. Its recordings need event: {WORD} and passage_event: {FIRST_PASSAGE}.")


@app.command()
def surprisal(
    study: StudyFile,
    file: Annotated[Path, typer.Argument(help="The new stimuli.")] = Path("words-surprisal.csv"),
    model: Annotated[str, typer.Option(help="A causal model.")] = "openai-community/gpt2",
    device: Device = "auto",
) -> None:
    """Copy the study's stimuli, with each word's surprisal as a further column."""
    from brainsweep.pipeline.study_file import load_study
    from brainsweep.pipeline.surprisal import write_surprisal

    write_surprisal(load_study(study), file, model, device)
    print(f"Wrote {file}. Name it in stimuli.path, and set rsa.confounds to [surprisal].")


@app.command()
def sheet(
    study: StudyFile,
    file: Annotated[Path, typer.Argument(help="Where to write it.")] = Path("ratings.xlsx"),
    output: Output = None,
) -> None:
    """Write a blinded, shuffled sheet of stored summaries for people to rate."""
    from brainsweep.pipeline.plan import Plan
    from brainsweep.pipeline.ratings.sheet import write_sheet

    count = write_sheet(Plan(study, output, with_brain=False), file)
    print(f"Wrote {file}, with {count} summaries. Give each rater a copy.")
    print("When they are filled, name them in ratings.sheets and run the study again.")


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(help="Where to write it.")] = Path("brainsweep-demo"),
    debug: Debug = False,
    device: Device = "auto",
) -> None:
    """Write a small study with simulated EEG, and run it."""
    from brainsweep.pipeline import runner
    from brainsweep.pipeline.demo.files import write_demo
    from brainsweep.pipeline.execution import Options

    runner.carry_out(write_demo(folder), None, None, Options(debug=debug, device=device))


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(help="A folder in a study's OUTPUT/models/.")],
    text: Annotated[Path, typer.Argument(help="A .txt file, or a table with a row per word.")],
    file: Annotated[Path, typer.Argument(help="Where to write them.")] = Path("predicted.csv"),
    passage: Annotated[
        str | None, typer.Option(help="The table's column that names passages, if not `text`.")
    ] = None,
    device: Device = "auto",
) -> None:
    """Give each word of a new text its predicted ERP components."""
    from brainsweep.pipeline.erp.prediction import write_predictions

    print(write_predictions(model, text, file, passage, device))


@app.command()
def pretrain(
    texts: Annotated[list[Path], typer.Argument(help="Text files, a paragraph to a line.")],
    output: Annotated[Path, typer.Option(help="A new folder for the two models.")] = Path("lstm"),
    epochs: Annotated[int, typer.Option(min=1, help="Passes over the text.")] = 4,
    embedding: Annotated[int, typer.Option(min=1, help="The embedding's width.")] = 128,
    hidden: Annotated[int, typer.Option(min=1, help="The inner layers' width.")] = 256,
    vocabulary: Annotated[int, typer.Option(min=10, help="The most tokens to know.")] = 10_000,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Of weights and dropout.")] = 0,
    device: Device = "auto",
) -> None:
    """Train a forward and a backward LSTM on your own text, as encoders for `erp`."""
    from brainsweep.actors.erp.pretraining import Recipe
    from brainsweep.pipeline.erp.corpus import pretrain_pair

    pretrain_pair(texts, output, Recipe(vocabulary, embedding, hidden, epochs, seed), device)
    print(f"In a study: forward_lstm: {output / 'forward'}, backward_lstm: {output / 'backward'}")


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a scheduler's stop is a Ctrl-C
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="brainsweep")
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
