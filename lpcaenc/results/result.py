"""The encodings of a collection of graphs."""

import json
import operator
import os
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
import xxhash

from lpcaenc.core.files import replacing
from lpcaenc.core.ragged import offsets
from lpcaenc.encodings.base import ARRAYS, Features, concatenate_stats, joint_backend
from lpcaenc.graphs import Graphs, GraphSet

from . import storage
from .attachment import attach

if TYPE_CHECKING:
    import pandas as pd

_LINKS = ("pairs", "edges")
#: A hidden column of the stats, by which a selection of a stored result knows its graphs.
DIGESTS = "digest"


def cache_key(metadata: dict[str, Any]) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(metadata, sort_keys=True).encode())


def with_digests(features: Features, graphs: GraphSet) -> Features:
    return replace(features, stats=features.stats | {DIGESTS: graphs.digests})


class EncodingResult:
    """What :func:`encode` returns. ``result[i]`` is graph i's float32 CPU tensor ``[n_i, width]``.

    A slice, a list of positions or a mask gives the result of those graphs. Every tensor that a result hands out is a
    copy, which the caller may change.

    Attributes:
        metadata: What determines the values: each encoding's settings and version, the seed and the
            graphs' fingerprint.
        parts: The values of consecutive ranges of graphs. In a stored result they are its shards, mapped into memory.
        columns: The columns of :attr:`stats`, as arrays.
        device: Where the values were computed.
        from_cache: Whether they were found in a cache.
    """

    def __init__(
        self,
        parts: Sequence[Features],
        metadata: dict[str, Any],
        device: str,
        from_cache: bool = False,
        graphs: GraphSet | None = None,
    ) -> None:
        self.parts = list(parts)
        self.columns = dict(concatenate_stats(parts))
        self._digests, self._graphs = self.columns.pop(DIGESTS, None), graphs
        self.num_nodes = self.columns["num_nodes"]
        self.metadata = metadata
        self.device = device
        self.from_cache = from_cache

    @classmethod
    def side_by_side(cls, results: Sequence["EncodingResult"]) -> "EncodingResult":
        """Join the columns of several results for the same graphs and seed."""
        if len(results) == 1:
            return results[0]
        parts = [result.features for result in results]
        links = {name: [getattr(part, name) for part in parts if getattr(part, name) is not None] for name in _LINKS}
        if all(links.values()):
            raise ValueError("features on all pairs cannot be combined with features on the edges alone")
        factors = [part.factors for part in parts if part.factors is not None]
        # A graph is as far from its target as its worst part.
        joins = {"error": np.fmax, "objective": np.fmax, "steps": np.add, "converged": np.logical_and}
        joined = {name: join.reduce([part.stats[name] for part in parts]) for name, join in joins.items()}
        features = Features(
            nodes=np.hstack([part.nodes for part in parts]),
            **{name: np.hstack(arrays) if len(arrays) > 1 else arrays[0] for name, arrays in links.items() if arrays},
            factors=factors[0] if len(factors) == 1 else None,
            stats={name: column for part in parts for name, column in part.stats.items()} | joined,
            backend=joint_backend(part.backend for part in parts),
        )
        first = results[0]
        metadata = {key: value for result in results for key, value in result.metadata.items()}
        metadata["encodings"] = [one for result in results for one in result.metadata["encodings"]]
        return cls([features], metadata, first.device, all(result.from_cache for result in results), first._graphs)

    def __len__(self) -> int:
        return len(self.num_nodes)

    def __getitem__(self, graphs: Any) -> Any:
        if not isinstance(graphs, slice) and np.ndim(graphs) == 0:
            return self._rows("nodes", graphs)
        if not isinstance(graphs, slice):
            graphs = graphs.numpy(force=True) if torch.is_tensor(graphs) else list(graphs)
        return self._select(np.arange(len(self))[graphs])

    def __iter__(self) -> Iterator[torch.Tensor]:
        return (self[graph] for graph in range(len(self)))

    def __repr__(self) -> str:
        names = " + ".join(encoding["name"] for encoding in self.metadata["encodings"])
        return f"EncodingResult({names}, graphs={len(self)}, width={self.width}, channels={self.channels})"

    @cached_property
    def features(self) -> Features:
        """All the values in one piece, which brings a stored result of several shards into memory."""
        return Features.concatenate(self.parts)

    @property
    def nodes(self) -> torch.Tensor:
        """The features of all nodes, graph after graph: ``[Σ n_i, width]``."""
        return torch.from_numpy(np.concatenate([part.nodes for part in self.parts]))

    @property
    def digests(self) -> np.ndarray | None:
        """A digest of each graph's edges. Results that version 0.2.0 stored have none."""
        return self._digests if self._graphs is None else self._graphs.digests

    @property
    def width(self) -> int:
        return self.parts[0].nodes.shape[1]

    @property
    def channels(self) -> int:
        links = (getattr(self.parts[0], name) for name in _LINKS)
        return sum(array.shape[1] for array in links if array is not None)

    @property
    def has_all_pairs(self) -> bool:
        return self.parts[0].pairs is not None

    @property
    def backend(self) -> str:
        return self.parts[0].backend

    @property
    def key(self) -> str:
        """A digest of :attr:`metadata`."""
        return cache_key(self.metadata)

    @cached_property
    def stats(self) -> "pd.DataFrame":
        """A row per graph: ``num_nodes``, ``error``, ``objective``, ``steps`` and ``converged``."""
        import pandas as pd

        return pd.DataFrame(self.columns, copy=True)

    def factors(self, graph: int) -> tuple[torch.Tensor, torch.Tensor]:
        """Return L and R, each ``[n_i, k]``, before normalisation."""
        if self.parts[0].factors is None:
            raise ValueError(f"{self!r} has no factors: it must hold exactly one factorisation of fixed rank")
        left, right = self._rows("factors", graph).tensor_split(2, dim=1)
        rank = self.columns["rank"][graph] if "rank" in self.columns else None
        return left[:, :rank], right[:, :rank]

    def pairs(self, graph: int) -> torch.Tensor:
        """Return the float32 pair features ``[n_i, n_i, channels]``."""
        if not self.has_all_pairs:
            raise ValueError(f"{self!r} has no pair features{' beyond its edges' if self.channels else ''}")
        values = self._rows("pairs", graph)
        n = int(self.num_nodes[graph])
        return values.view(n, n, self.channels).float()

    def attach(self, graphs: Graphs, attr_name: str | None = "pe", pairs: bool = False) -> Any:
        """Return copies of the graphs that carry their encodings, ready for PyG's ``DataLoader``.

        An in-memory dataset, a ``Batch`` or a ``Data`` comes back as one, and anything else as a list of ``Data``.

        Args:
            graphs: The graphs that were encoded, in the same order. Any others are refused.
            attr_name: Node features go here, and a pair encoding's values on the edges in ``{attr_name}_edge``.
                ``None`` appends the node features to ``x``, as floats, and names the others as ``"pe"`` does.
            pairs: Also put the values of all pairs in ``{attr_name}_pair``, as ``[n², channels]``, row-major.
        """
        return attach(self, graphs, attr_name, pairs)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Store the result in the folder ``path``, atomically replacing a result that is already there."""
        parts = self.parts if self._graphs is None else [with_digests(self.features, self._graphs)]
        storage.write(Path(path).expanduser(), parts, {"metadata": self.metadata, "device": self.device})

    def export_npz(self, path: str | os.PathLike[str]) -> None:
        """Write the node features as a NumPy archive with the arrays ``idx_0``, ``idx_1``, …, one per graph."""
        arrays: dict[str, Any] = {f"idx_{graph}": values.numpy() for graph, values in enumerate(self)}
        with replacing(Path(path).expanduser()) as file:
            np.savez(file, **arrays)

    def take(self, array: str, rows: np.ndarray) -> np.ndarray:
        """Copy rows of one of the flat arrays, without joining the parts."""
        pieces = [getattr(part, array) for part in self.parts]
        if len(pieces) == 1:
            return pieces[0].take(rows, axis=0)
        pointer = offsets(np.array([len(piece) for piece in pieces]))
        taken, order = np.empty((len(rows), pieces[0].shape[1]), pieces[0].dtype), rows.argsort(kind="stable")
        shares = np.split(order, rows[order].searchsorted(pointer[1:-1]))
        for piece, start, own in zip(pieces, pointer, shares, strict=False):
            taken[own] = piece.take(rows[own] - start, axis=0)
        return taken

    def rows_of(self, array: str, graphs: np.ndarray) -> np.ndarray:
        """Copy the rows of some graphs, one graph after another."""
        pieces = [self._view(array, graph) for graph in graphs.tolist()]
        return np.concatenate([getattr(self.parts[0], array)[:0], *pieces])

    def _select(self, graphs: np.ndarray) -> "EncodingResult":
        first = self.parts[0]
        arrays = {name: self.rows_of(name, graphs) for name in ARRAYS if getattr(first, name) is not None}
        columns = self.columns | ({} if self.digests is None else {DIGESTS: self.digests})
        features = Features(**arrays, stats={name: one[graphs] for name, one in columns.items()}, backend=self.backend)
        selection = xxhash.xxh3_128_hexdigest(self.key.encode() + graphs.tobytes())
        return EncodingResult([features], self.metadata | {"selection": selection}, self.device, self.from_cache)

    @cached_property
    def _part_ptr(self) -> list[int]:
        return offsets(np.array([len(part.stats["num_nodes"]) for part in self.parts])).tolist()

    @cached_property
    def _row_ptrs(self) -> dict[tuple[int, str], np.ndarray]:
        return {}

    def _rows(self, array: str, graph: int) -> torch.Tensor:
        return torch.from_numpy(self._view(array, graph).copy())

    def _view(self, array: str, graph: int) -> np.ndarray:
        position = operator.index(graph)
        if not -len(self) <= position < len(self):
            raise IndexError(f"there is no graph {position} among {len(self)}")
        position %= len(self)
        part = bisect_right(self._part_ptr, position) - 1
        if (part, array) not in self._row_ptrs:
            self._row_ptrs[part, array] = offsets(self.parts[part].rows_per_graph(array))
        start, end = self._row_ptrs[part, array][position - self._part_ptr[part] :][:2]
        return getattr(self.parts[part], array)[start:end]


def load(path: str | os.PathLike[str]) -> EncodingResult:
    """Open a stored result. Its files are checked, but their values take memory only when used, and no code is run."""
    parts, manifest = storage.read(Path(path).expanduser())
    return EncodingResult(parts, manifest["metadata"], manifest["device"])
