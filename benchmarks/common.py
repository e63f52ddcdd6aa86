"""Timing and reporting, shared by the benchmarks."""

import os
import platform
import time
from pathlib import Path

SHARED = Path(os.environ.get("BRAINSWEEP_DATA") or Path(__file__).parents[2] / "shared")


def timed(work, repeats=1):
    """The best of the runs in seconds, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(title):
    print(f"\n## {title} ({platform.machine()}, {os.cpu_count()} cores)\n", flush=True)
