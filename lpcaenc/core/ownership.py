"""A folder in which a run replaces only what an earlier run of the same command wrote."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import xxhash
from filelock import FileLock, Timeout

from .files import replacing

_RECORD = ".lpcaenc/files.json"


class OwnedFolder:
    """Keeps a record of each file that was written, with the command that wrote it and a digest of its content."""

    def __init__(self, path: Path, command: str) -> None:
        self.path, self.command = path, command
        self._files: dict[str, list[str | None]] = {}
        self._written: set[str] = set()

    @contextmanager
    def claimed(self, names: Iterable[str], inputs: Iterable[Path] = (), adopted: Iterable[str] = ()) -> Iterator[None]:
        """Keep other runs out, unless one of ``names`` may not be replaced. ``adopted`` files need no record."""
        (self.path / _RECORD).parent.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock((self.path / _RECORD).with_name("lock")).acquire(blocking=False)
        except Timeout:
            raise OSError(f"another run is writing to {self.path}; choose another folder") from None
        with lock:
            if (self.path / _RECORD).exists():
                self._files = json.loads((self.path / _RECORD).read_bytes())
            else:
                self._files = {name: [self.command, None] for name in adopted}
            for name in names:
                if (self.path / name).exists() and (reason := self._why_kept(name, inputs)):
                    raise FileExistsError(f"not replacing {self.path / name}, as {reason}; choose another folder")
            yield

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        self._record(name, None)  # A kill in between must not leave a file without an owner.
        try:
            yield self.path / name
        finally:
            self._record(name, self._digest(name) if (self.path / name).exists() else "")
        self._written.add(name)

    def remove(self, name: str) -> None:
        """Delete a file, if it is still as this command wrote it."""
        if (self.path / name).exists() and not self._why_kept(name):
            (self.path / name).unlink()

    def remove_stale(self, inputs: Iterable[Path] = ()) -> None:
        """Delete what an earlier run wrote and this one has not."""
        for name in self._files.keys() - self._written:
            if Path(name).name == name and (self.path / name).exists() and not self._why_kept(name, inputs):
                (self.path / name).unlink()

    def _why_kept(self, name: str, inputs: Iterable[Path] = ()) -> str | None:
        if any(one.exists() and one.samefile(self.path / name) for one in inputs):
            return "it is an input of this run"
        if name not in self._files:
            return "no earlier run is known to have written it"
        command, digest = self._files[name]
        if command != self.command:
            return f"lpcaenc {command} wrote it"
        return None if digest in (None, self._digest(name)) else "it has changed since a run wrote it"

    def _digest(self, name: str) -> str:
        with (self.path / name).open("rb") as file:
            return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()  # type: ignore[arg-type]

    def _record(self, name: str, digest: str | None) -> None:
        self._files[name] = [self.command, digest]
        with replacing(self.path / _RECORD, durable=False) as file:
            file.write(json.dumps(self._files).encode())
