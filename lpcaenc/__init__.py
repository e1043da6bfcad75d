"""Batched logistic PCA encodings of whole graph datasets."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .analysis import benchmark, by_size, encoding_similarity  # noqa: F401
    from .api import ConvergenceWarning, encode, find_rank  # noqa: F401
    from .datasets import read_graphs  # noqa: F401
    from .encodings import *  # noqa: F403
    from .factorize import BackendWarning  # noqa: F401
    from .results import DamagedResultError, EncodingResult, load, to_dense_pairs  # noqa: F401
    from .training import load_model, train  # noqa: F401
    from .transform import AddEncoding  # noqa: F401

# The names load on first use, so that the command line can print its help without importing torch.
_NAMES = {
    ".analysis": ["benchmark", "by_size", "encoding_similarity"],
    ".api": ["ConvergenceWarning", "encode", "find_rank"],
    ".datasets": ["read_graphs"],
    ".factorize": ["BackendWarning"],
    ".results": ["DamagedResultError", "EncodingResult", "load", "to_dense_pairs"],
    ".training": ["load_model", "train"],
    ".transform": ["AddEncoding"],
}
_ELSEWHERE = {name: module for module, names in _NAMES.items() for name in names}


def __getattr__(name: str) -> Any:
    if name in _ELSEWHERE:
        return getattr(import_module(_ELSEWHERE[name], __name__), name)
    if name == "__all__":
        return [*import_module(".encodings", __name__).__all__, *_ELSEWHERE]
    if not name.startswith("_") and name in __getattr__("__all__"):
        return getattr(import_module(".encodings", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__getattr__("__all__"))
