"""Each subject's page of cleaning: what was checked and removed, and the ERPs before and after."""

from base64 import b64encode
from collections import Counter
from typing import TYPE_CHECKING, Any

from brainsweep.pipeline.digests import digest
from brainsweep.pipeline.store import Store

if TYPE_CHECKING:  # it imports MNE, which a study without EEG need not wait for
    from brainsweep.pipeline.eeg.stage import EegStage


def quality_pages(stage: "EegStage", store: Store) -> list[dict[str, Any]]:
    pages = []
    for session, record in stage.cleaned():
        name = f"store/eeg/pictures/{digest(record)}.png"
        if not (picture := store.read(name) or b"").endswith(b"IEND\xaeB`\x82"):
            from brainsweep.pipeline.report.quality_figure import drawn  # Matplotlib is slow

            picture = drawn(record)
            store.write(name, picture)
        pages.append(
            record
            | {"session": session, "kept": len(record["items"])}
            | {"rejected": Counter(record["rejected"].values())}
            | {"picture": "data:image/png;base64," + b64encode(picture).decode()}
        )
    return pages
