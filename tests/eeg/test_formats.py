import gzip
from collections import Counter

import numpy as np
import pytest
from recordings import plain_epochs, raw_of
from scipy.io import savemat

from brainsweep import UserError
from brainsweep.pipeline.eeg.onsets import _logged, word_onsets
from brainsweep.pipeline.eeg.recordings import read_recording
from brainsweep.pipeline.eeg.settings import Amplifier, Brain, Log
from brainsweep.pipeline.plan import Plan
from brainsweep.pipeline.readers.stimuli import read_words
from brainsweep.pipeline.settings import Stimuli


@pytest.mark.parametrize("suffix", ["vhdr", "edf", "bdf"])
def test_each_format_gives_the_same_epochs(lab, suffix):
    raw = raw_of(lab.onsets, "Stimulus/S  7", seconds=80)
    raw.export(lab.folder / f"s1.{suffix}")
    lab.brain |= {"recordings": "s1.*", "event": 7}
    raw.annotations.rename({"Stimulus/S  7": "word"})
    np.testing.assert_allclose(lab.clean().get_data(), plain_epochs(raw).get_data(), atol=1e-8)


@pytest.mark.parametrize("style", ["plain", "german", "no header"])
def test_a_table_of_samples_needs_its_rate_and_unit(lab, style):
    raw = raw_of(lab.onsets)
    trigger = np.zeros(raw.n_times)
    trigger[raw.time_as_index(lab.onsets)[:, None] + np.arange(5)] = 3
    names, file = ["Time", *raw.ch_names, "Trigger"], lab.folder / "s1.csv.gz"
    rows = np.c_[raw.times, raw.get_data(units="uV").T, trigger].round(4).tolist()
    text = "\r\n".join(",".join(map(str, row)) for row in [names, *rows][style == "no header" :])
    text = (
        "\ufeffsep=;\nAmplifier 2;;\n\n" + text.replace(",", ";").replace(".", ",")
        if style == "german"
        else text
    )
    file.write_bytes(gzip.compress(f"{text}\r\n \t \r\n".encode(), 1))
    lab.brain |= {"recordings": file.name, "event": 3}
    with pytest.raises(UserError, match="rate_hz and unit"):
        lab.clean()
    lab.brain["amplifier"] = {
        "rate_hz": 250,
        "unit": "uV",
        "channels": names if style == "no header" else None,
    }
    np.testing.assert_allclose(lab.clean().get_data(), plain_epochs(raw).get_data(), atol=1e-9)
    lab.brain["amplifier"]["unit"] = "mV"
    with pytest.raises(UserError, match="Check the recording's unit"):
        lab.clean()


def test_a_damaged_recording_is_named(lab):
    (lab.folder / "s1-raw.fif").write_text("not EEG")
    with pytest.raises(UserError, match=r"s1-raw.fif cannot be read as a recording"):
        lab.clean()


@pytest.mark.parametrize(
    ("name", "event", "count"),
    [
        ("eeglab_data.set", "square", 80),
        ("test.vhdr", "S255", 5),
        ("test_bdf_stim_channel.bdf", "1", 7),
        ("test_edf_overlapping_annotations.edf", "T[12]", 19),
        ("clock_resets.xdf", "*", 175),
    ],
)
def test_real_recordings_load_with_their_events(shared, name, event, count):
    recording = read_recording(str(shared / "data/eeg" / name), Amplifier())
    onsets = word_onsets("s", [recording], Brain(recordings=name, event=event), [])
    assert len(onsets) == count
    spans = [(start, start + raw.duration) for start, raw in recording.runs]
    assert Counter(any(a <= o.seconds <= b for a, b in spans) for o in onsets)[False] <= 1


def test_an_xdf_file_with_a_gap_is_cleaned_stretch_by_stretch(lab, shared):
    lab.write("words.csv", "word", *(lab.words * 5)[:175])
    names = {"channels": ["Cz", "C3", "C4", "CP1", "CP2", "Pz", "P3", "P4"]}
    lab.brain |= {"recordings": str(shared / "data/eeg/*.xdf"), "event": "*", "amplifier": names}
    lab.cleaning["find_bad_channels"] = False  # its signal is random
    epochs = lab.clean("clock_resets")
    assert (epochs.info["sfreq"], epochs.ch_names) == (250, names["channels"])
    assert 170 <= len(epochs) <= 175


def test_real_logs_give_their_rows(shared):
    bids = _logged(Log(path=str(shared / "data/logs/bids_events.tsv")), ["*(240)"], "f")
    assert bids[0].seconds == 0.1015625
    podcast = _logged(
        Log(path=str(shared / "data/logs/podcast_words.tsv"), onset="start"), None, "f"
    )
    assert (len(podcast), podcast[1].word, podcast[1].seconds) == (5136, "one,", 3.99)
    psychopy = _logged(
        Log(path=str(shared / "data/logs/psychopy_reading.csv"), word="S1"), None, "f"
    )
    assert [onset.word for onset in psychopy[:2]] == ["The", "birch"]


def test_text_files_are_passages(study):
    study.write("a10.txt", "\ufeffNone of", "", 'them, "he" said.')
    study.write("a2.txt", "word by word")
    study.write("erp.csv", "subject,a,b,c", *(f"s,{n},1,2" for n in range(8)))
    study.settings["stimuli"]["path"] = "a*.txt"
    words = Plan(study.path).rsa.words
    assert words.passages == [["word", "by", "word"], ["None", "of", "them,", '"he"', "said."]]
    assert list(words.spans) == ["a2", "a10"]


def test_no_word_of_a_text_is_taken_for_a_header(study):
    study.write("text.txt", "The", "word", "was", "out", "then")
    words = read_words(Stimuli(path=str(study.folder / "text.txt")))
    assert words.words == ["The", "word", "was", "out", "then"]


def test_frank_et_als_file_gives_stimuli_means_and_single_trials(study):
    def cells(parts):
        array = np.empty((len(parts), 1), dtype=object)
        for index, part in enumerate(parts):
            array[index, 0] = part
        return array

    sentences, rng = [["None", "came."], ["It", "was", "late."]], np.random.default_rng(0)
    erp = [rng.standard_normal((len(s), 4, 6)) for s in sentences]
    artefact = [np.zeros((len(s), 4), dtype=np.uint8) for s in sentences]
    artefact[1][0, 2] = 1
    lengths = cells([[list(map(len, s))] for s in sentences])
    file = {"sentences": cells([np.array([s], dtype=object) for s in sentences]), "ERP": cells(erp)}
    file |= {"artefact": cells(artefact), "logwordfreq": lengths, "wordlength": lengths}
    savemat(study.folder / "stimuli_erp.mat", file)
    study.settings["stimuli"]["path"] = "stimuli_erp.mat"
    study.settings["brain"] = {"table": "stimuli_erp.mat", "measures": ["N400", "P600"]}
    stage = Plan(study.path).rsa
    assert stage.words.passages == sentences
    assert stage.responses[0].features()[2] == pytest.approx(
        erp[1][0, [0, 1, 3]].mean(axis=0)[[2, 4]]
    )
    study.settings["brain"]["subject"] = "subject"
    third = Plan(study.path).rsa.responses[2]
    assert (list(third.left_out), third.features()[3, 0]) == ([2], erp[1][1, 2, 2])
