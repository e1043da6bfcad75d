"""Gives graphs the encoding that a model reads, within a memory budget."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import InMemoryDataset

from lpcaenc.api import encode, plan_run
from lpcaenc.core.checks import check_integers
from lpcaenc.core.devices import device_memory, find_device, full_precision
from lpcaenc.core.ragged import offsets
from lpcaenc.core.transfers import upload
from lpcaenc.encodings import Encoding
from lpcaenc.encodings.lpca.flow import FlowEncoding
from lpcaenc.factorize.flow import flow_pairs
from lpcaenc.graphs import GraphSet, read_edges
from lpcaenc.graphs.pyg import dataset_with, stored_graphs
from lpcaenc.results import EncodingResult
from lpcaenc.training.store import PairSource

_CPU_BUDGET = 2**30


class Encoded(NamedTuple):
    """Graphs with ``pe`` and ``pe_edge``. Either they have ``pe_pair`` too, or ``pairs`` supplies it."""

    graphs: InMemoryDataset
    pairs: PairSource | None
    width: int
    channels: int
    has_all_pairs: bool
    metadata: dict[str, Any]


@dataclass(frozen=True)
class Encoder:
    """The arguments of :func:`lpcaenc.encode`, and ``memory_budget``: the most bytes of pair features to hold."""

    seed: int = 0
    device: str = "auto"
    backend: str = "auto"
    cache_dir: Path | str | None = None
    progress: bool = False
    memory_budget: int | None = None

    def __post_init__(self) -> None:
        plan_run(self.device, self.backend, self.seed, None)
        if self.memory_budget is not None:
            check_integers(0, memory_budget=self.memory_budget)

    def __call__(self, graphs: InMemoryDataset, encodings: Sequence[Encoding], reads_all_pairs: bool) -> Encoded:
        with_links = [one for one in encodings if one.bytes_per_pair or hasattr(one, "all_pairs")]
        flows = [one for one in with_links if isinstance(one, FlowEncoding) and one.all_pairs]
        if flows != with_links:
            flows = []
        # The nodes and edges of a flow never come from its pairs, so that the budget has no effect on them.
        result = self._encode(graphs, [replace(one, all_pairs=False) if one in flows else one for one in encodings])  # type: ignore[call-arg]
        metadata = {key: value for key, value in result.metadata.items() if key != "computed_by"}
        metadata["encodings"] = [one.describe() for one in encodings]
        has_all_pairs = result.has_all_pairs or bool(flows)
        encoded = Encoded(result.attach(graphs), None, result.width, result.channels, has_all_pairs, metadata)
        if not (reads_all_pairs and has_all_pairs):
            return encoded

        sizes = stored_graphs(graphs).num_nodes
        if sum(one.bytes_per_pair for one in encodings) * int(sizes @ sizes) > self._budget():
            return encoded._replace(pairs=self._computing(graphs, flows) if flows else _reading(result))
        pairs = (self._encode(graphs, flows) if flows else result).features.pairs
        assert pairs is not None
        return encoded._replace(graphs=dataset_with(encoded.graphs, {"pe_pair": (pairs, offsets(sizes**2))}))

    def _encode(self, graphs: InMemoryDataset, encodings: Sequence[Encoding]) -> EncodingResult:
        options: dict[str, Any] = {name: value for name, value in vars(self).items() if name != "memory_budget"}
        return encode(graphs, encodings, **options)

    def _budget(self) -> int:
        if self.memory_budget is not None:
            return self.memory_budget
        device = find_device(self.device, self.backend)
        return _CPU_BUDGET if device.type == "cpu" else device_memory(device) // 3

    def _computing(self, graphs: InMemoryDataset, flows: Sequence[FlowEncoding]) -> PairSource:
        collection = GraphSet.from_edges(read_edges(graphs))

        def compute(indices: np.ndarray, device: torch.device) -> Tensor:
            run, chosen = (
                plan_run(device, self.backend if device.type == "cpu" else "auto", 0, None),
                collection.select(indices),
            )
            with full_precision(device):
                parts = [flow_pairs(chosen, one.flow, run) for one in flows]
            return parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)

        return compute


def _reading(result: EncodingResult) -> PairSource:
    return lambda indices, device: upload(device, result.rows_of("pairs", indices))[0]
