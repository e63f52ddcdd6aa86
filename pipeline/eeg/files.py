"""Which files belong to which subject."""

import re
from collections import defaultdict
from pathlib import Path

from brainsweep.errors import UserError, suggestion
from brainsweep.pipeline.eeg.settings import Brain
from brainsweep.pipeline.readers.table import matching_files, natural

_HEADERS = {".eeg": ".vhdr", ".vmrk": ".vhdr", ".fdt": ".set"}  # by the files that go with them
_BIDS_KINDS = (".vhdr", ".edf", ".bdf", ".set", ".fif")


def stem(path: str) -> str:
    return re.sub(r"([-_.](epo|raw|eeg))?\.\w+(\.gz)?$", "", Path(path).name)


def subject_files(brain: Brain) -> dict[str, list[str]]:
    """In natural order. A subject's recordings are in the order in which they were made."""
    name = "recordings" if brain.recordings else "epochs"
    setting, where = getattr(brain, name), f"brain.{name}"
    files = defaultdict[str, list[str]](list)
    if isinstance(setting, dict):
        for subject, given in setting.items():
            for pattern in [given] if isinstance(given, str) else given:
                files[subject] += _matching(pattern, f"{where}.{subject}")
    else:
        bids = name == "recordings" and Path(setting).is_dir()
        for path in _bids(Path(setting), brain.task) if bids else _matching(setting, where):
            files[re.sub(r"^(sub-[^_]+)_.*", r"\1", stem(path))].append(path)
    for subject, paths in files.items():
        distinct = set(paths if isinstance(setting, dict) else map(stem, paths))
        if len(paths) > (1 if brain.epochs else len(distinct)):
            raise UserError(
                f"{', '.join(paths)} all belong to subject {subject!r}. "
                f"Make {where} a mapping of each subject to its own data."
            )
    return {subject: files[subject] for subject in sorted(files, key=natural)}


def _matching(pattern: str, setting: str) -> list[str]:
    if "://" in pattern:
        raise UserError(f"{setting} is {pattern}, but MNE reads local files only. Download them.")
    found = matching_files(pattern, setting)
    main = [path for path in found if Path(path).suffix.lower() not in _HEADERS]
    return main or list(dict.fromkeys(map(_header_of, found)))


def _header_of(path: str) -> str:
    """An `.eeg` file with no header beside it may be Nihon Kohden's."""
    header = Path(path).with_suffix(_HEADERS[Path(path).suffix.lower()])
    return str(header) if header.is_file() else path


def _bids(root: Path, task: str | None) -> list[str]:
    tasks = defaultdict(list)
    for path in sorted(root.glob("sub-*/**/*_eeg.*"), key=lambda path: natural(str(path))):
        if path.suffix.lower() in _BIDS_KINDS:
            tasks[path.name.partition("_task-")[2].partition("_")[0]].append(str(path))
    if not tasks:
        raise UserError(
            f"brain.recordings is the folder {root}, which has no BIDS recordings "
            "(sub-*/eeg/*_eeg.*). For other files give a glob, such as eeg/*.vhdr."
        )
    if task is None and len(tasks) == 1:
        return tasks.popitem()[1]
    if task is None or task not in tasks:
        raise UserError(f"Set brain.task to a task of {root}. {suggestion(task or '', tasks)}")
    return tasks[task]


def sidecar(path: str, kind: str) -> str | None:
    """A BIDS recording's table of `events` or `channels`, if it has one."""
    beside = Path(path).with_name(f"{stem(path)}_{kind}.tsv")
    return str(beside) if beside.is_file() else None
