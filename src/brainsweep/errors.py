"""The one exception that the command line shows without a traceback."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """A fault that the user can mend. Its message names the place, the value and the next step."""


def suggestion(name: str, allowed: Iterable[str], most: int = 20) -> str:
    """A sentence or two that offer the nearest valid name and list the others."""
    names = list(allowed)
    nearest = difflib.get_close_matches(name, names, n=1)
    listed = ", ".join(names[:most]) + (", …" if len(names) > most else "")
    return (f"Did you mean {nearest[0]!r}? " if nearest else "") + f"Choose from: {listed}."
