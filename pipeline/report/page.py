"""One self-contained HTML file, and its figures beside it."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import jinja2
import pyarrow as pa
from matplotlib.figure import Figure

from brainsweep.pipeline.report import figures
from brainsweep.pipeline.report.quality import quality_pages
from brainsweep.pipeline.stats.link import paired_curves
from brainsweep.pipeline.store import Store

if TYPE_CHECKING:
    from brainsweep.pipeline.stages.eeg import EegStage

FIGURES = ("rsa_by_layer", "drop_by_layer", "rsa_against_drop")
NAMED_AT_MOST = 12


def write_report(
    store: Store, tables: Mapping[str, pa.Table], record: Mapping[str, Any], eeg: "EegStage | None"
) -> None:
    rows = {name: table.to_pylist() for name, table in tables.items() if name != "components"}
    drawings: dict[str, Callable[[], Figure]] = {}
    if "rsa" in tables:
        drawings["rsa_by_layer"] = lambda: figures.rsa_by_layer(tables["rsa"])
    if any(row["layer"] for row in rows.get("sweep", ())):
        drawings["drop_by_layer"] = lambda: figures.drop_by_layer(tables["sweep"])
    if rows.get("link"):
        curves = list(paired_curves(tables["rsa"], tables["sweep"]))
        window = next((c.window for c in curves if c.window == "full"), curves[0].window)
        shown = [c for c in curves if c.window == window]
        drawings["rsa_against_drop"] = lambda: figures.rsa_against_drop(shown)
    images = {}
    for name in FIGURES:
        if name in drawings:
            svg = figures.as_svg(drawings[name])
            store.write(f"figures/{name}.svg", svg)
            images[name] = "data:image/svg+xml;base64," + b64encode(svg).decode()
        else:
            store.remove(f"figures/{name}.svg")
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("brainsweep.pipeline.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["number"] = _number
    templates.globals["lesion_label"] = figures.lesion_label
    page = templates.get_template("report.html").render(
        record=record,
        images=images,
        quality=quality_pages(eeg, store) if eeg else [],
        peaks=_peaks(rows.get("rsa", [])),
        sweep=rows.get("sweep", []),
        link=rows.get("link", []),
        left_out=_left_out(rows["left_out"]),
    )
    store.write("report.html", page.encode())


def _number(value: float | None, digits: int = 3) -> str:
    if value is None:
        return "–"
    text = f"{value:.{digits}f}" if abs(value) < 1e6 else f"{value:.1e}"
    return text.replace("-", "−") if float(text) else text.lstrip("-")


def _peaks(rsa: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """For each model and window, the trained layer with the highest mean over subjects."""
    scores: dict[tuple[str, str], dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in rsa:
        if row["weights"] == "trained" and row["score"] is not None:
            scores[row["model"], row["window"]][row["layer"]].append(row["score"])
    peaks = []
    for (model, window), by_layer in scores.items():
        score, layer = max((sum(own) / len(own), layer) for layer, own in by_layer.items())
        found = {"layer": layer, "score": score, "subjects": len(by_layer[layer])}
        peaks.append({"model": model, "window": window, **found})
    return peaks


def _left_out(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    groups: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for row in rows:
        if row["stage"] == "answers":
            groups["the subjects", row["reason"]][row["subject"]] = None
        elif row["stage"] == "rsa":
            groups[f"subject {row['subject']}", row["reason"]][f"{row['word']} ({row['item']})"] = (
                None
            )
        else:
            groups[f"model {row['model']}", row["reason"]][f"document {row['doc']}"] = None
    return [
        {
            "whose": whose,
            "reason": reason,
            "count": len(names),
            "names": list(names)[:NAMED_AT_MOST],
        }
        for (whose, reason), names in groups.items()
    ]
