"""The sweeps that the benchmarks time, and how they are run through the command line."""

import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow.parquet as pq
import transformers
from common import SHARED

ARTICLES = 8


@dataclass
class Case:
    checkpoint: str
    articles: list[dict]
    prefix: str = ""
    source_tokens: int = 1024
    generation: dict = field(default_factory=dict)
    batches: tuple = (1, 2, 4)  # for generate to try

    def load(self):
        model = transformers.AutoModelForSeq2SeqLM.from_pretrained(self.checkpoint, dtype="float32")
        return model.eval(), transformers.AutoTokenizer.from_pretrained(self.checkpoint)

    def encode(self, tokenizer, articles, **options):
        texts = [self.prefix + article["article"] for article in articles]
        return tokenizer(texts, truncation=True, max_length=self.source_tokens, **options)


def articles(name, first, count=ARTICLES):
    """Sorted by length, so that a peer's batches hold little padding."""
    lines = (SHARED / "data" / "summaries" / f"{name}.jsonl").read_text().splitlines()
    return sorted(map(json.loads, lines[first : first + count]), key=lambda a: len(a["article"]))


def bart(first, count=ARTICLES):
    return Case("facebook/bart-large-cnn", articles("cnndm", first, count))


def t5(first, count=ARTICLES):
    name = "google-t5/t5-small"
    task = dict(transformers.AutoConfig.from_pretrained(name).task_specific_params["summarization"])
    return Case(name, articles("cnndm", first, count), task.pop("prefix"), 512, task, (1, 2, 4, 8))


def pegasus(first, folder):
    """Random weights in the shape of google/pegasus-xsum, with its settings and T5's tokenizer."""
    sizes = {"vocab_size": 96103, "d_model": 1024, "max_position_embeddings": 512}
    for stack in ("encoder", "decoder"):
        sizes |= {f"{stack}_layers": 16, f"{stack}_attention_heads": 16, f"{stack}_ffn_dim": 4096}
    config = transformers.PegasusConfig(activation_function="relu", scale_embedding=True, **sizes)
    transformers.set_seed(0)
    model = transformers.PegasusForConditionalGeneration(config)
    model.generation_config.update(num_beams=8, max_length=64, length_penalty=0.6)
    model.save_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained("google-t5/t5-small")
    tokenizer.add_tokens([f"<unused{n}>" for n in range(config.vocab_size - len(tokenizer))])
    tokenizer.save_pretrained(folder)
    return Case(str(folder), articles("xsum", first), source_tokens=512)


@dataclass
class Run:
    summaries: dict  # the table's rows, by variant and document
    seconds: float  # per summary, from the first unit handed out to the last result stored
    start_up: float  # all the rest of the command's wall time


def brainsweep_run(case, *options, dtype="float32"):
    """Every default variant of the case's articles, by `brainsweep run` into a new folder."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "test.json").write_text(json.dumps(case.articles))
        study = {"models": {"m": {"checkpoint": case.checkpoint, "dtype": dtype}}}
        (folder / "study.yaml").write_text(json.dumps(study | {"sweep": {"data": "test.json"}}))
        command = [sys.executable, "-m", "brainsweep", "run", folder / "study.yaml", *options]
        start = time.perf_counter()
        subprocess.run([*command, "--device", "cpu"], check=True)
        wall = time.perf_counter() - start
        working = json.loads((folder / "results/run.json").read_text())["seconds"]["Sweep of m"]
        rows = pq.read_table(folder / "results/tables/summaries.parquet").to_pylist()
    by_key = {(row["variant"], row["doc"]): row for row in rows}
    return Run(by_key, working / len(rows), wall - working)


def lesion_of(variant):
    """The arguments of `oracle.lesioned` for a variant's name."""
    name, _, layer = variant.partition("/")
    return (None, None) if name == "intact" else (name, None if layer == "all" else int(layer))
