"""Any PyG dataset or list of ``Data``, in the form that models read."""

from collections.abc import Iterable, Sequence

import pandas as pd
import torch
from torch import Tensor
from torch_geometric.data import Data

from lpcaenc.datasets.dataset import FeatureSpec, GraphDataset
from lpcaenc.datasets.storage import FlatStorage
from lpcaenc.datasets.targets import Targets, check_task, class_targets, numeric_targets

_ELEMENTS = 119
_MOST_CODES = 10**6


def describe_pyg(name: str, graphs: Sequence[Data]) -> GraphDataset:
    """Describe graphs without their targets. Atomic numbers ``z`` stand in for a missing ``x``."""
    standard = [_standard_form(graph, position) for position, graph in enumerate(graphs)]
    if not standard:
        raise ValueError(f"{name} has no graphs")
    is_weighted = any("edge_weight" in graph for graph in standard)
    for graph in standard:
        if is_weighted and "edge_weight" not in graph:
            graph.edge_weight = torch.ones(graph.num_edges)
    for key in ("x", "edge_attr"):
        if len({graph[key].size(1) if key in graph else 0 for graph in standard}) > 1:
            raise ValueError(f"either all graphs of {name} must have an {key}, with the same columns, or none")
    storage = FlatStorage.collate(standard)
    nodes, edges = features_of(storage)
    if graphs[0].x is None and nodes.vocab_sizes:  # Other molecules will have other elements.
        nodes = FeatureSpec.categorical(*(max(size, _ELEMENTS) for size in nodes.vocab_sizes))
    return GraphDataset(name, storage.to_dataset(), {}, "regression", 0, nodes, edges, codes={"weighted": is_weighted})


def pyg_targets(graphs: Sequence[Data], task: str | None) -> Targets | None:
    """Return the targets, if each graph has as many. Without a ``task``, one integer for each graph is a class."""
    check_task(task)
    rows = [torch.as_tensor(graph.y).detach().cpu().flatten() for graph in graphs if graph.y is not None]
    if len(graphs) < 3 or len(rows) < len(graphs) or len({len(row) for row in rows}) > 1:
        return None
    return _targets_of(torch.stack(rows), task)


def pyg_node_targets(graphs: Sequence[Data], task: str | None) -> Targets:
    """The same for ``y`` on the nodes, where the class −1 marks a node that has none."""
    check_task(task)
    y = torch.cat([graph.y.detach().cpu() for graph in graphs])
    y = y.reshape(len(y), -1)
    if task in (None, "multiclass") and y.size(1) == 1 and not y.is_floating_point():
        signs_are_labels = set(y.unique().tolist()) == {-1, 1}
        return _targets_of(y.double().where((y.long() != -1) | signs_are_labels, torch.nan), "multiclass")
    return _targets_of(y, task)


def _targets_of(y: Tensor, task: str | None) -> Targets:
    if task == "multiclass" or (task is None and y.size(1) == 1 and not y.is_floating_point()):
        if y.size(1) > 1:
            raise ValueError(f"a multiclass task takes one target; these graphs have {y.size(1)}")
        classes = pd.Series(y.flatten().double().numpy()).dropna()
        return class_targets(classes, classes.map("{:.15g}".format), len(y), "y")
    names = ["y"] if y.size(1) == 1 else [f"y{column}" for column in range(y.size(1))]
    return numeric_targets(y.double().numpy(), task, names)


def smiles_of(graphs: Iterable[Data]) -> list[str] | None:
    smiles = [graph.get("smiles") for graph in graphs]
    return smiles if all(isinstance(one, str) for one in smiles) else None


def features_of(storage: FlatStorage) -> tuple[FeatureSpec, FeatureSpec]:
    """Integers from 0 up are codes, and all else is a measurement."""

    def describe(values: Tensor | None) -> FeatureSpec:
        if values is None or values.numel() == 0:
            return FeatureSpec()
        if values.is_floating_point() or values.min() < 0 or values.max() > _MOST_CODES:
            return FeatureSpec(width=values.size(1))
        return FeatureSpec.categorical(*(values.amax(0) + 1).tolist())

    return describe(storage.values.get("x")), describe(storage.values.get("edge_attr"))


def _standard_form(graph: Data, position: int) -> Data:
    if not isinstance(graph, Data) or graph.edge_index is None:
        raise ValueError(f"each item of the dataset must be a PyG Data with an edge_index; got {type(graph).__name__}")
    standard = Data(x=torch.empty(graph.num_nodes, 0), edge_index=graph.edge_index)
    given = {"x": graph.get("z") if graph.x is None else graph.x, "edge_attr": graph.edge_attr}
    for key, values in given.items():
        if isinstance(values, Tensor):
            values = values.float() if values.is_floating_point() else values.long()
            standard[key] = values.unsqueeze(1) if values.dim() == 1 else values.flatten(1)
    if graph.edge_weight is not None:
        standard.edge_weight = graph.edge_weight.detach().flatten().float()
        if len(standard.edge_weight) != standard.num_edges:
            raise ValueError(f"edge_weight of graph {position} must hold one number for each edge")
    return standard
