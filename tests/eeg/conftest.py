import mne
import pytest

from brainsweep.pipeline.plan import Plan


@pytest.fixture
def lab(study):
    """The small study with recordings for its brain data. Its words are 4 passages of 10."""
    mne.set_log_level("error")
    study.without("sweep").settings |= {
        "brain": {"recordings": "*-raw.fif"},
        "cleaning": {"ica": False},
    }
    study.brain, study.cleaning = study.settings["brain"], study.settings["cleaning"]
    study.onsets = [3 + 1.5 * n + 4 * (n // 10) for n in range(40)]
    study.save = lambda raw, name="s1": raw.save(study.folder / f"{name}-raw.fif", overwrite=True)

    def clean(subject="s1"):
        study.tables = study.run(only="eeg")
        return mne.read_epochs(study.output / f"cleaned/{subject}-epo.fif")

    def joined():
        runs = Plan(study.path).eeg.sessions[0].load().runs
        return {
            int(i): round(s, 2)
            for run in runs
            for i, s in zip(run.items, run.seconds.tolist(), strict=True)
        }

    study.clean, study.joined = clean, joined
    return study
