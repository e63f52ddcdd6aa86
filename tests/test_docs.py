import re
import runpy
from pathlib import Path

from brainsweep.actors.decoding.settings import IMPLEMENTED
from brainsweep.pipeline.schemas import SCHEMAS

ROOT = Path(__file__).parents[1]


def test_the_study_file_reference_is_current():
    text = (ROOT / "docs/study-file.md").read_text()
    assert text == runpy.run_path(str(ROOT / "docs/study_file.py"))["page"]()
    assert all(f"`{name}`" in text for name in IMPLEMENTED)


def test_every_column_is_documented():
    text = (ROOT / "docs/results.md").read_text()
    for table, schema in SCHEMAS.items():
        section = text.split(f"### `{table}`")[1].split("\n#")[0]
        assert all(f"`{re.sub('^rouge.(?=_)', '', name)}`" in section for name in schema.names), (
            table
        )


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)
