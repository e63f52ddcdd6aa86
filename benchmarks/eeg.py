"""Cleaning a simulated study of the paper's size, beside a plain MNE script; then on to the report.

13 subjects read 1,427 words at 28 channels, with layer 4 of t5-small planted. The script takes the
same steps, and fits the same ICA on as many samples. It is told the bad channels.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import mne
import numpy as np
import psutil
import pyarrow.parquet as pq
from common import SHARED, heading, row, timed
from recordings import quality

from brainsweep.actors.hidden_states import hidden_states
from brainsweep.actors.models.loading import load_model, load_tokenizer
from brainsweep.actors.work import Checkpoint
from brainsweep.pipeline.demo.files import CHECKPOINT, LAYER, NOISE
from brainsweep.pipeline.demo.simulation import simulate
from brainsweep.pipeline.eeg.artefacts import FIT, SAMPLES_PER_WEIGHT

WORDS = 1427


def plain_script(path, bad):
    raw = mne.io.read_raw(path, preload=True).set_montage("colin27_1005")
    raw.filter(0.5, 30).resample(250)
    raw.info["bads"] = bad
    copy = raw.copy().filter(1, None)
    ica = mne.preprocessing.ICA(method="picard", rng=0, fit_params=dict(FIT))
    ica.fit(copy, decim=copy.n_times // (SAMPLES_PER_WEIGHT * 26**2))
    ica.exclude = ica.find_bads_eog(copy, "Fp1")[0] + ica.find_bads_muscle(copy, h_freq=30)[0]
    ica.apply(raw).interpolate_bads().set_eeg_reference()
    events, _ = mne.events_from_annotations(raw)
    epochs = mne.Epochs(raw, events, tmin=-0.2, tmax=1.5, reject={"eeg": 250e-6}, preload=True)
    epochs.save(path.with_name("plain-epo.fif"), overwrite=True)


def watched(*arguments):
    """Runs brainsweep. Returns its wall time and the peak GB of its largest worker."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, "-m", "brainsweep", *arguments])
    while process.poll() is None:
        time.sleep(0.1)
        try:
            workers = [
                p for p in process.children(recursive=True) if p.name().startswith("ray::Host")
            ]
            peak = max([peak, *(p.memory_info().rss for p in workers)])
        except psutil.Error:
            continue
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, arguments)
    return time.perf_counter() - start, peak / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subjects", type=int, default=13)
    subjects = range(parser.parse_args().subjects)
    mne.set_log_level("error")
    lines = (SHARED / "data/summaries/cnndm.jsonl").read_text().splitlines()[200:208]
    sizes = map(len, np.array_split(range(WORDS), len(lines)))
    passages = [json.loads(a)["article"].split()[:n] for a, n in zip(lines, sizes, strict=True)]
    checkpoint = Checkpoint(CHECKPOINT, "main")
    model = load_model(checkpoint, "float32", "cpu", generates=False)
    vectors = hidden_states(model, load_tokenizer(checkpoint), passages, False)[0][LAYER].numpy()

    def simulated(subject):
        return simulate(vectors, passages, NOISE, np.random.default_rng([2025, subject]))

    with tempfile.TemporaryDirectory() as name:
        folder, bad = Path(name), {}
        for number, passage in enumerate(passages):
            (folder / f"{number}.txt").write_text(" ".join(passage))
        for subject in subjects:
            made = simulated(subject)
            made.raw.save(folder / f"s{subject}-raw.fif")
            bad[subject] = made.bad
        study = {"stimuli": {"path": "*.txt"}, "brain": {"recordings": "*-raw.fif"}}
        study["models"] = {"t5": {"checkpoint": CHECKPOINT}}
        (folder / "study.yaml").write_text(json.dumps(study))
        wall, peak = watched("run", folder / "study.yaml", "--only", "eeg")
        ours = json.loads((folder / "results/run.json").read_text())["seconds"]["Cleaning"]
        theirs, _ = timed(
            lambda: [plain_script(folder / f"s{s}-raw.fif", bad[s]) for s in subjects]
        )
        rest, _ = watched("run", folder / "study.yaml")
        found = pq.read_table(folder / "results/tables/eeg.parquet")["bad_channels"].to_pylist()
        rsa = pq.read_table(folder / "results/tables/rsa.parquet").to_pandas()
        epochs = (mne.read_epochs(folder / f"results/cleaned/s{s}-epo.fif") for s in subjects)
        removed, kept = np.min(list(map(quality, map(simulated, subjects), epochs)), axis=0)
    means = rsa.query("weights == 'trained' and window == 'full'").groupby("layer")["score"].mean()
    heading(f"Cleaning {len(subjects)} subjects × {len(vectors):,} words")
    row("brainsweep", f"{ours:.1f} s", f"{wall:.1f} s with start-up, checks and tables")
    row("plain MNE script", f"{theirs:.1f} s", f"{theirs / ours:.1f}×, and {theirs / wall:.1f}×")
    row("largest worker", f"{peak:.2f} GB")
    row("exactly the bad channels found", sum(set(found[s]) == set(bad[s]) for s in subjects))
    row("worst subject", f"{removed:.1%} of blinks removed", f"{kept:.1%} of the response kept")
    row(
        "RSA and the report",
        f"{rest:.1f} s",
        f"peak at layer {means.idxmax()}",
        means.round(3).tolist(),
    )


if __name__ == "__main__":
    main()
