"""A progress bar that stays alive during long native calls."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Lock, Thread

from tqdm.auto import tqdm

from .compiling import COMPILER

_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left"


@contextmanager
def progress_bar(name: str, total: float, is_wanted: bool = True) -> Iterator[Callable[[float], None]]:
    """Yield a function that any thread may call with the amount that it has just done."""
    if not is_wanted:
        yield lambda amount: None
        return
    is_over, lock = Event(), Lock()
    with tqdm(total=total, desc=name, leave=False, bar_format=_FORMAT, smoothing=0) as bar:

        def advance(amount: float) -> None:
            with lock:
                bar.update(min(amount, total - bar.n))

        def beat() -> None:
            compiled = COMPILER.seconds
            while not is_over.wait(0.5):
                bar.start_t += (now := COMPILER.seconds) - compiled  # Compiling says nothing of the time left.
                bar.set_description_str(f"{name}, compiling its kernel once" if now > compiled else name)
                compiled = now

        heart = Thread(target=beat, daemon=True)
        heart.start()
        try:
            yield advance
        finally:
            is_over.set()
            heart.join()
