"""What `check` prints."""

import os
from collections import Counter

import psutil
from rich.console import Console
from rich.table import Table

from brainsweep.pipeline.plan import Plan

START_UP = 15  # seconds, for Ray and a model


def show_plan(plan: Plan) -> None:
    console = Console(highlight=False, markup=False, emoji=False)
    table = Table("part", "work", box=None, pad_edge=False)
    for heading in ("stored", "to do", "memory", "time"):
        table.add_column(heading, justify="right")
    parts, machine = plan.progress(), psutil.virtual_memory().total
    for part in parts:
        left = part.total - part.stored
        seconds = START_UP + part.cost * left / part.total / (os.cpu_count() or 1)
        needs = (f"{part.memory / 1e9:.1f} GB", _roughly(seconds)) if left else ()
        table.add_row(part.name, part.work, f"{part.stored:,}", f"{left:,}", *needs)
    console.print(table)
    lines = ["", "Memory is one worker's. Time is a rough guess for this machine's CPUs alone."]
    lines += [
        f"{part.name} may not fit in this machine's {machine / 1e9:.0f} GB."
        for part in parts
        if part.memory > machine and part.stored < part.total
    ]
    lines += [f"Subject {name} is left out: {why}." for name, why in plan.excluded.items()]
    lines += [f"{s.name}: {s.joined}" for s in (plan.eeg.sessions if plan.eeg else ())]
    if words := plan.words:
        lines.append(f"Passages: {len(words.spans):,}. Sentences: {words.ends_sentence.sum():,}.")
    if plan.rsa:
        rows = list(plan.rsa.left_out())
        lines += [f"Note: {row['reason']}." for row in rows if row["stage"] == "confounds"]
        gaps = {(row["subject"], row["item"]): row["reason"] for row in rows if "item" in row}
        for reason, count in Counter(gaps.values()).items():
            lines.append(f"Words left out of RSA, over all subjects ({reason}): {count:,}.")
    for sweep in plan.sweeps:
        g = sweep.generation
        lines.append(
            f"{sweep.card.name}: {sweep.template!r}, num_beams {g.num_beams}, "
            f"{min(g.min_new_tokens, g.max_new_tokens)} to {g.max_new_tokens} new tokens, "
            f"{sweep.dtype or 'precision set by the first device'}."
        )
    lines.append(f"The study is valid. Results go to {plan.store.location}.")
    console.print("\n".join(lines), soft_wrap=True)


def _roughly(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{round(seconds, -1):.0f} s"
