"""The progress bars of reading. They appear once it has taken a while."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

_DELAY_SECONDS = 1.0
_is_shown = ContextVar("is_shown", default=True)


@contextmanager
def showing_progress(shown: bool) -> Iterator[None]:
    token = _is_shown.set(shown)
    try:
        yield
    finally:
        _is_shown.reset(token)


def progress_bar(total: int, unit: str) -> tqdm:
    is_hidden = total < 2 or not _is_shown.get()
    return tqdm(total=total, desc="reading", unit=f" {unit}", delay=_DELAY_SECONDS, leave=False, disable=is_hidden)
