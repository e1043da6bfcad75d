"""Put encodings on copies of PyG graphs."""

import copy
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Batch, Data, InMemoryDataset

from lpcaenc.core.ragged import offsets
from lpcaenc.encodings.base import Features
from lpcaenc.graphs import EdgeList, Graphs, GraphSet, as_sequence, has_flat_storage, open_source, read_edges, to_data

# Each new attribute: its values for all graphs, and the row at which each graph's values start.
_Attributes = dict[str, tuple[np.ndarray, np.ndarray]]


def check_attr_name(attr_name: str) -> None:
    if not isinstance(attr_name, str) or not attr_name or attr_name.startswith("_"):
        raise ValueError(f"attr_name must be a name with no leading underscore; got {attr_name!r}")
    if any(word in attr_name for word in ("index", "batch", "adj")) or attr_name in ("face", "ptr", "num_nodes"):
        raise ValueError(f"attr_name cannot be {attr_name!r}: PyG would treat the values as indices when it collates")


def checked_graphs(edges: EdgeList, fingerprint: str, num_nodes: np.ndarray) -> GraphSet:
    """Return the collection, if it is the one that a result with this fingerprint and these sizes describes."""
    graphs = GraphSet.from_edges(edges)
    if graphs.fingerprint != fingerprint:
        reason = _difference(num_nodes, edges.num_nodes)
        raise ValueError(f"these are not the graphs that the encodings were computed from: {reason}")
    return graphs


def attach(features: Features, metadata: dict[str, Any], graphs: Graphs, attr_name: str, pairs: bool) -> Any:
    check_attr_name(attr_name)
    items = as_sequence(graphs)
    is_flat = has_flat_storage(items) and len(items) > 0
    if not is_flat and not isinstance(items, Batch):
        items = [to_data(graph, f"graph {position}") for position, graph in enumerate(items)]
    edges = read_edges(items)
    checked_graphs(edges, metadata["graphs"], features.stats["num_nodes"])
    if "features" in metadata and open_source(items, with_features=True).feature_digest != metadata["features"]:
        raise ValueError("these are not the graphs that the encodings were computed from: their x differs")

    attributes = new_attributes(features, edges, attr_name, pairs)
    if is_flat:
        return _on_dataset(items, attributes)
    if isinstance(items, Batch):
        return on_batch(items, attributes)
    attached = [on_data(data, attributes, position) for position, data in enumerate(items)]
    return attached[0] if isinstance(graphs, Data) else attached


def new_attributes(features: Features, edges: EdgeList, attr_name: str, pairs: bool) -> _Attributes:
    if pairs and features.pairs is None:
        raise ValueError("pairs=True needs an encoding with features on all pairs")
    sizes = edges.num_nodes
    attributes = {attr_name: (features.nodes, offsets(sizes))}
    if features.pairs is not None:
        pair_ptr = offsets(sizes**2)
        on_edges = features.pairs.take(pair_ptr[edges.graph] + edges.source * sizes[edges.graph] + edges.target, axis=0)
        if pairs:
            attributes[f"{attr_name}_pair"] = (features.pairs.astype(np.float32, copy=False), pair_ptr)
    elif features.edges is not None:
        on_edges = features.edges.take(GraphSet.from_edges(edges).edge_positions(edges), axis=0)
    else:
        return attributes
    edge_ptr = offsets(np.bincount(edges.graph, minlength=len(sizes)))
    return attributes | {f"{attr_name}_edge": (on_edges.astype(np.float32, copy=False), edge_ptr)}


def on_data(data: Data, attributes: _Attributes, position: int) -> Data:
    own = {name: values[pointer[position] : pointer[position + 1]] for name, (values, pointer) in attributes.items()}
    return _copy_with(data, own)


def on_batch(batch: Any, attributes: _Attributes) -> Batch:
    batch = _copy_with(batch, {name: values for name, (values, _) in attributes.items()})
    # What PyG needs to take the batch apart again.
    batch._slice_dict = batch._slice_dict | _slices(attributes)
    batch._inc_dict = batch._inc_dict | {name: torch.zeros(batch.num_graphs, dtype=torch.long) for name in attributes}
    return batch


def _on_dataset(dataset: InMemoryDataset, attributes: _Attributes) -> InMemoryDataset:
    # A selection is collated afresh, since the storage that it shares also holds other graphs.
    dataset = copy.copy(dataset) if dataset._indices is None else dataset.copy()
    dataset._data = _copy_with(dataset._data, {name: values for name, (values, _) in attributes.items()})
    if dataset.slices is not None:  # PyG stores a lone graph without slices
        dataset.slices = dataset.slices | _slices(attributes)
    dataset._data_list = None
    return dataset


def _copy_with(data: Data, arrays: dict[str, np.ndarray]) -> Data:
    data = copy.copy(data)
    device = getattr(data.edge_index, "device", None)
    for name, values in arrays.items():
        data[name] = torch.from_numpy(values).to(device)
    return data


def _slices(attributes: _Attributes) -> dict[str, torch.Tensor]:
    return {name: torch.from_numpy(pointer) for name, (_, pointer) in attributes.items()}


def _difference(encoded: np.ndarray, given: np.ndarray) -> str:
    if len(encoded) != len(given):
        return f"{len(encoded)} graphs were encoded, and {len(given)} are given"
    if (encoded == given).all():
        return "their edges or their order differ"
    graph = (encoded != given).argmax()
    return f"graph {graph} had {encoded[graph]} nodes, and now has {given[graph]}"
