"""Put encodings on copies of PyG graphs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from lpcaenc.core.memory import check_memory
from lpcaenc.core.ragged import offsets, ranges
from lpcaenc.graphs import EdgeList, Graphs, GraphSet, Needs, as_sequence, pyg, read_edges, read_x, source_of, to_data

if TYPE_CHECKING:
    from .result import EncodingResult


def check_attr_name(attr_name: str | None) -> None:
    if attr_name is None:
        return
    if not isinstance(attr_name, str) or not attr_name or attr_name.startswith("_"):
        raise ValueError(f"attr_name must be None or a name with no leading underscore; got {attr_name!r}")
    if any(word in attr_name for word in ("index", "batch", "adj")) or attr_name in ("face", "ptr", "num_nodes"):
        raise ValueError(f"attr_name cannot be {attr_name!r}: PyG would treat the values as indices when it collates")


def checked_graphs(result: EncodingResult, graphs: Graphs, edges: EdgeList) -> GraphSet:
    """Return the collection, if ``result`` was computed from these graphs."""
    metadata = result.metadata
    source = source_of(edges, graphs, Needs("features" in metadata, "weights" in metadata))
    encoded, given, reason = result.num_nodes, edges.num_nodes, None
    if len(encoded) != len(given):
        reason = f"{len(encoded)} graphs were encoded, and {len(given)} are given"
    elif (encoded != given).any():
        graph = (encoded != given).argmax()
        reason = f"graph {graph} had {encoded[graph]} nodes, and now has {given[graph]}"
    elif "selection" in metadata:
        if result.digests is not None and (result.digests != source.read().digests).any():
            reason = "their edges or their order differ"
    elif source.fingerprint != metadata["graphs"]:
        reason = "their edges or their order differ"
    elif "features" in metadata and source.feature_digest != metadata["features"]:
        reason = "their x differs"
    elif source.weight_digest != metadata.get("weights"):
        reason = "their weights differ"
    if reason:
        raise ValueError(f"these are not the graphs that the encodings were computed from: {reason}")
    return source.read()


def attach(result: EncodingResult, graphs: Graphs, attr_name: str | None, pairs: bool) -> Any:
    check_attr_name(attr_name)
    items = as_sequence(graphs)
    is_joined = pyg.is_pyg(items, "Batch") or (pyg.storage_of(items) is not None and len(items) > 0)
    if not is_joined:
        items = [to_data(graph, f"graph {position}") for position, graph in enumerate(items)]
    edges = read_edges(items)
    attached = with_encoding(result, items, edges, checked_graphs(result, items, edges), attr_name, pairs)
    return attached[0] if pyg.is_pyg(graphs, "Data") and not is_joined else attached


def with_encoding(
    result: EncodingResult, graphs: Any, edges: EdgeList, collection: GraphSet, attr_name: str | None, pairs: bool
) -> Any:
    """Copy a list of ``Data``, a batch or a flat dataset, and add the result's values. They share no memory with it."""
    sizes, prefix = edges.num_nodes, attr_name or "pe"
    nodes = result.nodes
    if attr_name is None and (x := read_x(graphs)) is not None:
        nodes = torch.cat([x.to(torch.promote_types(x.dtype, nodes.dtype)), nodes], dim=1)
    attributes = {attr_name or "x": (nodes.numpy(), offsets(sizes))}
    if result.channels:
        edge_ptr = offsets(np.bincount(edges.graph, minlength=len(sizes)))
        attributes[f"{prefix}_edge"] = (_on_edges(result, edges, collection), edge_ptr)
    if pairs:
        if not result.has_all_pairs:
            raise ValueError("pairs=True needs an encoding with features on all pairs")
        check_memory(4 * result.channels * int(sizes @ sizes), "attaching all pairs", "attach fewer graphs at a time")
        values = np.concatenate([part.pairs for part in result.parts], dtype=np.float32)  # type: ignore[misc]
        attributes[f"{prefix}_pair"] = (values, offsets(sizes**2))
        # PyG's transforms carry this along with the nodes, so it shows when they no longer match the pairs.
        attributes[f"{prefix}_pair_order"] = (ranges(np.zeros_like(sizes), sizes), offsets(sizes))

    if pyg.is_pyg(graphs, "Batch"):
        return pyg.batch_with(graphs, attributes)
    if not isinstance(graphs, list):
        return pyg.dataset_with(graphs, attributes)
    return [
        pyg.data_with(data, {name: values[ptr[i] : ptr[i + 1]] for name, (values, ptr) in attributes.items()})
        for i, data in enumerate(graphs)
    ]


def _on_edges(result: EncodingResult, edges: EdgeList, collection: GraphSet) -> np.ndarray:
    sizes = edges.num_nodes
    if result.has_all_pairs:
        rows = offsets(sizes**2)[edges.graph] + edges.source * sizes[edges.graph] + edges.target
    else:
        rows = collection.edge_positions(edges)
    return result.take("pairs" if result.has_all_pairs else "edges", rows).astype(np.float32, copy=False)
