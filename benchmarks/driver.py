"""Can one driver keep 256 GPUs busy, and how much memory does it need for 1.3 million rows?

The study has three models × 11,490 documents, with 27, 35 and 51 variants. The driver is the real
one, on a private Ray cluster. Two cores cannot host 256 processes, so each stand-in worker is a
thread of one real actor. It sleeps as long as a GPU would work, and returns rows of the real size.
"""

import json
import os
import resource
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from common import heading, row

from brainsweep.actors.lesions import INTACT
from brainsweep.actors.placement import Machine
from brainsweep.pipeline import cluster, runner, schemas
from brainsweep.pipeline.execution import Options

WORKERS, DOCUMENTS, DEPTHS = 256, 11_490, (12, 16, 24)
RATE = 250  # summaries a second, of a model as large as the first


def texts(rng, count, words):
    lexicon = np.array(["".join(rng.choice(list("etaoinshrdlu"), 5)) for _ in range(5000)])
    return [" ".join(lexicon[rng.zipf(1.3, words) % len(lexicon)]) for _ in range(count)]


class StandIns:
    def __init__(self):
        rng, self.spans = np.random.default_rng(0), []
        self.rows = pa.table(
            {f.name: rng.random(5000) for f in schemas.SHARD if f.type == pa.float64()}
            | {"summary": texts(rng, 5000, 60), "n_tokens": np.full(5000, 70)}
            | dict.fromkeys(("cut", "failed"), np.zeros(5000, bool))
        )

    def warm_up(self, variant):
        """Starts the threads, and imports what a real worker would have before its first call."""
        time.sleep(2)
        return self.rows[:1].append_column("variant", pa.array([variant.name()]))

    def answer(self, *_):
        return "stand-in"

    def work(self, units):
        start, variants = time.monotonic(), [variant.name() for variant in units[0].variants]
        rows = self.rows.slice(0, len(units) * len(variants))
        rows = rows.append_column("doc", pa.array([u.doc for u in units for _ in variants]))
        rows = rows.append_column("variant", pa.array(variants * len(units)))
        seconds = len(rows) / RATE * (len(variants) - 3) / (2 * DEPTHS[0])
        time.sleep(max(0, start + seconds - time.monotonic()))
        self.spans.append((start, start + seconds))
        return rows

    def worked(self):
        return np.array(self.spans)


def write_study(folder):
    rng, models = np.random.default_rng(0), {}
    articles = texts(rng, 500, 700)
    with (folder / "test.jsonl").open("w") as stream:
        for n in range(DOCUMENTS):
            record = {"article": f"{n} {articles[n % 500]}", "reference": articles[n % 499][:330]}
            print(json.dumps(record), file=stream)
    for depth in DEPTHS:
        config = {"model_type": "bart", "is_encoder_decoder": True, "encoder_layers": depth}
        (folder / str(depth)).mkdir()
        config |= {"d_model": 1024, "vocab_size": 50_264, "eos_token_id": 2, "bos_token_id": 0}
        (folder / str(depth) / "config.json").write_text(json.dumps(config))
        models[f"{depth} layers"] = {"checkpoint": f"./{depth}"}
    study = {"models": models, "sweep": {"data": "test.jsonl"}}
    (folder / "study.yaml").write_text(json.dumps(study))
    return folder / "study.yaml"


def stand_in_for_hosts(ray, remote):
    """Returns the actor. The pool may hold WORKERS handles at once, as if each had a GPU."""
    ray.cloudpickle.register_pickle_by_value(sys.modules[__name__])
    actor = ray.remote(StandIns).options(max_concurrency=2 * WORKERS).remote()
    ray.get([actor.warm_up.remote(INTACT) for _ in range(WORKERS)])
    handle = SimpleNamespace(arrive=actor.answer, load=actor.answer, work=actor.work)
    host = SimpleNamespace(options=lambda **_: SimpleNamespace(remote=lambda: handle))
    remote.ray = SimpleNamespace(**vars(ray) | {"remote": lambda _: host, "kill": lambda _: None})
    cluster.machines = lambda: [Machine(4, 1, None, WORKERS)]
    return actor


def main():
    os.environ.update(RAY_worker_niceness="0")  # real workers would not yield to the driver
    with tempfile.TemporaryDirectory() as name, cluster.connected(None):
        import ray

        from brainsweep.actors import remote

        actor, study = stand_in_for_hosts(ray, remote), write_study(Path(name))
        runner.carry_out(study, None, None, Options(workers=WORKERS))
        spans = ray.get(actor.worked.remote())
        rows = pq.read_metadata(Path(name, "results/tables/summaries.parquet")).num_rows
        seconds = json.loads(Path(name, "results/run.json").read_text())["seconds"]
    wall = spans.max() - spans.min()
    heading(f"One driver and {WORKERS} stand-in GPUs")
    row("summary rows", f"{rows:,}, in {len(spans):,} calls")
    row("first call to last result", f"{wall:.1f} s")
    for name, end in {"the last result": spans.max(), "the last call": spans[:, 0].max()}.items():
        busy = np.diff(spans.clip(max=end)).sum() / WORKERS / (end - spans.min())
        row(f"workers busy, up to {name}", f"{busy:.1%}")
    row("tables and report", f"{seconds['tables'] + seconds['report']:.1f} s")
    row(
        "driver's peak memory", f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB"
    )


if __name__ == "__main__":
    main()
