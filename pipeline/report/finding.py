"""The three sentences that open the report. They are about the headline test."""

from collections.abc import Mapping, Sequence
from typing import Any

from brainsweep.pipeline.report import wording
from brainsweep.pipeline.report.wording import counted, number, p_value
from brainsweep.pipeline.stats.verdict import Evidence

Row = dict[str, Any]
UNTESTED = "The link is untested, since this model has no results for {}."
VERDICTS = {
    "supported": "is supported",
    "not_separable_from_depth": "cannot be told apart from depth",
    "explained_by_confounds": "is explained by confounds",
    "no_link": "was not found",
    "too_little_data": "cannot be tested",
    None: "has not been tested",
}


def _about(rows: Sequence[Row], focus: Mapping[str, Any], *names: str) -> list[Row]:
    return [row for row in rows if all(row[name] == focus[name] for name in names)]


def sentences(focus: Mapping[str, Any], rows: Mapping[str, Sequence[Row]]) -> list[str]:
    peak = next(iter(_about(rows["peaks"], focus, "model", "window")), None)
    sweep, link = _about(rows["sweep"], focus, "model"), [r for r in rows["link"] if r["headline"]]
    if peak:
        first = [_similarity(peak), _confounds(peak, _about(rows["confounds"], focus, "window"))]
        return [
            *first,
            _link(link[0]) if link else UNTESTED.format("lesions of single layers"),
        ]
    if sweep:
        return [*_lesions(sweep, focus), UNTESTED.format("RSA")]
    return _prediction(rows["erp_pove"]) or ["There is no result for the headline test."]


def _evidence(peak: Row) -> Evidence:
    return Evidence(peak["p"], peak["p_partial"], peak["mean"], peak["partial"] or 0)


def _similarity(peak: Row) -> str:
    text = (
        f"Layer {peak['layer']} of {peak['model']} is its most brain-like, with an RSA of "
        f"{number(peak['mean'])} in the window “{peak['window']}”"
    )
    if peak["p"] is None:
        return text + "."
    better = "does better" if _evidence(peak).above_null else "does no better"
    return f"{text}, and the model {better} than with mismatched data ({p_value(peak['p'], 'p')})."


def sentence_ends_matter(peak: Row) -> bool:
    without = peak["no_sentence_ends"]
    return _evidence(peak).above_null and without is not None and without < peak["mean"] / 2


def _confounds(peak: Row, confounds: Sequence[Row]) -> str:
    if peak["partial"] is None or peak["p_partial"] is None:
        return "RSA with the confounds removed is not available."
    evidence, alone, ends = _evidence(peak), "", ""
    if not evidence.above_null:
        opening = "Confounds were checked too"
    elif not evidence.beyond_confounds:
        opening = "But confounds explain this"
    elif peak["partial"] < peak["mean"] / 2:
        opening = "Confounds explain most of this, but not all"
    else:
        opening = "Most of this survives the confounds"
    if top := max(confounds, key=lambda row: row["score"], default=None):
        name = wording.confound(top["confound"])
        alone = f"the strongest, {name}, scores {number(top['score'])} alone; "
    if sentence_ends_matter(peak):
        ends = f"{number(peak['no_sentence_ends'])} without sentence-final words, and "
    left = f"{number(peak['partial'])} ({p_value(peak['p_partial'], 'p')})"
    return f"{opening}: {alone}the highest RSA is {ends}{left} with all confounds removed."


def _link(row: Row) -> str:
    lesion = wording.lesion(row["manipulation"], row["size"])
    found = "" if row["rho"] is None else f"; ρ = {number(row['rho'], 2)}, {p_value(row['p'], 'p')}"
    draw = ", from one draw of noise" * (row["n_draws"] == 1)
    return (
        f"A link between RSA and the drop in {wording.metric(row['metric'])} "
        f"{VERDICTS[row['verdict']]} ({lesion} lesions{draw}{found}): {row['reason']}."
    )


def _with_interval(row: Row, name: str) -> str:
    low, high = row[f"{name}_low"], row[f"{name}_high"]
    interval = "" if low is None else f" (95% interval {number(low)} to {number(high)})"
    return number(row[name]) + interval


def _lesions(sweep: Sequence[Row], focus: Mapping[str, Any]) -> list[str]:
    intact, name, drop = sweep[0], wording.metric(focus["metric"]), f"{focus['metric']}_drop"
    first = (
        f"Intact, {intact['model']} scores {number(intact[focus['metric']])} in {name} on "
        f"{counted(intact['n_docs'], 'document')}."
    )
    own = [r for r in _about(sweep, focus, "manipulation", "size") if r[drop] is not None]
    if not own:
        return [first, "No lesioned variant has a score."]
    worst = max(own, key=lambda row: (row["layer"] is not None, row[drop]))
    return [
        first,
        f"It loses most under {worst['variant']}: {_with_interval(worst, drop)}.",
    ]


def _prediction(pove: Sequence[Row]) -> list[str]:
    """Of the variation that each run chose without its test sentences, over all the targets."""
    overall = [row for row in pove if row["target"] is None] or pove
    chosen = [row for row in overall if row["predictor"] == "chosen" and row["pove"] is not None]
    if not chosen:
        return []
    best = max(chosen, key=lambda row: (row["n_runs"], row["pove"]))  # fewer runs are other splits
    [position] = _about(overall, best | {"predictor": "position"}, "predictor", "target")
    return [
        f"Over {counted(best['n_runs'], 'run')}, the best encoder, {best['encoder']}, "
        f"explains {number(best['pove'])} of the variance of "
        f"{best['target'] or 'the targets, on average,'} in held-out sentences.",
        f"Length, frequency and position alone explain {number(position['pove'])}, and without "
        f"sentence-final words the encoder explains {number(best['pove_nonfinal'])}.",
        f"Its lead over ridge regression on the same features is "
        f"{_with_interval(best, 'over_ridge')}.",
    ]
