"""A table file as numbered rows of text. No cell is ever guessed to be a number or missing."""

import csv
import io
import json
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq

from brainsweep.errors import UserError
from brainsweep.pipeline.readers.frank import frank_records

Rows = list[tuple[int, list[str]]]  # each with its line number; the header comes first
HEADER_WITHIN = 30  # lines of titles and notes above the header
MAX_CELL = 1_000_000  # characters


def plain(name: str) -> str:
    """A column name, whatever its case and separators."""
    return re.sub(r"[\s_.-]+", " ", name).strip().casefold()


def read_rows(path: str, wanted: Sequence[str], multiline: bool) -> tuple[Rows, str | None]:
    """The rows, and the delimiter if there is one. `wanted` names help to find the header."""
    kind = path.lower().removesuffix(".gz").rsplit(".", 1)[-1]
    names = {plain(name) for name in wanted}

    def likeness(cells: list[str]) -> tuple[int, int]:
        return len(names & set(map(plain, cells))), sum(map(bool, cells))

    if kind in ("xls", "ods", "sav", "rds", "rdata", "numbers"):
        raise UserError(f"{path} is a .{kind} file, which is not read. Save it as .xlsx or CSV.")
    with reading(path) as stream:
        data = stream.read()
        if kind == "parquet":
            return _from_records(enumerate(pq.read_table(io.BytesIO(data)).to_pylist(), 1)), None
        if kind in ("xlsx", "xlsm"):
            return _from_workbook(data, likeness), None
        if kind == "mat":
            return _from_records(enumerate(frank_records(data, path, "subject" in names), 1)), None
        text = data.decode("utf-8-sig")
    if kind in ("jsonl", "ndjson", "json"):
        return _from_records(_json_records(text, path)), None
    return _from_delimited(text, path, likeness, multiline)


def read_text(path: str) -> str:
    with reading(path) as stream:
        return stream.read().decode("utf-8-sig")


@contextmanager
def reading(path: str) -> Iterator[IO[bytes]]:
    """A file's bytes, unzipped. Faults in reading or decoding them become messages."""
    try:
        with fsspec.open(path, "rb", compression="infer", expand=False) as stream:
            yield stream
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(
            f"{path}, line {line}, is not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8')."
        ) from None
    except (OSError, EOFError, zlib.error, pa.ArrowInvalid, zipfile.BadZipFile) as error:
        raise UserError(f"{path} cannot be read: {error}") from None


def _text(value: Any) -> str:
    if isinstance(value, list):  # some test sets keep a text as its sentences
        return "\n".join(map(_text, value))
    return "" if value is None or value != value else str(value)


def _from_records(numbered: Iterator[tuple[int, dict[str, Any]]]) -> Rows:
    records = list(numbered)
    header = list(dict.fromkeys(name for _, record in records for name in record))
    return [(0, header), *((n, [_text(record.get(c)) for c in header]) for n, record in records)]


def _json_records(text: str, path: str) -> Iterator[tuple[int, dict[str, Any]]]:
    decoder, gap = json.JSONDecoder(), re.compile(r"[\s\ufeff]*")
    at, line = 0, 1
    while (start := gap.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", at, start)
        try:
            value, at = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise UserError(f"{path}, line {error.lineno}, is not JSON: {error.msg}.") from None
        for record in value if isinstance(value, list) else [value]:
            if not isinstance(record, dict):
                raise UserError(f"{path}, line {line}: each row must be a JSON object, in braces.")
            yield line, record
        line += text.count("\n", start, at)


Likeness = Callable[[list[str]], tuple[int, int]]


def _from_workbook(data: bytes, likeness: Likeness) -> Rows:
    import openpyxl

    starts = []
    for sheet in openpyxl.load_workbook(io.BytesIO(data), data_only=True).worksheets:
        rows = [(n, list(map(_text, row))) for n, row in enumerate(sheet.values, 1)]
        starts += [(rows, index) for index in range(min(HEADER_WITHIN, len(rows)))]
    rows, index = max(starts, key=lambda s: likeness(s[0][s[1]][1]), default=([], 0))
    return rows[index:]


def _from_delimited(text: str, path: str, likeness: Likeness, multiline: bool) -> tuple[Rows, str]:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_CELL))
    lines = io.StringIO(text, newline=None).readlines() or [""]
    starts = [(i, mark) for i in range(min(HEADER_WITHIN, len(lines))) for mark in ",\t;|"]
    first, mark = max(starts, key=lambda s: likeness(_split(lines[s[0]], s[1])))
    if not multiline:
        return [(n, _split(line, mark)) for n, line in enumerate(lines[first:], first + 1)], mark
    reader = csv.reader(lines[first:], delimiter=mark, strict=True, skipinitialspace=True)
    rows, line = [], first + 1
    try:
        for cells in reader:
            rows.append((line, cells))
            line = first + reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{path}, line {line}: {error}. Put each text in double quotes and double those "
            "inside it, or use JSON Lines."
        ) from None
    return rows, mark


def _split(line: str, mark: str) -> list[str]:
    """One line's cells. A quotation mark that does not enclose a whole cell is part of the text."""
    if '"' not in line:
        return line.rstrip("\n").split(mark)
    sign = re.escape(mark)
    cells = re.finditer(rf'(?: *"((?:[^"]|"")*)" *|([^{sign}]*)){sign}', line.rstrip("\n") + mark)
    return [cell[2] if cell[1] is None else cell[1].replace('""', '"') for cell in cells]
