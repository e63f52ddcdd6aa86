"""Writes what users read: the tables, the report and run.json, all from the store."""

import logging
from collections.abc import Collection, Iterable
from itertools import chain
from typing import TYPE_CHECKING

import pyarrow as pa

from brainsweep.pipeline import schemas
from brainsweep.pipeline.plan import Plan
from brainsweep.pipeline.progress import Monitor
from brainsweep.pipeline.record import run_record
from brainsweep.pipeline.rsa.export import OWN_FILES, exported
from brainsweep.pipeline.sheets import append_csv
from brainsweep.pipeline.store import Store

if TYPE_CHECKING:
    from brainsweep.pipeline.results import Results

log = logging.getLogger("brainsweep")


def publish(
    plan: Plan, stages: Collection[str], monitor: Monitor, with_summaries: bool = False
) -> dict[str, pa.Table]:
    """Returns the tables."""
    from brainsweep.pipeline.results import Results  # SciPy's statistics load slowly

    def write() -> dict[str, pa.Table]:
        with monitor.timing("tables"):
            tables = _write_tables(results := Results(plan), with_summaries)
            _write_rsms(plan)
        if "report" in stages:
            from brainsweep.pipeline.report.page import write_report

            with monitor.timing("report"):
                write_report(results, run_record(plan, monitor))
        plan.store.write_json("run.json", run_record(plan, monitor))
        return tables

    tables = plan.store.alone(write)
    if "report" not in stages and plan.store.has("report.html"):
        log.info("The report and figures are of an earlier run. `--only report` renews them.")
    log.info(
        "Results: %s/%s", plan.store.location, "report.html" if "report" in stages else "tables"
    )
    return tables


def _write_tables(results: "Results", with_summaries: bool) -> dict[str, pa.Table]:
    """Every table is written anew or removed, so that none is left from other settings."""
    store, kept = results.plan.store, list(results.summaries()) if with_summaries else []
    before = {*store.list("tables", ".parquet"), *store.list("csv", ".csv")}
    written = _write_table(store, "summaries", kept if with_summaries else results.summaries())
    results.finish()
    for name, table in results.tables.items():
        written += _write_table(store, name, [table])
    for file in before.intersection(chain(*map(_files, schemas.SCHEMAS))).difference(written):
        store.remove(file)
    tables = results.tables | ({"summaries": pa.concat_tables(kept)} if kept else {})
    return {name: tables[name] for name in schemas.SCHEMAS if name in tables}


def _files(table: str) -> list[str]:
    return [f"tables/{table}.parquet", f"csv/{table}.csv"]


def _write_table(store: Store, name: str, parts: Iterable[pa.Table]) -> list[str]:
    """Returns the files that it wrote."""
    if (first := next(parts := iter(parts), None)) is None:
        return []
    parquet, csv = _files(name)
    with store.table_writer(parquet, first.schema) as out, store.writing(csv) as text:
        for part in chain([first], parts):
            out.write_table(part)
            append_csv(text, part, first=part is first)
    return [parquet, csv]


def _write_rsms(plan: Plan) -> None:
    stale = {name for name in plan.store.list("rsms", ".h5") if name.startswith(OWN_FILES)}
    for name, data in exported(plan.rsa) if plan.rsa else ():
        plan.store.write(name, data)
        stale.discard(name)
    for name in stale:
        plan.store.remove(name)
