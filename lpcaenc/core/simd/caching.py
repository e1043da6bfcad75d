"""The decorator of every Numba function that Python calls."""

import re
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

import xxhash
from numba import njit
from numba.core import event

from lpcaenc.core.compiling import COMPILER


class _Timer(event.Listener):
    def on_start(self, event: object) -> None:
        COMPILER.start()

    def on_end(self, event: object) -> None:
        COMPILER.stop()


event.register("numba:compile", _Timer())


def kernel(function: Callable[..., Any]) -> Any:
    """Compile ``function`` on first use, and keep the machine code until a file that went into it changes."""
    compiled = njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # There is no folder to write to, so each process compiles.
        compiled.enable_caching()
        # Numba by itself watches only the function's own file.
        sources = _sources(function.__module__, {})
        compiled._cache._cache_file._source_stamp = xxhash.xxh3_128_hexdigest(b"".join(sources.values()))
    return compiled


def _sources(name: str, found: dict[str, bytes]) -> dict[str, bytes]:
    """Add a module's text, and if it holds compiled code, that of the package's modules that it imports."""
    module = import_module(name)
    found[name] = text = Path(str(module.__file__)).read_bytes()
    if re.search(rb"^from (numba|llvmlite)", text, re.MULTILINE):
        for written in re.findall(rb"^from (\S+) import", text, re.MULTILINE):
            imported = resolve_name(written.decode(), module.__package__)
            if imported.split(".")[0] == name.split(".")[0] and imported not in found:
                _sources(imported, found)
    return found
