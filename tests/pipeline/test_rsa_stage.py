"""RSA through `brainsweep.run`: planted layers, real ERPs, and epochs joined to words."""

import mne
import numpy as np
import oracle
import pandas as pd
import pytest
import yaml

import brainsweep
from brainsweep import UserError
from brainsweep.actors.hidden_states import hidden_states
from brainsweep.actors.models.loading import load_model, load_tokenizer
from brainsweep.actors.work import Checkpoint
from brainsweep.pipeline.demo.files import HERE as DEMO
from brainsweep.pipeline.demo.files import NOISE
from brainsweep.pipeline.demo.simulation import CHANNELS
from brainsweep.pipeline.plan import Plan


def states_of(name, passages):
    checkpoint = Checkpoint(name, "main")
    model = load_model(checkpoint, "float32", "cpu", generates=False)
    return hidden_states(model, load_tokenizer(checkpoint), passages, by_token=False)[0].numpy()


@pytest.mark.hub
@pytest.mark.parametrize("planted", [2, 5])
def test_a_planted_layer_is_recovered(planted):
    passages = [line.split() for line in (DEMO / "passages.txt").read_text().splitlines()]
    layers, peaks = states_of("google-t5/t5-small", passages), []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        brains = layers[planted] @ rng.standard_normal((4, layers.shape[2], 448))
        brains += rng.standard_normal(brains.shape) * NOISE * np.median(brains.std(axis=2))
        peaks.append(brainsweep.rsa(brains, layers).mean(axis=0).argmax())
    assert peaks.count(planted) >= 9


@pytest.mark.hub
def test_bart_on_real_erps_gives_the_scores_of_transformers_and_scipy(shared, study):
    real = yaml.safe_load((shared / "studies/real.yaml").read_text())
    real["stimuli"]["path"] = real["brain"]["table"] = str(shared / "data/erp/frank2015_words.csv")
    study.settings = {name: real[name] for name in ("stimuli", "brain")}
    study.settings |= {
        "models": {"bart": real["models"]["bart"]},
        "rsa": {"untrained": 0, "preceding_words": 1, "permutations": 100},
    }
    rsa = study.run()["rsa"]
    expected = pytest.approx([-0.0073, 0.0054, 0.116], abs=5e-4)
    assert rsa["score"].take([0, 6, 10]).to_pylist() == expected
    assert set(rsa["n_items"].to_pylist()) == {1726}
    report = (study.output / "report.html").read_text()
    assert "whether a word ends its sentence, scores 0.300 alone" in report
    assert "Sentence-final words drive the RSA of bart" in report


@pytest.fixture
def eeg(study):
    """Epochs from −200 to 1,500 ms with both ends included, as MNE cuts them."""
    data = np.random.default_rng(1).standard_normal((40, len(CHANNELS), 426))
    study.without("sweep").settings["brain"] = {"epochs": "*-epo.fif"}

    def save(subject, items=range(40), channels=CHANNELS, metadata=True, drop=(), **columns):
        items = list(items)
        info = mne.create_info(list(channels), 250, "eeg")
        epochs = mne.EpochsArray(data[items, : len(channels)], info, tmin=-0.2, verbose="error")
        if metadata:
            epochs.metadata = pd.DataFrame({"item": items} | columns)
        epochs.drop(drop, verbose="error").save(study.folder / f"{subject}-epo.fif", overwrite=True)

    return data, save


def test_the_four_windows_with_shuffled_dropped_and_empty_epochs(study, eeg):
    data, save = eeg
    save("s10", np.random.default_rng(0).permutation(40)[:35])
    save("s2", metadata=False, drop=[0, 7])
    data[3] = 0
    save("s1")
    tables = study.run()
    rows = [r for r in tables["rsa"].to_pylist() if (r["weights"], r["layer"]) == ("trained", 2)]
    assert [row["subject"] for row in rows[::4]] == ["s1", "s2", "s10"]
    passages = np.reshape(study.words, (4, 10)).tolist()
    layer = states_of(study.settings["models"]["m"]["checkpoint"], passages)[2]
    windows = {
        "full": (CHANNELS, 0, 1500),
        "early": (["Cz", "C3", "C4", "CP1", "CP2", "Pz", "P3", "P4"], 250, 450),
        "late": (["C3", "Cz", "C4", "P3", "Pz", "P4"], 500, 800),
        "baseline": (CHANNELS, -200, 0),
    }
    ms = np.arange(-200, 1501, 4)
    for row in rows:
        epochs = mne.read_epochs(study.folder / f"{row['subject']}-epo.fif")
        items = epochs.selection if epochs.metadata is None else epochs.metadata["item"]
        channels, start, stop = windows[row["window"]]
        brain = epochs.get_data(channels)[..., (start <= ms) & (ms < stop)].reshape(len(items), -1)
        assert row["score"] == pytest.approx(oracle.scipy_rsa(brain, layer[items]), abs=1e-4)
    assert [row["n_items"] for row in rows[::4]] == [39, 38, 35]
    first = tables["left_out"].to_pylist()[0]
    assert (first["subject"], first["word"], first["reason"]) == ("s1", study.words[3], "all zero")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"items": range(39), "metadata": False}, "39 epochs, from 39 events, for 40 words"),
        ({"items": [0, 1, 2, 2]}, "epoch 2, and .*epoch 3, both have item 2"),
        ({"item": range(1, 41)}, "epoch 39, has item 40"),
        ({"word": ["other"] * 40}, "is for the word 'other'"),
        ({"channels": [c for c in CHANNELS if c != "CP1"]}, "needs CP1.*brain.windows"),
    ],
)
def test_epochs_that_do_not_fit_are_refused(study, eeg, options, message):
    eeg[1]("s1", **options)
    with pytest.raises(UserError, match=message):
        Plan(study.path)


def test_epochs_are_read_in_pieces_as_mne_reads_them_whole(study, eeg, monkeypatch):
    monkeypatch.setattr("brainsweep.pipeline.readers.epochs.EPOCHS_AT_ONCE", 7)
    info, path = mne.create_info(CHANNELS, 250, "eeg"), study.folder / "s1-epo.fif"
    epochs = mne.EpochsArray(eeg[0], info, tmin=-0.2, baseline=(None, 0)).drop([9])
    epochs.set_eeg_reference(projection=True).save(path)
    features = Plan(study.path).rsa.responses[0].features()
    expected = mne.read_epochs(path).get_data()[..., 50:425].reshape(39, -1)
    np.testing.assert_array_equal(np.delete(features, 9, axis=0), expected.astype("f4"))
    path.write_bytes(path.read_bytes()[:-500_000])
    with pytest.raises(UserError, match="cannot be read as MNE epochs"):
        Plan(study.path)


def test_too_many_tokens_are_refused_before_any_work(study, monkeypatch):
    monkeypatch.setattr("brainsweep.pipeline.rsa.design.MAX_ITEMS", 79)
    study.write("words.csv", "word", *(f"{word}!" for word in study.words))
    Plan(study.path)
    study.settings["rsa"] = {"unit": "token"}
    with pytest.raises(UserError, match=r"models\.m reads the stimuli as 80 tokens"):
        Plan(study.path)


def test_changed_brain_data_is_computed_anew_and_the_log_says_why(study, capsys):
    first = study.without("sweep").run(only="rsa")["rsa"]
    study.settings["brain"]["measures"] = ["a", "b"]
    assert study.run(only="rsa")["rsa"]["score"] != first["score"]
    assert "because the brain data changed" in capsys.readouterr().err
