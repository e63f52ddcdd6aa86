"""Each subject's page of cleaning: what was checked and removed, and the ERPs before and after."""

import io
from base64 import b64encode
from collections import Counter
from typing import TYPE_CHECKING, Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure

from brainsweep.pipeline.report.figures import STYLE
from brainsweep.pipeline.store import Store

if TYPE_CHECKING:  # it imports MNE, which a study without EEG need not wait for
    from brainsweep.pipeline.stages.eeg import EegStage

MAPS_ACROSS = 8


def quality_pages(stage: "EegStage", store: Store) -> list[dict[str, Any]]:
    pages = []
    for session, record in stage.cleaned():
        name = f"{stage.stored_as(session)}.png"
        if not (picture := store.read(name) or b"").endswith(b"IEND\xaeB`\x82"):
            picture = _drawn(record)
            store.write(name, picture)
        pages.append(
            record
            | {"session": session, "kept": len(record["items"])}
            | {"rejected": Counter(record["rejected"].values())}
            | {"picture": "data:image/png;base64," + b64encode(picture).decode()}
        )
    return pages


def _drawn(record: dict[str, Any]) -> bytes:
    rows = -(-len(record["removed"]) // MAPS_ACROSS)
    with mpl.rc_context(STYLE):
        figure = Figure(figsize=(9, 2.4 + 1.4 * rows), layout="constrained")
        grid = figure.add_gridspec(1 + rows, MAPS_ACROSS, height_ratios=[1.7] + [1] * rows)
        halves = {"before": grid[0, : MAPS_ACROSS // 2], "after": grid[0, MAPS_ACROSS // 2 :]}
        for name, place in halves.items():
            panel = figure.add_subplot(place, title=f"ERP {name}", xlabel="ms", ylabel="µV")
            panel.axvline(0, color="0.85", linewidth=0.8)
            for channel, trace in zip(record["channels"], record[name], strict=True):
                panel.plot(
                    record["ms"], trace, color="C1" if channel in record["bad"] else "C0", lw=0.5
                )
        for index, component in enumerate(record["removed"]):
            panel = figure.add_subplot(grid[1 + index // MAPS_ACROSS, index % MAPS_ACROSS])
            _scalp(panel, np.array(record["places"]), np.array(component["pattern"]))
            panel.set_title(component["kind"], loc="center", fontsize=9)
        stream = io.BytesIO()
        figure.savefig(stream, format="png", dpi=100, metadata={"Software": None})
    return stream.getvalue()


def _scalp(panel: Any, places: np.ndarray, pattern: np.ndarray) -> None:
    """Seen from above, nose up."""
    across, forward = (
        (places - (places.max(axis=0) + places.min(axis=0)) / 2) / np.ptp(places) * 1.8
    ).T
    signed = pattern * np.sign(pattern[abs(pattern).argmax()])
    if len(places) > 3 and np.ptp(across) > 0.1:
        panel.tricontourf(across, forward, signed, np.linspace(-1.01, 1.01, 22), cmap="RdBu_r")
    turn = np.linspace(0, 2 * np.pi, 60)
    panel.plot(
        np.cos(turn) * 0.9, np.sin(turn), "0.3", [-0.12, 0, 0.12], [1, 1.15, 1], "0.3", lw=0.8
    )
    panel.plot(across, forward, "k.", markersize=1.5)
    panel.set(aspect="equal")
    panel.set_axis_off()
