"""The commands, their messages, and the report."""

import signal
import sys

import pyarrow.parquet as pq
import pytest

from brainsweep.actors import jobs
from brainsweep.pipeline.cli import main
from brainsweep.pipeline.study_file import load_study


@pytest.fixture
def brainsweep(monkeypatch, capsys):
    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["brainsweep", *map(str, arguments)])
        monkeypatch.setattr(signal, "signal", lambda *_: None)
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code, " ".join("".join(capsys.readouterr()).split())

    return call


@pytest.mark.parametrize(
    ("section", "change", "message"),
    [
        ("sweep", {"limt": 3}, "unknown key 'limt'. Did you mean 'limit'?"),
        ("sweep", {"data": "absent.jsonl"}, "absent.jsonl, but there is no such file"),
        ("sweep", {"layers": [4]}, "has layers 1 to 3"),
        ("sweep", {"manipulations": "nois"}, "Did you mean 'noise'?"),
        ("sweep", {"document": "text"}, "no column 'text', which sweep.document"),
        ("rsa", {"unit": "letter"}, "rsa.unit is 'letter': input should be 'word' or 'token'"),
        ("models", {"m": {"checkpoint": "./nowhere"}}, "not a folder with a config.json"),
        ("models", {"m": {}}, "models.m.checkpoint is missing"),
    ],
)
@pytest.mark.parametrize("command", ["check", "run"])
def test_a_mistake_exits_2_before_any_work(brainsweep, study, command, section, change, message):
    study.settings.setdefault(section, {}).update(change)
    code, text = brainsweep(command, study.path)
    assert code == 2
    assert message in text
    assert "Traceback" not in text
    assert not study.output.exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--only", "swep"], "Did you mean 'sweep'?"),
        (["--device", "gpu"], "Choose from: auto, cpu, cuda"),
        (["--workers", "0"], "at least 1"),
        (["--debug", "--address", "auto"], "cannot go with --address"),
    ],
)
def test_a_wrong_option_exits_2(brainsweep, study, options, message):
    code, text = brainsweep("run", study.path, *options)
    assert (code, message in text) == (2, True)


def test_numbers_may_be_quoted(study):
    study.settings["sweep"] |= {"limit": "2", "layers": ["1", "all"]}
    sweep = load_study(study.path).sweep
    assert (sweep.limit, sweep.layers) == (2, [1, "all"])


def test_a_key_that_is_set_twice_is_refused(brainsweep, study):
    study.write("twice.yaml", "seed: 1", "seed: 2")
    assert "'seed' is set twice" in brainsweep("check", study.folder / "twice.yaml")[1]


def test_a_bare_glob_is_told_to_take_quotes(brainsweep, study):
    study.write("glob.yaml", "brain:", "  recordings: *.vhdr")
    assert "starts with * in quotes" in brainsweep("check", study.folder / "glob.yaml")[1]


def test_a_report_that_was_not_renewed_is_pointed_out(brainsweep, study):
    said = [
        "of an earlier run" in brainsweep("run", study.path, "--debug", "--only", only)[1]
        for only in ("link", "report", "link")
    ]
    assert said == [False, False, True]


def test_check_and_status_show_what_is_stored(brainsweep, study, monkeypatch):
    assert brainsweep("status", study.output)[0] == 2
    assert brainsweep("run", study.path, "--debug", "--only", "rsa")[0] == 0
    monkeypatch.setattr(jobs, "start_worker", None)
    monkeypatch.setenv("COLUMNS", "200")
    code, text = brainsweep("check", study.path)
    assert code == 0
    assert "1) 7 0 Sweep of m summaries (9 variants × 4 documents) 0 36 1.1 GB 20 s" in text
    assert "Passages: 4. Sentences: 4." in text
    assert "RSA 7 0 0 Sweep of m 0 0 36" in brainsweep("status", study.path)[1]


def test_init_writes_a_valid_study_and_never_overwrites(brainsweep, tmp_path):
    path = tmp_path / "study.yaml"
    assert brainsweep("init", path)[0] == 0
    assert load_study(path).sweep.manipulations == ["attention", "noise"]
    path.write_text("mine")
    assert brainsweep("init", path)[0] == 2
    assert brainsweep("demo", tmp_path)[0] == 2
    assert path.read_text() == "mine"


@pytest.mark.hub
def test_the_demo_finds_its_planted_layer_and_says_what_it_is(brainsweep, tmp_path):
    assert brainsweep("demo", tmp_path, "--debug")[0] == 0
    rsa = pq.read_table(tmp_path / "results/tables/rsa.parquet").to_pandas()
    full = rsa.query("weights == 'trained' and window == 'full'")
    assert full.groupby("layer")["score"].mean().idxmax() == 4
    report = (tmp_path / "results/report.html").read_text()
    assert "the EEG is simulated" in report
    assert "model-written" in report
