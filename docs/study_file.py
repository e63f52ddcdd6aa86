"""Writes the reference at the end of study-file.md from the settings: python docs/study_file.py"""

import json
from pathlib import Path
from typing import get_args

from brainsweep.pipeline.sections import Section
from brainsweep.pipeline.settings import Study

PAGE, START = Path(__file__).with_name("study-file.md"), "## Settings\n"


def sections_in(annotation):
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return [annotation]
    return [found for part in get_args(annotation) for found in sections_in(part)]


def tables(section, path=""):
    yield f"\n### {f'`{path}`' if path else 'Top level'}\n"
    yield "| key | default | meaning |\n| --- | --- | --- |"
    for name, field in section.model_fields.items():
        shown = (
            ""
            if field.default in (None, {})
            else "`" + json.dumps(field.default, default=str) + "`"
        )
        yield f"| `{name}` | {'required' if field.is_required() else shown} | {field.description} |"
    for name, field in section.model_fields.items():
        named = ".NAME" if "dict[" in str(field.annotation) else ""
        for inner in sections_in(field.annotation):
            yield from tables(inner, f"{path}.{name}{named}".lstrip("."))


def page():
    return PAGE.read_text("utf-8").split(START)[0] + START + "\n".join(tables(Study)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
