"""The summarization test set, in the seeded order in which it is run."""

from dataclasses import dataclass

from brainsweep.errors import UserError
from brainsweep.pipeline.digests import digest
from brainsweep.pipeline.readers.table import Table, matching_files
from brainsweep.pipeline.settings import Sweep

MOST_DOCUMENTS = 500_000  # the driver holds every summary's scores


@dataclass(frozen=True)
class Document:
    id: str
    row: int
    digest: str  # of the two texts: results follow them, whatever their row or name
    article: str
    reference: str


def read_documents(sweep: Sweep, seed: int) -> list[Document]:
    """The order comes from each document's own text, so adding documents reorders none."""
    documents: dict[str, Document] = {}
    for path in matching_files(sweep.data, "sweep.data"):
        table = Table.read(path, (sweep.id, sweep.document, sweep.reference), multiline=True)
        articles = table.texts(sweep.document, "sweep.document")
        references = table.texts(sweep.reference, "sweep.reference")
        names = table.texts(sweep.id or "id", "sweep.id") if sweep.id or "id" in table else None
        for row, texts in enumerate(zip(articles, references, strict=True)):
            name = names[row] if names else str(len(documents))
            if name in documents:
                raise UserError(
                    f"{table.at(row)}: the id {name!r} is used twice. Give each document its own, "
                    "or name another column in sweep.id."
                )
            try:
                documents[name] = Document(
                    name, len(documents), digest(*map(str.encode, texts)), *texts
                )
            except UnicodeEncodeError:
                raise UserError(f"{table.at(row)} holds half of an escaped character.") from None
    if (count := min(len(documents), sweep.limit or len(documents))) > MOST_DOCUMENTS:
        raise UserError(
            f"The sweep would take {count:,} documents, and the limit is {MOST_DOCUMENTS:,}. "
            "Take a sample with sweep.limit."
        )
    return sorted(documents.values(), key=lambda d: digest([seed, d.digest]))[: sweep.limit]
