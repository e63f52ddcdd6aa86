"""Reads a study file, and words its faults for the person who wrote it."""

from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from brainsweep.errors import UserError
from brainsweep.pipeline.settings import Study

MAX_BYTES = 1 << 20


class _Loader(yaml.SafeLoader):
    """Keeps keys as they are typed, so `01` and `no` stay names, and refuses a repeated one."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    problem = f"{key.value!r} is set twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
                key.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)


def load_study(path: str | Path) -> Study:
    path = Path(path)
    if not path.is_file():
        raise UserError(f"There is no study file at {path}. `brainsweep init` writes one.")
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over 1 MB, the limit for a study file. Is it the right file?")
    try:
        with path.open("rb") as stream:
            given = yaml.load(stream, _Loader)
        return Study.model_validate(given, context={"folder": path.parent.resolve()})
    except yaml.YAMLError as error:
        advice = "\nPut a value that starts with * in quotes." * ("alias" in str(error))
        raise UserError(f"{path} is not valid YAML: {error}{advice}") from None
    except ValidationError as error:
        faults = dict.fromkeys(map(_worded, error.errors()))
        raise UserError("\n".join(f"{path}: {fault}" for fault in faults)) from None


def _worded(fault: Any) -> str:
    place = ".".join(str(part) for part in fault["loc"] if "[" not in str(part))
    message, value = fault["msg"].removeprefix("Value error, ").rstrip("."), fault["input"]
    if fault["type"] == "missing":
        return f"{place} is missing. Add it."
    if fault["type"] == "model_type":
        message = "it must be a section of `key: value` settings"
    if isinstance(value, dict) and fault["type"] == "value_error":
        return f"{place}: {message}." if place else f"{message}."
    return f"{place or 'the file'} is {value!r:.80}: {message[0].lower()}{message[1:]}."
