"""Files for spreadsheets, in which a word such as `=1+1` stays a word."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from brainsweep.errors import UserError
from brainsweep.pipeline.readers.table import NUMBER

_FORMULA = r"^([=+\-@\t\r])"


def check_csv_name(path: Path) -> None:
    """Also called before work that takes a while."""
    if path.suffix.lower() != ".csv":
        raise UserError(f"The file is written as CSV, so give {path} the ending .csv.")
    if path.exists():
        raise UserError(f"{path} was not written: File exists. Name another file.")


def write_new(path: Path, data: bytes) -> None:
    """A user's file is never overwritten."""
    try:
        with path.open("xb") as stream:
            stream.write(data)
    except OSError as error:
        raise UserError(f"{path} was not written: {error.strerror}. Name another file.") from None


def write_csv(path: Path, header: Sequence[Any], rows: Iterable[Sequence[Any]]) -> None:
    """Text that could be a formula gets a space before it, which brainsweep's reader drops."""

    def cell(value: Any) -> Any:
        risky = isinstance(value, str) and re.match(_FORMULA, value)
        return f" {value}" if risky and not NUMBER.fullmatch(value) else value

    check_csv_name(path)
    text = io.StringIO()
    csv.writer(text).writerows(map(cell, row) for row in [header, *rows])
    write_new(path, text.getvalue().encode("utf-8-sig"))


def append_csv(stream: IO[bytes], table: pa.Table, *, first: bool) -> None:
    """Rows of a result table. Text that could be a formula gets an apostrophe before it."""
    cells = [pc.binary_join(c, " ") if pa.types.is_list(c.type) else c for c in table.columns]
    cells = [
        pc.replace_substring_regex(c, _FORMULA, r"'\1") if c.type == pa.string() else c
        for c in cells
    ]
    stream.write("\ufeff".encode() if first else b"")
    options = pyarrow.csv.WriteOptions(include_header=first)
    pyarrow.csv.write_csv(pa.table(cells, table.column_names), stream, options)
