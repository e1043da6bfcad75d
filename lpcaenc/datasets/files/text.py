"""From a path to bytes and text, within the size limit."""

import gzip
import unicodedata
import zlib
from pathlib import Path

MOST_BYTES = 2**30
_BLOCK_BYTES = 2**20


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def check_size(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise ValueError(f"{path} holds more than {MOST_BYTES:,} bytes, the most that is read; split it into parts")


def read_bytes(path: Path) -> bytes:
    check_size(path, path.stat().st_size)
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    try:
        with gzip.open(path) as file:
            # The size that a gzip file states wraps round at 4 GiB, so it is measured, without keeping the content.
            while file.read(_BLOCK_BYTES):
                check_size(path, file.tell())
            file.seek(0)
            return file.read()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"{path} is not a whole gzip file: {error}") from None


def read_text(path: Path, errors: str = "strict") -> str:
    """Return the text with Unix line ends, and with one spelling for each accented letter."""
    content = read_bytes(path)
    if b"\r" in content:
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        return unicodedata.normalize("NFC", content.decode("utf-8-sig", errors))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(f"{path}, line {line}: this is not UTF-8 text; save the file as UTF-8") from None
