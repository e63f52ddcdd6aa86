"""The output folder. Every write is whole or absent, and a damaged file counts as absent."""

import json
import logging
import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import fsspec
import pyarrow as pa
import pyarrow.parquet as pq
from fsspec.implementations.local import LocalFileSystem

from brainsweep.errors import UserError
from brainsweep.pipeline.digests import digest

FORMAT = 1
log = logging.getLogger("brainsweep")


class Store:
    """Opening one writes nothing. Names are paths below the output, with forward slashes."""

    def __init__(self, location: str) -> None:
        self.location = location.rstrip("/")
        try:
            self._files, self._root = fsspec.url_to_fs(location, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise UserError(f"The output {location} cannot be opened: {error}") from None
        self.is_local = isinstance(self._files, LocalFileSystem)
        if self.is_local and Path(self._root).is_file():
            raise UserError(f"The output {location} is a file. Name a folder.")
        found = self.read_json("store/format.json")
        if found and found["version"] > FORMAT:
            raise UserError(
                f"{location} was written by a newer brainsweep (format {found['version']}; this "
                f"one reads {FORMAT}). Upgrade brainsweep, or choose another output."
            )

    def create(self) -> None:
        self.write_json("store/format.json", {"version": FORMAT})

    def path(self, name: str) -> str:
        return f"{self._root.rstrip('/')}/{name}"

    def list(self, folder: str, suffix: str) -> list[str]:
        try:
            found = self._files.ls(self.path(folder), detail=False)
        except (FileNotFoundError, NotADirectoryError):
            return []
        return sorted(
            f"{folder}/{path.rsplit('/', 1)[-1]}" for path in found if path.endswith(suffix)
        )

    def read(self, name: str) -> bytes | None:
        try:
            return self._files.cat_file(self.path(name))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise UserError(f"{self.location}/{name} cannot be read: {error}") from None

    def read_json(self, name: str) -> Any:
        try:
            return json.loads(self.read(name) or "null")
        except ValueError:
            return None

    def read_table(self, name: str, columns: Sequence[str] | None = None) -> pa.Table | None:
        if (data := self.read(name)) is None:
            return None
        try:
            file = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True)
            table = file.read(use_threads=False)
        except (OSError, pa.ArrowException):
            log.warning("%s/%s is damaged, and counts as missing.", self.location, name)
            return None
        return table if columns is None else table.select(columns)

    @contextmanager
    def writing(self, name: str) -> Iterator[IO[bytes]]:
        """A stream whose bytes appear under the name only once all of them are written."""
        try:
            if self.is_local:
                with _replacing(Path(self.path(name))) as stream:
                    yield stream
            else:
                with self._uploading(name) as stream:
                    yield stream
        except OSError as error:
            raise UserError(
                f"{self.location}/{name} cannot be written: {error.strerror or error}. What was "
                "stored before is intact. Make room or mend the permissions, then run again."
            ) from None

    @contextmanager
    def _uploading(self, name: str) -> Iterator[IO[bytes]]:
        import tempfile

        with tempfile.NamedTemporaryFile() as stream:
            yield stream
            stream.flush()
            self._files.put_file(stream.name, self.path(name))

    def write(self, name: str, data: bytes) -> None:
        with self.writing(name) as stream:
            stream.write(data)

    def write_json(self, name: str, value: Any) -> None:
        self.write(name, json.dumps(value, indent=2, ensure_ascii=False).encode() + b"\n")

    @contextmanager
    def table_writer(self, name: str, schema: pa.Schema) -> Iterator[pq.ParquetWriter]:
        options = {"compression": "zstd", "write_page_checksum": True}
        with self.writing(name) as stream, pq.ParquetWriter(stream, schema, **options) as writer:
            yield writer

    def write_table(self, name: str, table: pa.Table) -> None:
        with self.table_writer(name, table.schema) as writer:
            writer.write_table(table)

    def remove(self, name: str) -> None:
        if self._files.exists(self.path(name)):
            self._files.rm_file(self.path(name))

    def explain_change(self, subject: str, key: Mapping[str, Any]) -> None:
        """Before computing, say what differs from the last time that this subject was computed."""
        name, now = f"store/keys/{digest(subject)}.json", json.loads(json.dumps(key))
        before = self.read_json(name)
        if changes := list(_differences(before or now, now)):
            log.info("%s is computed anew, because %s.", subject, "; ".join(changes))
        if before != now:
            self.write_json(name, now)


def _differences(before: Any, now: Any, place: str = "") -> Iterator[str]:
    if isinstance(before, dict) and isinstance(now, dict):
        for name in now:
            yield from _differences(before.get(name), now[name], f"{place}.{name}".lstrip("."))
    elif before != now:
        yield f"{place} changed from {before!r} to {now!r}"


@contextmanager
def _replacing(target: Path) -> Iterator[IO[bytes]]:
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


class Tables(Mapping[str, pa.Table]):
    """A run's tables by name, each read when it is first asked for."""

    def __init__(self, store: Store, names: Sequence[str]) -> None:
        self._store, self._tables = store, dict[str, pa.Table | None].fromkeys(names)

    def __getitem__(self, name: str) -> pa.Table:
        if self._tables[name] is None:
            self._tables[name] = self._store.read_table(f"tables/{name}.parquet")
        return self._tables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)

    def __repr__(self) -> str:
        return f"<tables in {self._store.location}: {', '.join(self)}>"
