"""The report's figures. Colours are Okabe and Ito's, which colour-blind readers can tell apart."""

import io
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from brainsweep.pipeline.stats.link import Curves

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
STYLE: Any = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "font.size": 9,
    "legend.frameon": False,
    "lines.markersize": 4,
    "svg.fonttype": "none",
    "svg.hashsalt": "brainsweep",
    "font.sans-serif": ["Helvetica", "Arial", "DejaVu Sans"],
    "text.parse_math": False,
}
PANELS_ACROSS = 4


def as_svg(draw: Callable[[], Figure]) -> bytes:
    with mpl.rc_context(STYLE):
        stream = io.BytesIO()
        draw().savefig(stream, format="svg", metadata={"Date": None, "Creator": None})
    return stream.getvalue()


def lesion_label(manipulation: str, size: float | None) -> str:
    return manipulation if size is None else f"{manipulation} ×{size:g}"


def _panels(titles: Sequence[str], x: str, y: str, across: int) -> tuple[Figure, list[Any]]:
    across = min(across, PANELS_ACROSS, len(titles))
    down = -(-len(titles) // across)
    size = (min(10, 1 + 4.2 * across), 0.5 + 2.5 * down)
    figure = Figure(figsize=size, layout="constrained")
    panels = [figure.add_subplot(down, across, n, title=t) for n, t in enumerate(titles, 1)]
    for index, panel in enumerate(panels):
        panel.set(xlabel=x, ylabel="" if index % across else y)
        panel.xaxis.set_major_locator(MaxNLocator(7 if x == "layer" else 4, integer=x == "layer"))
    return figure, panels


def _legend(figure: Figure, panels: Sequence[Any]) -> None:
    entries = {t: h for p in panels for h, t in zip(*p.get_legend_handles_labels(), strict=True)}
    if entries:
        figure.legend(entries.values(), entries, loc="outside upper right", ncols=4)


def _groups(
    table: pa.Table, *columns: str
) -> Iterator[tuple[tuple[Any, ...], list[dict[str, Any]]]]:
    groups: dict[tuple[Any, ...], list[dict[str, Any]]] = {}
    for row in table.to_pylist():
        groups.setdefault(tuple(row[column] for column in columns), []).append(row)
    yield from groups.items()


def _column(rows: list[dict[str, Any]], name: str) -> np.ndarray:
    return np.array([row[name] for row in rows], dtype=float)


def rsa_by_layer(rsa: pa.Table) -> Figure:
    groups = dict(_groups(rsa, "model", "window"))
    windows = len(pc.unique(rsa["window"]))
    titles = [f"{model}, {window}" for model, window in groups]
    figure, panels = _panels(titles, "layer", "RSA (Spearman's ρ)", windows if windows > 1 else 3)
    first: dict[str, Any] = {}
    for panel, ((model, _), rows) in zip(panels, groups.items(), strict=True):
        if first.setdefault(model, panel) is not panel:
            panel.sharey(first[model])
        panel.axhline(0, color="0.85", linewidth=0.8)
        for weights in dict.fromkeys(row["weights"] for row in rows):
            own = [row for row in rows if row["weights"] == weights]
            layers = np.unique(_column(own, "layer"))
            scores = _column(own, "score").reshape(len(layers), -1)  # (layers, subjects)
            mean, trained = scores.mean(axis=1), weights == "trained"
            colour, label = (COLOURS[0], "trained") if trained else ("0.5", "untrained")
            panel.plot(layers, mean, "o-" if trained else "--", color=colour, label=label)
            if scores.shape[1] > 1:
                error = scores.std(axis=1, ddof=1) / scores.shape[1] ** 0.5
                panel.fill_between(
                    layers, mean - error, mean + error, color=colour, alpha=0.2, lw=0
                )
    _legend(figure, panels)
    return figure


def drop_by_layer(sweep: pa.Table) -> Figure:
    layered = sweep.filter(pc.field("layer").is_valid())
    models = pc.unique(layered["model"]).to_pylist()
    figure, panels = _panels(models, "layer", "drop in ROUGE-1", 3)
    colours: dict[str, str] = {}
    for (model, manipulation, size, _), rows in _groups(
        layered, "model", "manipulation", "size", "seed"
    ):
        panel, label = panels[models.index(model)], lesion_label(manipulation, size)
        colour = colours.setdefault(label, COLOURS[len(colours) % len(COLOURS)])
        layers, low, high = (
            _column(rows, c) for c in ("layer", "rouge1_drop_low", "rouge1_drop_high")
        )
        panel.plot(layers, _column(rows, "rouge1_drop"), "o-", color=colour, label=label)
        panel.fill_between(layers, low, high, color=colour, alpha=0.15, lw=0)
    for panel in panels:
        panel.axhline(0, color="0.85", linewidth=0.8, zorder=0)
    _legend(figure, panels)
    return figure


def rsa_against_drop(curves: Sequence[Curves]) -> Figure:
    titles = [f"{c.model}, {c.window}, {lesion_label(c.manipulation, c.size)}" for c in curves]
    across = len({(c.manipulation, c.size) for c in curves})
    figure, panels = _panels(titles, "RSA (Spearman's ρ)", "drop in ROUGE-1", max(2, across))
    for panel, c in zip(panels, curves, strict=True):
        panel.plot(c.rsa, c.drops["rouge1"], "o")
        panel.margins(0.12)
        for layer, x, y in zip(c.layers, c.rsa, c.drops["rouge1"], strict=True):
            panel.annotate(str(layer), (x, y), (4, 3), textcoords="offset points", fontsize=8)
    return figure
