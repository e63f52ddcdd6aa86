from dataclasses import replace

import mne
import numpy as np
import pytest
from recordings import plain_epochs, quality, raw_of
from studies import assert_same_tables

from brainsweep import UserError
from brainsweep.pipeline.demo.simulation import CHANNELS, simulate
from brainsweep.pipeline.eeg import artefacts
from brainsweep.pipeline.eeg.channels import standard_positions
from brainsweep.pipeline.eeg.cleaning import Cleaner
from brainsweep.pipeline.plan import Plan

LATER = {"early": {"start_ms": 300, "stop_ms": 500}}


def assert_same_data(found, expected):
    np.testing.assert_allclose(found.times, expected.times, atol=1e-7)
    np.testing.assert_allclose(found.get_data() * 1e6, expected.get_data() * 1e6, atol=1e-3)


@pytest.mark.parametrize("rate", [128, 250, 1000])
def test_without_ica_the_epochs_are_those_of_a_plain_mne_script(lab, rate):
    lab.save(raw := raw_of(np.add(lab.onsets, 0.0013), rate=rate))
    assert_same_data(lab.clean(), plain_epochs(raw))


def test_an_n400_recipe_takes_two_lines(lab):
    lab.save(raw := raw_of(lab.onsets, channels=[*CHANNELS, "M1", "M2"]))
    lab.cleaning |= {"highpass_hz": 0.1, "reference": ["M1", "M2"]}
    assert_same_data(lab.clean(), plain_epochs(raw, ["M1", "M2"], 0.1))


def test_ica_that_removes_nothing_gives_the_input_back(lab):
    raw = raw_of(lab.onsets).set_eeg_reference().set_montage("colin27_1005")
    lab.save(raw)
    lab.cleaning |= {"ica": True, "find_bad_channels": False, "bad_channels": {"s1": ["c3", "Pz"]}}
    raw.info["bads"] = ["C3", "Pz"]
    assert_same_data(lab.clean(), plain_epochs(raw.interpolate_bads()))
    assert lab.tables["eeg"].to_pylist()[0]["removed"] == []


def test_spikes_of_a_cropped_file_stay_at_time_zero(lab):
    raw = raw_of(np.add(lab.onsets, 7.001), rate=1000)
    raw._data[CHANNELS.index("Cz"), raw.time_as_index(raw.annotations.onset, use_rounding=True)] = (
        2e-3
    )
    lab.save(raw.crop(5.003))
    lab.cleaning["find_bad_channels"] = False
    epochs = lab.clean()
    assert set(epochs.times[epochs.get_data("Cz")[:, 0, :100].argmax(axis=1)].round(6)) == {0}


def test_a_lost_epoch_is_missing_for_that_subject_only(lab):
    raw = raw_of([0.05, *lab.onsets[1:]])
    raw.annotations.append(lab.onsets[7] + 0.5, 0.2, "BAD_move")
    raw._data[3, round((lab.onsets[20] + 0.5) * 250) + np.arange(10)] = 6e-4
    lab.save(raw)
    lab.save(raw_of(lab.onsets, rate=500, channels=CHANNELS[1:]), "s2")
    assert lab.clean().metadata["item"].tolist() == [n for n in range(40) if n not in (0, 7, 20)]
    tables = lab.run()
    rows = [(r["subject"], r["item"], r["reason"][:9]) for r in tables["left_out"].to_pylist()]
    assert rows[:3] == [("s1", 0, "its epoch"), ("s1", 7, "marked as"), ("s1", 20, "range abo")]
    assert {(r["subject"], r["n_items"]) for r in tables["rsa"].to_pylist()} == {
        ("s1", 37),
        ("s2", 40),
    }
    report = (lab.output / "report.html").read_text()
    assert "The baseline lies in the previous word&#39;s epoch for 35 of 40 words" in report


def test_a_cut_in_the_recording_spoils_only_the_epoch_across_it(lab):
    raw = raw_of(lab.onsets)
    raw.annotations.append(lab.onsets[7] + 0.5, 20, "boundary")  # EEGLAB's 20 s were removed
    lab.save(raw)
    assert set(range(40)) - set(lab.clean().metadata["item"]) == {7}


