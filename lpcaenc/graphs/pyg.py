"""The only code that touches PyG's private attributes. It imports PyG late, since that takes seconds."""

from __future__ import annotations

import copy
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from .storage import StoredGraphs

if TYPE_CHECKING:
    from torch_geometric.data import Data, InMemoryDataset

#: For each attribute, its values for all graphs, and the row at which each graph's values start.
Attributes = Mapping[str, tuple[np.ndarray, np.ndarray]]


def is_pyg(thing: object, *classes: str) -> bool:
    """Tell whether ``thing`` is of one of these classes of ``torch_geometric.data``, without importing it."""
    module = sys.modules.get("torch_geometric.data")
    return module is not None and isinstance(thing, tuple(getattr(module, name) for name in classes))


def storage_of(graphs: Any) -> StoredGraphs | None:
    """Return a dataset's flat storage, if reading that gives the same graphs as iterating over the dataset."""
    if isinstance(graphs, StoredGraphs):
        return graphs
    if not is_pyg(graphs, "InMemoryDataset"):
        return None
    from torch_geometric.data import InMemoryDataset

    is_plain = all(getattr(type(graphs), name) is getattr(InMemoryDataset, name) for name in ("get", "__getitem__"))
    if not is_plain or graphs.transform is not None or not is_pyg(data := graphs._data, "Data"):
        return None
    values, pointers = flat_tensors(graphs)
    slices = {name: pointer.numpy(force=True) for name, pointer in pointers.items()}
    of_nodes = [np.diff(slices[name]) for name in ("x", "pos") if name in slices]
    recorded = (
        [data.num_nodes] if graphs.slices is None and "edge_index" in slices else data._store.__dict__.get("_num_nodes")
    )
    if "edge_index" not in slices or not (recorded or of_nodes):
        return None
    chosen = None if graphs._indices is None else np.asarray(graphs._indices, dtype=np.int64)
    return StoredGraphs(values, slices, np.asarray(recorded or of_nodes[0], dtype=np.int64), chosen)


def flat_tensors(dataset: InMemoryDataset) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """Return the tensors of all the stored graphs, and where each graph's part of them starts."""
    data, slices = dataset._data, dataset.slices
    values = {name: value for name, value in data.items() if isinstance(value, Tensor) and value.dim()}
    if slices is None:  # PyG stores a lone graph without slices.
        slices = {name: torch.tensor([0, value.size(data.__cat_dim__(name, value))]) for name, value in values.items()}
    values = {name: value for name, value in values.items() if name in slices}
    return values, {name: slices[name] for name in values}


def stored_graphs(graphs: Any) -> StoredGraphs:
    if (stored := storage_of(graphs)) is None:
        raise ValueError(
            "the graphs must be an InMemoryDataset with an edge_index, x or num_nodes, and no transform, "
            "which would be skipped; apply it as a pre_transform"
        )
    return stored


def collated_edge_counts(batch: Any) -> np.ndarray | None:
    slices = getattr(batch, "_slice_dict", {})
    return slices["edge_index"].diff().numpy(force=True) if "edge_index" in slices else None


def data_with(data: Data, arrays: Mapping[str, np.ndarray]) -> Data:
    """Return a shallow copy with further attributes."""
    data = copy.copy(data)
    device = getattr(data.edge_index, "device", None)
    for name, values in arrays.items():
        data[name] = torch.from_numpy(values).to(device)
    return data


def batch_with(batch: Any, attributes: Attributes) -> Any:
    batch = data_with(batch, {name: values for name, (values, _) in attributes.items()})
    # What PyG needs to take the batch apart again.
    batch._slice_dict = batch._slice_dict | _slices(attributes)
    batch._inc_dict = batch._inc_dict | {name: torch.zeros(batch.num_graphs, dtype=torch.long) for name in attributes}
    return batch


def dataset_with(dataset: InMemoryDataset, attributes: Attributes) -> InMemoryDataset:
    # A selection is collated afresh, since the storage that it shares also holds other graphs.
    dataset = copy.copy(dataset) if dataset._indices is None else dataset.copy()
    dataset._data = data_with(dataset._data, {name: values for name, (values, _) in attributes.items()})
    if dataset.slices is not None:
        dataset.slices = dataset.slices | _slices(attributes)
    dataset._data_list = None
    return dataset


def _slices(attributes: Attributes) -> dict[str, Tensor]:
    return {name: torch.from_numpy(pointer) for name, (_, pointer) in attributes.items()}
