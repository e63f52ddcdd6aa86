"""Short names for contents, from which stored results are keyed."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np


class Fingerprint(bytes):
    """Stands for some contents in `digest`, which then need not be at hand."""


def fingerprint(part: Any) -> Fingerprint:
    """Of bytes, a file's bytes, an array, or anything that JSON can hold."""
    if isinstance(part, Fingerprint):
        return part
    if isinstance(part, Path):
        with part.open("rb") as stream:
            return Fingerprint(hashlib.file_digest(stream, "sha256").digest())
    heading = b""
    if isinstance(part, np.ndarray):
        heading, part = f"{part.dtype}{part.shape}".encode(), np.ascontiguousarray(part).data
    elif not isinstance(part, bytes):
        part = json.dumps(part, sort_keys=True).encode()
    return Fingerprint(heading + hashlib.sha256(part).digest())


def digest(*parts: Any) -> str:
    return hashlib.sha256(b"".join(map(fingerprint, parts))).hexdigest()[:24]
