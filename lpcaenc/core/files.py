"""Files that appear whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path, scratch: Path | None = None, durable: bool = True) -> Iterator[BinaryIO]:
    """Open a file that takes the place of ``path`` once it is wholly on disk. Until then it lies in ``scratch``.

    Unless it must be ``durable`` through a power cut, nothing waits for the disk.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = (scratch or path.parent) / f".{uuid.uuid4().hex}.partial"
    try:
        with partial.open("wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