def test_a_simulated_subject_loses_its_artefacts_and_keeps_its_response(lab):
    rng = np.random.default_rng(0)
    lab.write("words.csv", "word", *lab.words * 5)
    vectors = rng.standard_normal((200, 64))
    vectors[::50] *= 8  # rare large values, which must not unsettle ICA
    made = simulate(vectors, [lab.words * 5], 0.7, rng)
    lab.save(made.raw)
    lab.cleaning.clear()
    removed, kept = quality(made, lab.clean())
    [row] = lab.tables["eeg"].to_pylist()
    assert sorted(row["bad_channels"]) == sorted(made.bad)
    assert sorted(row["removed"]) == ["blink", "muscle", "muscle"]
    assert (removed > 0.9, kept > 0.9, row["n_kept"] >= 196) == (True, True, True)
    lab.cleaning |= {"ica": False, "reject_uv": None}
    assert quality(made, lab.clean())[0] < 0.05


@pytest.mark.parametrize("seed", range(3))
def test_saccades_are_removed_without_an_eog_channel(lab, seed):
    rng = np.random.default_rng(seed)
    lab.write("words.csv", "word", *lab.words * 5)
    made = simulate(rng.standard_normal((200, 64)), [lab.words * 5], 0.7, rng)
    # Each eye is a dipole that turns sideways, and the gaze rests for about half a second.
    rays = standard_positions(CHANNELS)[:, None] - [[-0.03, 0.07, -0.04], [0.03, 0.07, -0.04]]
    field = (rays[..., 0] / np.linalg.norm(rays, axis=2) ** 3).sum(axis=1, keepdims=True)
    field[np.isin(CHANNELS, made.bad)] = 0
    fixation = np.cumsum(rng.random(made.raw.n_times) < 2 / 250)
    gaze = rng.laplace(0, 25e-6, fixation[-1] + 1)[fixation][None]
    made.raw._data += (field := field / abs(field).max()) @ gaze
    lab.save(made.raw)
    lab.cleaning.clear()
    epochs = lab.clean()
    [removed] = lab.tables["eeg"]["removed"].to_pylist()
    assert sorted(removed) == ["blink", "eye movement", "muscle", "muscle"]
    assert min(quality(replace(made, blinks=(field, gaze)), epochs)) > 0.9


def test_real_eeg_runs_to_rsa_and_loses_its_blinks(lab, shared):
    lab.write("words.csv", "word", *lab.words * 2)
    lab.brain |= {"recordings": str(shared / "data/eeg/eeglab_data.set"), "event": "square"}
    lab.cleaning |= {"reject_uv": None}
    before = lab.clean("eeglab_data").get_data("Fpz")
    lab.cleaning["ica"] = True
    after = lab.clean("eeglab_data").get_data("Fpz")
    assert lab.tables["eeg"]["removed"][0].as_py().count("blink") == 1
    assert abs(before).max() > 250e-6 > 2 * abs(after).max()
    assert min(lab.run()["rsa"]["n_items"].to_pylist()) >= 79


def test_channels_are_matched_to_the_montage_and_the_report_shows_how(lab):
    odd = {"FC5": "Fc5.", "Fp1": "FP1", "Cz": "EEG Cz-Ref", "T7": "T3"}
    lab.save(raw_of(lab.onsets, channels=[*(odd.get(c, c) for c in CHANNELS), "VEOG", "ECG"]))
    assert lab.clean().ch_names == CHANNELS
    lab.run()
    assert (
        "FP1 → Fp1, Fc5. → FC5, T3 → T7, EEG Cz-Ref → Cz"
        in (lab.output / "report.html").read_text()
    )


@pytest.mark.parametrize(
    ("channels", "cleaning", "message"),
    [
        ([c for c in CHANNELS if c != "CP1"], {}, "needs CP1.*brain.windows"),
        ([*CHANNELS, "Nose"], {}, "need the place of Nose"),
        ([*CHANNELS, "T3"], {}, "T7 and T3 are both T7"),
        (CHANNELS, {"reference": ["M1"]}, "cleaning.reference needs M1"),
        (CHANNELS, {"bad_channels": {"s01": ["Cz"]}}, "Did you mean 's1'"),
        (CHANNELS, {"rate_hz": 300_000}, "would take 2.3 GB, and the limit is 2.1"),
        (CHANNELS, {"stop_ms": 800}, "window 'full' runs from 0 to 1500 ms"),
    ],
)
def test_what_cannot_be_cleaned_is_refused_before_any_work(lab, channels, cleaning, message):
    lab.save(raw_of(lab.onsets, channels=channels))
    lab.cleaning |= cleaning
    with pytest.raises(UserError, match=message):
        Plan(lab.path)


def test_each_kind_of_bad_channel_is_found():
    data = raw_of([20]).get_data()
    data[1], data[2], data[3] = 0, data[2] * 10, data[3, ::-1].copy()
    assert artefacts.bad_channels(data, 250) == {1: "flat", 2: "loud", 3: "unlike every other"}


