"""What every encoding is, and what it hands back."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np

from lpcaenc.graphs import GraphSet, Run

ARRAYS = ("nodes", "pairs", "edges", "factors")


@dataclass(frozen=True)
class Features:
    """The values of an encoding on a whole collection, in flat float32 arrays. Pairs and edges may be float16.

    Attributes:
        nodes: ``[nodes, width]``; the width may be 0.
        pairs: ``[Σ n², channels]``, each graph row-major.
        edges: ``[edges, channels]``, by source and target, in place of ``pairs``. ``stats`` then has ``num_edges``.
        factors: ``[nodes, 2k]``, L beside R before normalisation. May be ``nodes`` itself.
        stats: Columns with a value per graph. Those that the encoding leaves out get defaults.
        backend: What computed the values.
    """

    nodes: np.ndarray
    pairs: np.ndarray | None = None
    edges: np.ndarray | None = None
    factors: np.ndarray | None = None
    stats: dict[str, np.ndarray] = field(default_factory=dict)
    backend: str = "torch"

    @classmethod
    def concatenate(cls, parts: Sequence["Features"]) -> "Features":
        """Join the values of consecutive collections."""
        first = parts[0]
        if len(parts) == 1:
            return first
        names = [name for name in ARRAYS if getattr(first, name) is not None]
        arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        return cls(**arrays, stats=concatenate_stats(parts), backend=joint_backend(part.backend for part in parts))

    def with_default_stats(self, num_nodes: np.ndarray) -> "Features":
        count = len(num_nodes)
        defaults = {
            "num_nodes": num_nodes,
            "error": np.full(count, np.nan),
            "objective": np.full(count, np.nan),
            "steps": np.zeros(count, dtype=np.int64),
            "converged": np.ones(count, dtype=bool),
        }
        return replace(self, stats=defaults | self.stats)

    def rows_per_graph(self, array: str) -> np.ndarray:
        """Return how many rows each graph has in one of the arrays, or in a column of the stats."""
        num_nodes = self.stats["num_nodes"]
        if array == "edges":
            return self.stats["num_edges"]
        return num_nodes ** {"nodes": 1, "factors": 1, "pairs": 2}.get(array, 0)


def joint_backend(backends: Iterable[str]) -> str:
    """Name each back end once: ``"numba+torch"`` and ``"numba"`` give ``"numba+torch"``."""
    return "+".join(dict.fromkeys(name for backend in backends for name in backend.split("+")))


def concatenate_stats(parts: Sequence[Features]) -> dict[str, np.ndarray]:
    if len(parts) == 1:
        return parts[0].stats
    return {name: np.concatenate([part.stats[name] for part in parts]) for name in parts[0].stats}


@dataclass(frozen=True)
class Encoding(ABC):
    """An immutable description of an encoding. Its fields are all the settings that affect the output."""

    #: Larger graphs are refused before any work starts.
    max_nodes: ClassVar[int] = 10_000
    #: Part of the cache key. It goes up whenever a change moves the values.
    version: ClassVar[int] = 1
    #: Whether the values depend on the nodes' features, and not only on the edges.
    reads_features: ClassVar[bool] = False
    #: Whether its definition has no weights, so that a dense weighted matrix would be a complete graph to it.
    is_on_edges_alone: ClassVar[bool] = False

    def __post_init__(self) -> None:  # noqa: B027
        """Check the settings."""

    @abstractmethod
    def compute(self, graphs: GraphSet, run: Run) -> Features:
        """Encode every graph."""

    @property
    def needs_fit(self) -> bool:
        """Whether the encoding must first learn from training graphs, through its method ``fit``."""
        return False

    @property
    def reads_weights(self) -> bool:
        """Whether ``compute`` gets ``graphs.weights``."""
        return False

    @property
    def bytes_per_node(self) -> int:
        """The size of the result's node features, where the settings can make it large."""
        return 0

    @property
    def bytes_per_pair(self) -> int:
        """The size of the result's pair features."""
        return 0

    def cost(self, num_nodes: np.ndarray) -> np.ndarray:
        """Return the work of each graph, where a pair in LPCA-sim is 1. It only decides how a job is cut up."""
        return num_nodes**2

    def describe(self) -> dict[str, Any]:
        """Return the name, version and settings, as JSON would give them back."""
        values = {setting.name: getattr(self, setting.name) for setting in fields(self)}
        settings = {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}
        return {"name": type(self).__name__, "version": self.version, "settings": settings}

    # The checks also store the value as a plain Python type, so that 1, 1.0 and np.float64(1) share a cache key.

    def _check_integer(self, name: str, *, least: int = 1, most: int | None = None) -> None:
        value = getattr(self, name)
        if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= (most or math.inf):
            raise self._refusal(name, f"an integer from {least} to {most}" if most else f"an integer ≥ {least}")
        object.__setattr__(self, name, int(value))

    def _check_number(self, name: str, *, allow_zero: bool = False, allow_auto: bool = False) -> None:
        value = getattr(self, name)
        if allow_auto and isinstance(value, str) and value == "auto":
            return
        if not _is_finite(value) or value < 0 or (value == 0 and not allow_zero):
            raise self._refusal(name, f"a finite number {'≥' if allow_zero else '>'} 0" + " or 'auto'" * allow_auto)
        object.__setattr__(self, name, float(value))

    def _check_numbers(self, name: str) -> None:
        value = getattr(self, name)
        values = tuple(value) if isinstance(value, Iterable) else (value,)
        if not values or not all(_is_finite(one) and one > 0 for one in values):
            raise self._refusal(name, "one or more finite numbers > 0")
        object.__setattr__(self, name, tuple(map(float, values)))

    def _check_choice(self, name: str, choices: Collection[object]) -> None:
        if getattr(self, name) not in list(choices):
            raise self._refusal(name, f"one of {', '.join(map(repr, choices))}")

    def _check_flag(self, name: str) -> None:
        if not isinstance(getattr(self, name), bool):
            raise self._refusal(name, "True or False")

    def _refusal(self, name: str, allowed: str) -> ValueError:
        return ValueError(f"{type(self).__name__}: {name} must be {allowed}; got {getattr(self, name)!r}")


@dataclass(frozen=True, kw_only=True)
class WeightedEncoding(Encoding):
    """An encoding whose definition has weights. ``weighted=False`` counts every edge as 1."""

    weighted: bool = True

    def __post_init__(self) -> None:
        self._check_flag("weighted")

    @property
    def reads_weights(self) -> bool:
        return self.weighted


def _is_finite(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
