"""Are a language model's most brain-like layers the ones it needs most?"""

from typing import TYPE_CHECKING, Any

from brainsweep.errors import UserError

if TYPE_CHECKING:
    from brainsweep.kernels.api import rsa, rsa_permutations
    from brainsweep.pipeline.runner import run

__all__ = ["UserError", "rsa", "rsa_permutations", "run"]

_HOMES = {"rsa": "kernels.api", "rsa_permutations": "kernels.api", "run": "pipeline.runner"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `--help` and GPU hosts do not pay for what they never call."""
    from importlib import import_module

    if name not in _HOMES:
        raise AttributeError(f"module 'brainsweep' has no attribute {name!r}")
    return getattr(import_module(f"brainsweep.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
