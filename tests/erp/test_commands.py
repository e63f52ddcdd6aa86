"""`brainsweep predict` and `brainsweep pretrain`."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import torch
from typer.testing import CliRunner

from brainsweep.actors.erp.decoder import paired
from brainsweep.actors.erp.lstm import load_lstm
from brainsweep.actors.erp.runs import Run
from brainsweep.actors.erp.tuning import Tuner
from brainsweep.actors.erp.work import Training, Tuning
from brainsweep.errors import UserError
from brainsweep.pipeline.cli import app
from brainsweep.pipeline.plan import Plan


def command(*words):
    arguments = [*map(str, words), "--device", "cpu"]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def predict(erp, text, name="predicted.csv"):
    command("predict", erp.output / "models/e", erp.folder / text, erp.folder / name)
    return pd.read_csv(erp.folder / name, keep_default_na=False, na_values=[""])


@pytest.mark.parametrize("kind", ["lstm", "gpt2"])
def test_a_saved_model_predicts_as_it_did_when_trained(erp, lstms, checkpoints, kind):
    pair = {"forward_lstm": lstms[0], "backward_lstm": lstms[1]}
    own = pair if kind == "lstm" else {"checkpoint": checkpoints("gpt2"), "layer": 2}
    erp.erp["encoders"] = {"e": own | {"fine_tune": 2, "fine_tune_rate": 0.002}}
    erp.erp |= {"targets": ["b", "a"], "variations": "joint", "runs": 1}
    erp.fit()
    found = predict(erp, "words.csv")
    assert list(found) == ["item", "text", "word", "b", "a"] and found.word.tolist() == erp.words
    stage = Plan(erp.path).erp
    sample, source = stage._sample, stage.sources["e"]
    run = Run(sample, torch.tensor(stage._read(source)), Training(), None)
    tuner = Tuner(Tuning(source.encoding, 2, 0.002), sample.passages, "cpu")
    predictor, vectors = tuner.tune(run, ("a", "b"), run.fit([("a", "b")])[0][0])
    expected = predictor(paired(vectors, run.items, run.previous), run.covariates)
    np.testing.assert_allclose(found[["a", "b"]].to_numpy()[sample.items], expected, atol=1e-3)
    assert np.corrcoef(found.a[sample.items], sample.signals["a"])[0, 1] > 0.5


@pytest.fixture
def english(erp):
    """The study with words that the frequency list knows."""
    common = "the dog ran to a house and saw her old red door".split()  # noqa: SIM905
    erp.words = [common[int(word[1:]) - 4] for word in erp.words]
    erp.erp |= {"variations": "joint", "runs": 1}
    return erp


def test_plain_text_is_read_as_the_study_was(english, lstms):
    import wordfreq

    english.encoder["layer"] = 3
    english.frequency = [2 * wordfreq.zipf_frequency(word, "en") + 1 for word in english.words]
    english.measures[:, ::6] = np.nan
    english.save()
    english.fit()
    english.write("new.txt", "The old dog ran. The old dog ran.", "=door None")
    found = predict(english, "new.txt")
    assert found.word.tolist()[-2:] == [" =door", "None"]
    np.testing.assert_allclose(found.a[:4], found.a[4:8])  # each sentence is its own context
    assert np.flatnonzero(found.a.isna()).tolist() == [0, 4, 8]  # as no first word was trained on
    line = json.loads((english.output / "models/e/model.json").read_text())["frequency_line"]
    assert line == pytest.approx([2, 19], abs=1e-3)


def test_predict_refuses_what_would_mislead_or_overwrite(erp, lstms):
    erp.encoder["forward_lstm"] = str(shutil.copytree(lstms[0], erp.folder / "lstm"))
    erp.erp |= {"variations": "joint", "runs": 1}
    erp.fit()
    erp.write("new.txt", "the dog ran")
    with pytest.raises(UserError, match="There is no file at"):
        predict(erp, "absent.txt")
    with pytest.raises(UserError, match="File exists"):
        predict(erp, "words.csv", "erp.csv")
    with pytest.raises(UserError, match="written as CSV"):
        predict(erp, "words.csv", "out.xlsx")
    with pytest.raises(UserError, match="Give a table with the column 'frequency'"):
        predict(erp, "new.txt")
    shutil.copy(f"{lstms[1]}/lstm.safetensors", erp.folder / "lstm")
    with pytest.raises(UserError, match="is gone or has changed"):
        predict(erp, "words.csv")
    safetensors.numpy.save_file({"x": np.ones(1)}, erp.output / "models/e/weights.safetensors")
    with pytest.raises(UserError, match="is damaged"):
        predict(erp, "words.csv")


def test_pretraining_learns_a_text_in_both_directions(tmp_path):
    text, output = tmp_path / "text.txt", tmp_path / "lstm"
    text.write_text("one two three four five six seven\n" * 1000)
    sizes = ("--epochs", 12, "--embedding", 32, "--hidden", 32)
    printed = command("pretrain", text, "--output", output, *sizes)
    assert [float(p) < 2 for p in re.findall(r"epoch 12: .* (.*)", printed)] == [True, True]
    for direction, way in (("forward", 1), ("backward", -1)):
        model, vocabulary = load_lstm(output / direction)
        ids = [vocabulary.index(word) for word in text.read_text().split()[:7][::way]]
        states = model(torch.tensor([([vocabulary.index("xxbos"), *ids] * 3)[:-1]]), 3)[0, -4:]
        assert (states @ model.embedding.weight.T).argmax(dim=1).tolist() == ids[-4:]
    with pytest.raises(UserError, match="exists already"):
        command("pretrain", text, "--output", output)
    text.write_text("too short")
    with pytest.raises(UserError, match="at least 2,000"):
        command("pretrain", text, "--output", tmp_path / "other")
