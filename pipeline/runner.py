"""Runs a study: compute what is missing, then publish tables and a report from the store."""

import logging
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

import pyarrow as pa

from brainsweep.errors import UserError, suggestion
from brainsweep.pipeline import schemas
from brainsweep.pipeline.execution import Executor, Options
from brainsweep.pipeline.plan import Plan
from brainsweep.pipeline.progress import Monitor
from brainsweep.pipeline.record import run_record
from brainsweep.pipeline.store import Tables

STAGES = ("rsa", "sweep", "link", "report")
log = logging.getLogger("brainsweep")


def run(
    study: str | Path,
    *,
    output: str | Path | None = None,
    only: str | Iterable[str] | None = None,
    address: str | None = None,
    debug: bool = False,
    workers: int | None = None,
    device: str = "auto",
) -> Mapping[str, pa.Table]:
    """Run a study file, reusing what its output holds, and return its tables by name.

    The options are those of `brainsweep run`. A fault in the study raises `UserError`. After
    Ctrl-C, the tables and the report cover the documents that are complete.
    """
    options, stages = Options(address, debug, workers, device), _stages(only)
    with Monitor() as monitor:
        with monitor.timing("reading"):
            plan = Plan(study, output)
        _require(plan, stages if only else ())
        plan.store.create()
        try:
            with monitor.timing("computing"), Executor(options, plan.study.cluster) as executor:
                if jobs := plan.jobs(stages, executor):
                    with monitor.watching(jobs, plan.store) as tick:
                        executor.run(jobs, tick)
        except KeyboardInterrupt:
            log.warning(
                "Stopped. Finished work is stored, and the same command goes on from there."
            )
            _publish(plan, stages, monitor)
            raise
        return _publish(plan, stages, monitor)


def _stages(only: str | Iterable[str] | None) -> Collection[str]:
    names = [
        name.strip() for name in (only.split(",") if isinstance(only, str) else only or STAGES)
    ]
    for name in names:
        if name not in STAGES:
            raise UserError(f"--only names {name!r}, which is no stage. {suggestion(name, STAGES)}")
    return names


def _require(plan: Plan, stages: Collection[str]) -> None:
    sections = {"rsa": ["brain"], "sweep": ["sweep"], "link": ["brain", "sweep"], "report": []}
    for stage in stages:
        if absent := [name for name in sections[stage] if not getattr(plan.study, name)]:
            raise UserError(f"--only names {stage}, but the study has no {absent[0]} section.")


def _publish(plan: Plan, stages: Collection[str], monitor: Monitor) -> Tables:
    """Every table is written anew, so that none is left from other settings."""
    store = plan.store
    with monitor.timing("tables"):
        names = []
        if any(sweep.reported().size for sweep in plan.sweeps):
            with store.table_writer(
                "tables/summaries.parquet", schemas.SCHEMAS["summaries"]
            ) as out:
                for part in (part for sweep in plan.sweeps for part in sweep.summaries()):
                    out.write_table(part)
            names.append("summaries")
        tables = plan.small_tables()
        if "rsa" in tables and "sweep" in tables:
            from brainsweep.pipeline.stats.link import link_table  # SciPy's statistics load slowly

            tables["link"] = link_table(tables["rsa"], tables["sweep"])
        for name in schemas.SCHEMAS:
            if name in tables:
                store.write_table(f"tables/{name}.parquet", tables[name])
            elif name not in names:
                store.remove(f"tables/{name}.parquet")
    if "report" in stages:
        from brainsweep.pipeline.report.page import write_report

        with monitor.timing("report"):
            write_report(store, tables, run_record(plan, monitor))
    store.write_json("run.json", run_record(plan, monitor))
    log.info("Results: %s", f"{store.location}/{'report.html' if 'report' in stages else 'tables'}")
    return Tables(store, [name for name in schemas.SCHEMAS if name in (*names, *tables)])
