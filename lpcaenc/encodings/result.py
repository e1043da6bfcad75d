"""The encodings of a collection of graphs."""

import json
import operator
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
import xxhash

from lpcaenc.graphs import Graphs, offsets

from . import storage
from .attachment import attach
from .base import Features

if TYPE_CHECKING:
    import pandas as pd


def cache_key(metadata: dict[str, Any]) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(metadata, sort_keys=True).encode())


class EncodingResult:
    """What :func:`encode` returns. ``result[i]`` is graph i's float32 CPU tensor ``[n_i, width]``.

    Attributes:
        metadata: What determines the values: each encoding's settings and version, the seed and the
            graphs' fingerprint.
        device: Where the values were computed.
        from_cache: Whether they were found in a cache.
    """

    def __init__(
        self, features: Features, num_nodes: np.ndarray, metadata: dict[str, Any], device: str, from_cache: bool = False
    ) -> None:
        count = len(num_nodes)
        stats = {
            "num_nodes": num_nodes,
            "error": np.full(count, np.nan),
            "objective": np.full(count, np.nan),
            "steps": np.zeros(count, dtype=np.int64),
            "converged": np.ones(count, dtype=bool),
        }
        self.features = replace(features, stats=stats | features.stats)
        self.num_nodes = num_nodes
        self.metadata = metadata
        self.device = device
        self.from_cache = from_cache

    @classmethod
    def side_by_side(cls, results: Sequence["EncodingResult"]) -> "EncodingResult":
        """Join the columns of several results for the same graphs and seed."""
        if len(results) == 1:
            return results[0]
        parts = [result.features for result in results]
        pairs = [part.pairs for part in parts if part.pairs is not None]
        factors = [part.factors for part in parts if part.factors is not None]
        # A graph is as far from its target as its worst part.
        joins = {"error": np.fmax, "objective": np.fmax, "steps": np.add, "converged": np.logical_and}
        features = Features(
            nodes=np.hstack([part.nodes for part in parts]),
            pairs=np.hstack(pairs) if pairs else None,
            factors=factors[0] if len(factors) == 1 else None,
            stats={name: join.reduce([part.stats[name] for part in parts]) for name, join in joins.items()},
            backend="+".join(dict.fromkeys(part.backend for part in parts)),
        )
        first = results[0]
        metadata = first.metadata | {"encodings": [one for result in results for one in result.metadata["encodings"]]}
        return cls(features, first.num_nodes, metadata, first.device, all(result.from_cache for result in results))

    def __len__(self) -> int:
        return len(self.num_nodes)

    def __getitem__(self, graph: int) -> torch.Tensor:
        return self._rows(self.features.nodes, self.node_ptr, graph)

    def __iter__(self) -> Iterator[torch.Tensor]:
        return (self[graph] for graph in range(len(self)))

    def __repr__(self) -> str:
        names = " + ".join(encoding["name"] for encoding in self.metadata["encodings"])
        return f"EncodingResult({names}, graphs={len(self)}, width={self.width}, channels={self.channels})"

    @property
    def nodes(self) -> torch.Tensor:
        """The features of all nodes, graph after graph: ``[Σ n_i, width]``."""
        return torch.from_numpy(self.features.nodes)

    @property
    def width(self) -> int:
        return self.features.nodes.shape[1]

    @property
    def channels(self) -> int:
        return 0 if self.features.pairs is None else self.features.pairs.shape[1]

    @property
    def backend(self) -> str:
        return self.features.backend

    @property
    def key(self) -> str:
        """A digest of :attr:`metadata`."""
        return cache_key(self.metadata)

    @cached_property
    def node_ptr(self) -> np.ndarray:
        return offsets(self.num_nodes)

    @cached_property
    def pair_ptr(self) -> np.ndarray:
        return offsets(self.num_nodes**2)

    @cached_property
    def stats(self) -> "pd.DataFrame":
        """A row per graph: ``num_nodes``, ``error``, ``objective``, ``steps`` and ``converged``."""
        import pandas as pd

        return pd.DataFrame(self.features.stats)

    def factors(self, graph: int) -> tuple[torch.Tensor, torch.Tensor]:
        """Return L and R, each ``[n_i, k]``, before normalisation."""
        if self.features.factors is None:
            raise ValueError(f"{self!r} has no factors: it must hold exactly one factorisation")
        left, right = self._rows(self.features.factors, self.node_ptr, graph).tensor_split(2, dim=1)
        return left, right

    def pairs(self, graph: int) -> torch.Tensor:
        """Return the pair features ``[n_i, n_i, channels]``."""
        if self.features.pairs is None:
            raise ValueError(f"{self!r} has no pair features")
        values = self._rows(self.features.pairs, self.pair_ptr, graph)
        n = int(self.num_nodes[graph])
        return values.view(n, n, self.channels)

    def attach(self, graphs: Graphs, attr_name: str = "pe", pairs: bool = False) -> Any:
        """Return copies of the graphs that carry their encodings, ready for PyG's ``DataLoader``.

        An in-memory dataset, a ``Batch`` or a ``Data`` comes back as one, and anything else as a list of ``Data``.

        Args:
            graphs: The graphs that were encoded, in the same order. Any others are refused.
            attr_name: Node features go here, and a pair encoding's values on the edges in ``{attr_name}_edge``.
            pairs: Also put the values of all pairs in ``{attr_name}_pair``, as ``[n², channels]``, row-major.
        """
        return attach(self.features, self.metadata["graphs"], graphs, attr_name, pairs)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Store the result in the folder ``path``, atomically replacing a result that is already there."""
        storage.write(Path(path), self.features, {"metadata": self.metadata, "device": self.device})

    def export_npz(self, path: str | os.PathLike[str]) -> None:
        """Write the node features as a NumPy archive with the arrays ``idx_0``, ``idx_1``, …, one per graph."""
        arrays: dict[str, Any] = {f"idx_{graph}": values.numpy() for graph, values in enumerate(self)}
        with storage.replacing(Path(path)) as file:
            np.savez(file, **arrays)

    def _rows(self, values: np.ndarray, pointer: np.ndarray, graph: int) -> torch.Tensor:
        position = operator.index(graph)
        if not -len(self) <= position < len(self):
            raise IndexError(f"there is no graph {position} among {len(self)}")
        position %= len(self)
        return torch.from_numpy(values[pointer[position] : pointer[position + 1]])


def load(path: str | os.PathLike[str]) -> EncodingResult:
    """Open a result that :meth:`EncodingResult.save` stored. No code from the files is run."""
    features, manifest = storage.read(Path(path))
    return EncodingResult(features, features.stats["num_nodes"], manifest["metadata"], manifest["device"])