def test_components_are_mean_amplitudes_and_can_be_a_table_of_measures(lab):
    lab.save(raw_of(lab.onsets))
    epochs, table = lab.clean(), lab.tables["components"]
    [(_, record)] = Plan(lab.path).eeg.cleaned()
    channels = record["components"]["N400"]["channels"]
    assert {"Cz", "Pz"} <= set(channels) <= {c for c in CHANNELS if c[0] in "CPO"}
    expected = epochs.copy().crop(0.3, 0.5, include_tmax=False).get_data(channels, units="uV")
    np.testing.assert_allclose(table["N400"], expected.mean(axis=(1, 2)), atol=1e-4)
    lab.without("cleaning").settings["brain"] = {
        "table": "results/tables/components.parquet",
        "measures": table.column_names[3:],
        "subject": "subject",
        "keys": ["item"],
    }
    assert set(lab.run(output=lab.folder / "other")["rsa"]["n_items"].to_pylist()) == {40}


def test_only_changed_or_damaged_subjects_are_cleaned_again(lab, monkeypatch, capsys):
    for number in range(3):
        lab.save(raw_of(lab.onsets, seed=number), f"s{number}")
    first, clean, seen = lab.run(), Cleaner._clean, []
    monkeypatch.setattr(Cleaner, "_clean", lambda c, s: seen.append(s.name) or clean(c, s))
    (lab.output / "cleaned/s0-epo.fif").write_bytes(b"cut short")
    assert_same_tables(lab.run(), first)
    lab.cleaning["bad_channels"] = {"s2": ["Cz"]}
    assert lab.run()["rsa"] != first["rsa"]
    assert seen == ["s0", "s2"]
    assert (
        "Cleaning of s2 is computed anew, because the channels changed" in capsys.readouterr().err
    )
    assert mne.read_epochs(lab.output / "cleaned/s1-epo.fif").metadata["word"].tolist() == lab.words


def test_a_rerun_reads_the_epochs_only_for_new_work(lab, monkeypatch):
    raw = raw_of(lab.onsets)
    raw.annotations.append(lab.onsets[7] + 0.5, 0.2, "BAD_move")
    lab.save(raw)
    announced = Plan(lab.path).rsa.progress().total
    first, read, seen = lab.run(), mne.read_epochs, []
    assert Plan(lab.path).rsa.progress().stored == announced
    monkeypatch.setattr(mne, "read_epochs", lambda p, **kw: seen.append(p) or read(p, **kw))
    assert_same_tables(lab.run(), first)
    assert not seen
    for change in ({"rsa": {"distance": "correlation"}}, {"brain": lab.brain | {"windows": LATER}}):
        lab.settings |= change
        seen.clear()
        found = lab.run()
        assert len(seen) == 1
        assert_same_tables(found, lab.run(output=lab.folder / next(iter(change))))


def test_epochs_that_another_run_replaces_are_not_taken(lab):
    lab.save(raw_of(lab.onsets))
    lab.run()
    [response, *_] = Plan(lab.path).rsa.responses
    lab.cleaning["highpass_hz"] = 1
    lab.clean()
    with pytest.raises(UserError, match="changed by another run"):
        response.features()


def test_marks_in_a_file_of_their_own_count_once_they_are_added_or_removed(lab, capsys):
    raw_of(lab.onsets, "Stimulus/S  7").export(lab.folder / "s1.vhdr")
    lab.brain |= {"recordings": "*.eeg", "event": 7}  # which leads to the header
    markers = lab.folder / "s1.vmrk"
    first, text = lab.run(), markers.read_text()
    markers.write_text(f"{text}Mk99=Bad Interval,UserDefined,2000,500,0\n")  # from 8 to 10 s
    assert set(range(40)) - set(lab.clean().metadata["item"]) == {3, 4}
    assert "because the stretches marked as bad changed" in capsys.readouterr().err
    assert Plan(lab.path).eeg.job() is None
    markers.write_text(text)
    assert_same_tables(lab.run(), first)


def test_a_subject_who_has_left_is_set_aside_once_the_cleaning_changes(lab):
    def files():
        lab.clean()
        return sorted(str(p.relative_to(lab.output)) for p in lab.output.glob("cleaned/**/*.fif"))

    for name in ("s1", "s 2"):
        lab.save(raw_of(lab.onsets), name)
    lab.clean().save(lab.output / "cleaned/mine-epo.fif")
    (lab.folder / "s 2-raw.fif").unlink()
    mine, left, stays = (f"cleaned/{name}-epo.fif" for name in ("mine", "s%202", "s1"))
    assert files() == [mine, left, stays]
    lab.cleaning["highpass_hz"] = 1
    assert files() == ["cleaned/earlier/s%202-epo.fif", mine, stays]
