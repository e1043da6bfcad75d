"""A clock of the time spent on compiling kernels, so that rates can leave it out."""

import time
from typing import Self


class _CompilerClock:
    """Numba compiles under one lock, so its nested compilations are all that overlap."""

    def __init__(self) -> None:
        self._depth, self._started, self._finished = 0, 0.0, 0.0

    @property
    def seconds(self) -> float:
        return self._finished + (time.perf_counter() - self._started if self._depth else 0)

    def start(self) -> None:
        if not self._depth:
            self._started = time.perf_counter()
        self._depth += 1

    def stop(self) -> None:
        self._finished, self._depth = self.seconds if self._depth == 1 else self._finished, self._depth - 1


COMPILER = _CompilerClock()


class Stopwatch:
    """Times a block. ``seconds`` leaves out the time of ``compiling``."""

    def __enter__(self) -> Self:
        self.seconds, self.compiling = time.perf_counter(), COMPILER.seconds
        return self

    def __exit__(self, *error: object) -> None:
        self.compiling = COMPILER.seconds - self.compiling
        self.seconds = time.perf_counter() - self.seconds - self.compiling
