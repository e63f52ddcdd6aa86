"""What each run notes in its output, and what `brainsweep status` makes of it."""

import time
import uuid
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from rich.console import Console
from rich.table import Table

from brainsweep.actors.jobs import Job
from brainsweep.errors import UserError
from brainsweep.pipeline.stages import Part
from brainsweep.pipeline.store import Store

SILENT_SECONDS = 180  # a run on Ray writes far more often than this


class RunLog:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._name = f"store/runs/{time.time_ns()}-{uuid.uuid4().hex[:6]}.json"

    def write(self, state: str, parts: Sequence[Part], jobs: Sequence[Job]) -> None:
        running = {job.name: job.running for job in jobs if state == "running"}
        listed = [part._asdict() | {"running": running.get(part.name, 0)} for part in parts]
        self._store.write_json(self._name, {"state": state, "time": time.time(), "parts": listed})


def show_status(store: Store) -> None:
    """The latest run, after any earlier one that is still going."""
    notes = [note for name in store.list("store/runs", ".json") if (note := store.read_json(name))]
    if not notes:
        raise UserError(f"No run has written to {store.location}. Name a study's output.")
    console = Console(highlight=False, markup=False, emoji=False)
    for note in [*filter(_alive, notes[:-1]), notes[-1]]:
        console.print(_headline(note), soft_wrap=True)
        table = Table("part", box=None, pad_edge=False)
        for heading in ("done", "running", "to do"):
            table.add_column(heading, justify="right")
        for part in note["parts"]:
            running = part["running"] if _alive(note) else 0
            counts = (part["stored"], running, max(0, part["total"] - part["stored"] - running))
            table.add_row(part["name"], *(f"{count:,}" for count in counts))
        console.print(table)
        for part in note["parts"]:
            for failure in part["failures"]:
                console.print(f"{part['name']}: {failure}", soft_wrap=True)


def _alive(note: dict[str, Any]) -> bool:
    return note["state"] == "running" and time.time() - note["time"] < SILENT_SECONDS


def _headline(note: dict[str, Any]) -> str:
    age = timedelta(seconds=round(max(0, time.time() - note["time"])))
    if _alive(note):
        return f"Running, as of {age} ago."
    if note["state"] == "running":
        return f"Silent for {age}, so most likely killed. The same command goes on from here."
    when = datetime.fromtimestamp(note["time"]).astimezone()
    return f"At {when:%Y-%m-%d %H:%M %Z}, the latest run {note['state']}"
