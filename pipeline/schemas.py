"""The columns of the result tables. docs/results.md explains each."""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa

METRICS = ("rouge1", "rouge2", "rougeL")
_TEXT, _REAL, _WHOLE, _FLAG = pa.string(), pa.float64(), pa.int64(), pa.bool_()


def _columns(*groups: tuple[str, pa.DataType]) -> pa.Schema:
    return pa.schema([(name, kind) for names, kind in groups for name in names.split()])


def _each_metric(*endings: str) -> str:
    return " ".join(metric + ending for metric in METRICS for ending in endings)


_SUMMARY = (
    ("summary", _TEXT),
    (_each_metric("") + " nll", _REAL),
    ("n_tokens", _WHOLE),
    (_each_metric("_precision", "_recall"), _REAL),
    ("cut failed", _FLAG),
)
SHARD = _columns(("doc variant", _TEXT), *_SUMMARY)
SCHEMAS = {
    "rsa": _columns(
        ("model weights", _TEXT),
        ("layer", _WHOLE),
        ("subject window", _TEXT),
        ("score partial_score", _REAL),
        ("n_items", _WHOLE),
    ),
    "summaries": _columns(("model variant doc", _TEXT), *_SUMMARY),
    "sweep": _columns(
        ("model variant manipulation", _TEXT),
        ("layer", _WHOLE),
        ("size", _REAL),
        ("seed", _WHOLE),
        (_each_metric("", "_drop", "_drop_low", "_drop_high") + " perplexity", _REAL),
        ("n_docs n_cut n_failed", _WHOLE),
    ),
    "link": _columns(
        ("model window manipulation", _TEXT),
        ("size", _REAL),
        ("metric", _TEXT),
        ("n_layers", _WHOLE),
        ("rho p rho_given_perplexity rho_given_depth p_null", _REAL),
        ("verdict", _TEXT),
    ),
    "eeg": _columns(
        ("subject", _TEXT), ("n_onsets n_kept", _WHOLE), ("bad_channels removed", pa.list_(_TEXT))
    ),
    "components": _columns(
        ("subject", _TEXT),
        ("item", _WHOLE),
        ("word", _TEXT),
        ("ELAN LAN N400 EPNP P600 PNP", _REAL),
    ),
    "left_out": _columns(
        ("stage model subject window", _TEXT), ("item", _WHOLE), ("word doc reason", _TEXT)
    ),
}


def table(name: str, rows: Iterable[dict[str, Any]]) -> pa.Table:
    """A number that is undefined becomes null, never NaN."""
    listed, schema = list(rows), SCHEMAS[name]
    columns = [pa.array([r.get(f.name) for r in listed], f.type, from_pandas=True) for f in schema]
    return pa.Table.from_arrays(columns, schema=schema)
