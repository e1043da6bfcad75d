"""What every encoding is, and what it hands back."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np

from lpcaenc.graphs import GraphSet, Run


@dataclass(frozen=True)
class Features:
    """The values of an encoding on a whole collection, in flat float32 arrays.

    Attributes:
        nodes: ``[nodes, width]``; the width may be 0.
        pairs: ``[Σ n², channels]``, each graph row-major.
        factors: ``[nodes, 2k]``, L beside R before normalisation. May be ``nodes`` itself.
        stats: Columns with a value per graph. Those that the encoding leaves out get defaults.
        backend: What computed the values.
    """

    nodes: np.ndarray
    pairs: np.ndarray | None = None
    factors: np.ndarray | None = None
    stats: dict[str, np.ndarray] = field(default_factory=dict)
    backend: str = "torch"


@dataclass(frozen=True)
class Encoding(ABC):
    """An immutable description of an encoding. Its fields are all the settings that affect the output."""

    #: Larger graphs are refused before any work starts.
    max_nodes: ClassVar[int] = 10_000
    #: Part of the cache key. It goes up whenever a change moves the values.
    version: ClassVar[int] = 1

    @abstractmethod
    def compute(self, graphs: GraphSet, run: Run) -> Features:
        """Encode every graph."""

    def describe(self) -> dict[str, Any]:
        """Return the name, version and settings, ready for JSON."""
        settings = {setting.name: getattr(self, setting.name) for setting in fields(self)}
        return {"name": type(self).__name__, "version": self.version, "settings": settings}

    # The checks also store the value as a plain Python type, so that 1, 1.0 and np.float64(1) share a cache key.

    def _check_integer(self, name: str, *, least: int = 1, most: int | None = None) -> None:
        value = getattr(self, name)
        if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= (most or math.inf):
            raise self._refusal(name, f"an integer from {least} to {most}" if most else f"an integer ≥ {least}")
        object.__setattr__(self, name, int(value))

    def _check_number(self, name: str, *, allow_zero: bool = False) -> None:
        value = getattr(self, name)
        is_finite = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
        if not is_finite or value < 0 or (value == 0 and not allow_zero):
            raise self._refusal(name, f"a finite number {'≥' if allow_zero else '>'} 0")
        object.__setattr__(self, name, float(value))

    def _check_flag(self, name: str) -> None:
        if not isinstance(getattr(self, name), bool):
            raise self._refusal(name, "True or False")

    def _refusal(self, name: str, allowed: str) -> ValueError:
        return ValueError(f"{type(self).__name__}: {name} must be {allowed}; got {getattr(self, name)!r}")
