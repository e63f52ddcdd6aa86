"""Refuses to build from a checkout whose links became text files: the wheel would be empty."""

from pathlib import Path

from setuptools import setup

for name in ("kernels", "actors", "pipeline"):
    if not (Path(__file__).parent / "src" / "brainsweep" / name).is_dir():
        raise SystemExit(
            f"src/brainsweep/{name} must be a link to the folder {name}/. "
            "Clone again with `git clone -c core.symlinks=true`."
        )

setup()
