"""A folder of stored results, each named after what determines it."""

import shutil
import warnings
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from .result import EncodingResult, load
from .storage import DamagedResultError


def find_or_compute(entry: Path, compute: Callable[[], EncodingResult]) -> EncodingResult:
    """Return the result stored at ``entry``, computing it first if it is absent or damaged."""
    try:
        return _hit(entry)  # without the lock, so that a read-only cache serves too
    except (FileNotFoundError, DamagedResultError):
        entry.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(entry.with_suffix(".lock")):
        try:
            return _hit(entry)  # another job may have held the lock to compute it
        except DamagedResultError as error:
            warnings.warn(f"recomputing a damaged cache entry: {error}", RuntimeWarning, stacklevel=2)
            shutil.rmtree(entry)
        except FileNotFoundError:
            pass
        result = compute()
        result.save(entry)
        return result


def _hit(entry: Path) -> EncodingResult:
    result = load(entry)
    result.from_cache = True
    return result
