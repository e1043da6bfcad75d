"""Batched logistic PCA encodings of whole graph datasets."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .encodings import *  # noqa: F403

# The names load on first use, so that the command line can print its help without importing torch.


def __getattr__(name: str) -> Any:
    if name == "__all__" or not name.startswith("_"):
        encodings = import_module(".encodings", __name__)
        if name == "__all__" or name in encodings.__all__:
            return getattr(encodings, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__getattr__("__all__"))
