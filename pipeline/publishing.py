"""Writes what users read: the tables, the report and run.json, all from the store."""

import logging
from collections.abc import Collection
from itertools import chain

import pyarrow as pa

from brainsweep.pipeline import schemas
from brainsweep.pipeline.plan import Plan
from brainsweep.pipeline.progress import Monitor
from brainsweep.pipeline.record import run_record

log = logging.getLogger("brainsweep")


def publish(plan: Plan, stages: Collection[str], monitor: Monitor) -> dict[str, pa.Table]:
    """Returns every table but `summaries`."""

    def write() -> dict[str, pa.Table]:
        with monitor.timing("tables"):
            tables = _write_tables(plan)
        if "report" in stages:
            from brainsweep.pipeline.report.page import write_report

            with monitor.timing("report"):
                write_report(plan.store, tables, run_record(plan, monitor), plan.eeg)
        plan.store.write_json("run.json", run_record(plan, monitor))
        return tables

    tables = plan.store.alone(write)
    log.info(
        "Results: %s/%s", plan.store.location, "report.html" if "report" in stages else "tables"
    )
    return tables


def _write_tables(plan: Plan) -> dict[str, pa.Table]:
    """Every table is written anew or removed, so that none is left from other settings."""
    store, summaries = plan.store, plan.summaries()
    if (first := next(summaries, None)) is None:
        store.remove("tables/summaries.parquet")
    else:
        with store.table_writer("tables/summaries.parquet", first.schema) as out:
            for part in chain([first], summaries):
                out.write_table(part)
    tables = plan.small_tables()
    if "rsa" in tables and "sweep" in tables:
        from brainsweep.pipeline.stats.link import link_table  # SciPy's statistics load slowly

        tables["link"] = link_table(tables["rsa"], tables["sweep"])
    for name in schemas.SCHEMAS:
        if name in tables:
            store.write_table(f"tables/{name}.parquet", tables[name])
        elif name != "summaries":
            store.remove(f"tables/{name}.parquet")
    return tables
