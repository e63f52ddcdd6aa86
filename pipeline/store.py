"""The output folder. Every write is whole or absent, and a damaged file counts as absent."""

import io
import json
import logging
import os
import random
import re
import tempfile
import time
import uuid
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, TypeVar

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from fsspec.implementations.local import LocalFileSystem

from brainsweep.errors import UserError, without_secrets
from brainsweep.pipeline.digests import digest

FORMAT = 1
Result = TypeVar("Result")
log = logging.getLogger("brainsweep")


class Store:
    """Opening one writes nothing. Names are paths below the output, with forward slashes."""

    def __init__(self, location: str) -> None:
        self.location = without_secrets(location).rstrip("/")  # for messages
        try:
            self._files, self._root = fsspec.url_to_fs(location, use_listings_cache=False)
        except ImportError as error:
            raise UserError(
                f"The output {location} cannot be opened: {error}. "
                "The extras `s3` and `gcs` of brainsweep install what is needed."
            ) from None
        except ValueError as error:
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

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        """A file that is absent is no fault."""
        try:
            with suppress(FileNotFoundError, NotADirectoryError):
                yield
        except UserError:
            raise
        except Exception as error:  # each cloud's client has its own, as for missing credentials
            raise UserError(f"{self.location}/{name} cannot be read: {error}") from None

    def read(self, name: str) -> bytes | None:
        with self._reading(name):
            return self._files.cat_file(self.path(name))
        return None

    def read_from_disk(self, name: str, read: Callable[[Path], Result]) -> Result | None:
        """For a file too large to hold. A remote one is copied first. None if it is absent."""
        with self._reading(name):
            if self.is_local:
                return read(Path(self.path(name)))
            with tempfile.TemporaryDirectory() as folder:
                self._files.get_file(self.path(name), copy := f"{folder}/{Path(name).name}")
                return read(Path(copy))
        return None

    def read_json(self, name: str) -> Any:
        try:
            return json.loads(self.read(name) or "null")
        except ValueError:
            return None

    def read_table(self, name: str) -> pa.Table | None:
        if (data := self.read(name)) is None:
            return None
        try:
            file = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True)
            return file.read(use_threads=False)
        except (OSError, pa.ArrowException):
            return self._damaged(name)

    def read_arrays(self, name: str) -> dict[str, np.ndarray] | None:
        if (data := self.read(name)) is None:
            return None
        try:
            return dict(np.load(io.BytesIO(data), allow_pickle=False))
        except (OSError, ValueError, EOFError, TypeError, zipfile.BadZipFile):
            return self._damaged(name)

    def _damaged(self, name: str) -> Any:
        log.warning("%s/%s is damaged, and counts as missing.", self.location, name)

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
        options = {"compression": "zstd", "write_page_checksum": True, "use_dictionary": False}
        with self.writing(name) as stream, pq.ParquetWriter(stream, schema, **options) as writer:
            yield writer

    def write_table(self, name: str, table: pa.Table) -> None:
        with self.table_writer(name, table.schema) as writer:
            writer.write_table(table)

    def write_arrays(self, name: str, arrays: Mapping[str, Any]) -> None:
        with self.writing(name) as stream:
            np.savez(stream, allow_pickle=False, **arrays)

    def has(self, name: str) -> bool:
        return self._files.exists(self.path(name))

    def remove(self, name: str) -> None:
        if self.has(name):
            self._files.rm_file(self.path(name))

    def move(self, name: str, to: str) -> None:
        self._files.makedirs(self.path(to).rsplit("/", 1)[0], exist_ok=True)
        self._files.mv(self.path(name), self.path(to))

    def alone(self, write: Callable[[], Result]) -> Result:
        """Repeat `write` until no other run has begun the same meanwhile.

        The last run to finish has then written every file. This needs no lock, which object stores
        lack and a killed run would leave behind.
        """
        patience = 2.0
        while True:
            mine = uuid.uuid4().bytes
            self.write("store/publisher", mine)
            result = write()
            if self.read("store/publisher") == mine:
                return result
            log.info("Another run is writing its tables to this output. This one will follow it.")
            time.sleep(random.uniform(0, patience))
            patience *= 2

    def last_key(self, subject: str) -> dict[str, Any] | None:
        """What `explain_change` was last told of this subject."""
        return self.read_json(_key_file(subject))

    def explain_change(self, subject: str, key: Mapping[str, Any]) -> None:
        """Before computing, say what differs from the last time that this subject was computed."""
        before, now = self.last_key(subject), json.loads(json.dumps(key))
        if changes := list(_differences(before or now, now)):
            log.info("%s is computed anew, because %s.", subject, "; ".join(changes))
        if before != now:
            self.write_json(_key_file(subject), now)


def _key_file(subject: str) -> str:
    return f"store/keys/{digest(subject)}.json"


def _differences(before: Any, now: Any, place: str = "") -> Iterator[str]:
    if isinstance(before, dict) and isinstance(now, dict):
        for name in now:
            yield from _differences(before.get(name), now[name], f"{place}.{name}".lstrip("."))
    elif before != now:
        is_digest = re.fullmatch("[0-9a-f]{24}", str(now))
        yield f"{place} changed" + ("" if is_digest else f" from {before!r} to {now!r}")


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
