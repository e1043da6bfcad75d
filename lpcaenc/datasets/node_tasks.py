"""Targets on nodes, and their splits: of the graphs where there are many, and else of the nodes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from lpcaenc.datasets.dataset import GraphDataset
from lpcaenc.datasets.splits import SPLITS, stratified_split
from lpcaenc.datasets.storage import FlatStorage
from lpcaenc.datasets.targets import Targets, labelled_rows, strata_of

# With fewer, a tenth of the graphs is not one graph.
_FEWEST_GRAPHS_TO_SPLIT = 10


def has_node_targets(graphs: Sequence[Data]) -> bool:
    """As in PyG, ``y`` is on the nodes if it has a row for each."""
    fits = all(isinstance(graph.y, Tensor) and graph.y.shape[:1] == (graph.num_nodes,) for graph in graphs)
    return fits and any(graph.num_nodes > 1 for graph in graphs)


def with_node_targets(
    dataset: GraphDataset, found: Targets, parts: Sequence[Tensor] | None = None, seed: int = 0
) -> GraphDataset:
    """Give the nodes their targets. ``parts`` are the nodes of each split; without them, ``seed`` draws one."""
    storage, labelled = FlatStorage.of(dataset.graphs), labelled_rows(found.values)
    storage.values["y"], storage.slices["y"] = found.values, storage.slices["x"]
    graphs = (torch.searchsorted(storage.slices["x"], labelled, right=True) - 1).unique()
    if parts is None and len(graphs) >= _FEWEST_GRAPHS_TO_SPLIT:
        splits = [graphs[part] for part in stratified_split(torch.zeros(len(graphs)), seed)]
    else:
        splits = [torch.arange(len(storage))] * len(SPLITS)
        parts = parts or [labelled[part] for part in stratified_split(strata_of(found.values[labelled]), seed)]
    return replace(
        dataset,
        graphs=storage.to_dataset(),
        splits=dict(zip(SPLITS, splits, strict=True)),
        task=found.task,
        num_outputs=len(found.names),
        output_names=found.names,
        per_node=True,
        node_splits=None if parts is None else dict(zip(SPLITS, parts, strict=True)),
    )


def masked_nodes(graphs: Sequence[Data], labelled: Tensor, seed: int) -> list[Tensor] | None:
    """Return the labelled nodes of ``train_mask``, ``val_mask`` and ``test_mask``, if there are any masks.

    Where a mask has a column for each of several splits, ``seed`` picks one. The splits that have no mask share the
    remaining nodes at random.
    """
    masks = {split: _joined_mask(graphs, f"{split}_mask") for split in SPLITS}
    given = {split: mask for split, mask in masks.items() if mask is not None}
    if not given:
        return None
    columns = max(mask.size(1) for mask in given.values())
    if seed >= columns and (columns > 1 or len(given) == len(SPLITS)):
        raise ValueError(f"the masks hold {columns} split(s), which split_seed picks from 0; got {seed}")
    parts = {split: labelled[mask[labelled, seed % mask.size(1)]] for split, mask in given.items()}
    if missing := [split for split in SPLITS if split not in given]:
        left = np.random.RandomState(seed).permutation(np.setdiff1d(labelled, torch.cat(list(parts.values()))))
        parts |= {split: torch.from_numpy(np.sort(left[i :: len(missing)])) for i, split in enumerate(missing)}
    return [parts[split] for split in SPLITS]


def _joined_mask(graphs: Sequence[Data], name: str) -> Tensor | None:
    masks = [graph.get(name) for graph in graphs]
    if all(mask is None for mask in masks):
        return None
    for position, (graph, mask) in enumerate(zip(graphs, masks, strict=True)):
        if not (isinstance(mask, Tensor) and mask.shape[:1] == (graph.num_nodes,) and (mask == mask.bool()).all()):
            raise ValueError(f"{name} of graph {position} must be a tensor that is true or false for each node")
    joined = torch.cat(masks).bool().cpu()
    return joined.reshape(len(joined), -1)
