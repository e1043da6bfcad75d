"""Users' files and any PyG dataset, made ready for training."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch_geometric.data import Data, Dataset

from lpcaenc.datasets.dataset import MOLECULE_FEATURES, FeatureSpec, GraphDataset
from lpcaenc.datasets.files import GraphFile
from lpcaenc.datasets.splits import SPLITS, named_split, scaffold_split, stratified_split
from lpcaenc.datasets.storage import FlatStorage
from lpcaenc.datasets.targets import find_column, read_targets


def from_file(name: str, graphs: GraphFile) -> GraphDataset:
    """Describe a file's graphs, without targets or splits: enough to encode them or to predict."""
    features = MOLECULE_FEATURES if graphs.are_molecules else _features(FlatStorage.of(graphs))
    return GraphDataset(name, graphs, {}, "regression", 0, *features, file=graphs)


def with_targets(
    dataset: GraphDataset,
    targets: Sequence[object] | str | None = None,
    task: str | None = None,
    split: str = "random",
    split_seed: int = 0,
) -> GraphDataset:
    """Give the graphs of a file targets and splits. Graphs without any target are in no split.

    Args:
        dataset: What :func:`from_file` returned.
        targets: Column names, in any letter case. Default: the only column that could be one.
        task: ``regression``, ``multiclass`` or ``multilabel``. Default: by the values.
        split: ``random`` or ``scaffold`` for 80 / 10 / 10, or a column that says train, val or test.
        split_seed: Decides a random split.
    """
    assert dataset.file is not None
    table = dataset.file.origins
    if task is None and targets is None and list(table.columns[2:]) == ["label"]:  # a TU folder's classes
        task = "multiclass" if table["label"].str.fullmatch(r"-?\d+").all() else None
    names = (
        targets if targets is None or (isinstance(targets, Sequence) and not isinstance(targets, str)) else [targets]
    )
    found = read_targets(table, names, task, exclude=split)
    labelled = _labelled(found.values)
    if split == "scaffold":
        if not dataset.file.are_molecules:
            raise ValueError("a scaffold split needs molecules")
        parts = scaffold_split(table["smiles"].iloc[labelled.numpy()])
    elif split == "random":
        parts = _random_split(found.values[labelled], split_seed)
    else:
        parts = named_split(table.iloc[labelled.numpy()], find_column(table, split))
    storage = FlatStorage.of(dataset.graphs)
    storage.values["y"], storage.slices["y"] = found.values, torch.arange(len(table) + 1)
    splits = {name: labelled[part] for name, part in zip(SPLITS, parts, strict=True)}
    return replace(
        dataset,
        graphs=storage.to_dataset(),
        splits=splits,
        task=found.task,
        num_outputs=len(found.names),
        output_names=found.names,
    )


def from_pyg(name: str, source: Dataset, task: str | None = None, split_seed: int = 0) -> GraphDataset:
    """Describe any PyG dataset, with a random 80 / 10 / 10 split if each graph has a target.

    Without a ``task``, one integer per graph is a class, zeros and ones are labels, and the rest is regression.
    """
    graphs = [_standard_form(graph) for graph in source]
    if not graphs:
        raise ValueError(f"{name} has no graphs")
    targets = [graph.pop("y") for graph in graphs if "y" in graph]
    storage = FlatStorage.collate(graphs)
    dataset = GraphDataset(name, storage.to_dataset(), {}, "regression", 0, *_features(storage))
    if len(graphs) < 3 or len(targets) < len(graphs) or len({len(target) for target in targets}) > 1:
        return dataset

    y = torch.stack(targets)
    if task is None:
        is_binary = torch.isin(y[~y.isnan()], torch.tensor([0, 1])).all()
        task = (
            "multiclass"
            if y.size(1) == 1 and not y.is_floating_point()
            else "multilabel"
            if is_binary
            else "regression"
        )
    y = y.flatten().long() if task == "multiclass" else y.float()
    storage.values["y"], storage.slices["y"] = y, torch.arange(len(y) + 1)
    labelled = _labelled(y)
    splits = {name: labelled[part] for name, part in zip(SPLITS, _random_split(y[labelled], split_seed), strict=True)}
    outputs = int(y.max()) + 1 if task == "multiclass" else y.size(1)
    return replace(dataset, graphs=storage.to_dataset(), splits=splits, task=task, num_outputs=outputs)  # type: ignore[arg-type]


def _standard_form(graph: Data) -> Data:
    if not isinstance(graph, Data) or graph.edge_index is None:
        raise ValueError(f"each item of the dataset must be a PyG Data with an edge_index; got {type(graph).__name__}")
    standard = Data(x=torch.empty(graph.num_nodes, 0), edge_index=graph.edge_index)
    for key in ("x", "edge_attr"):
        if isinstance(values := graph.get(key), Tensor):
            values = values.float() if values.is_floating_point() else values.long()
            standard[key] = values.unsqueeze(1) if values.dim() == 1 else values.flatten(1)
    if graph.y is not None:
        standard.y = torch.as_tensor(graph.y).flatten()
    return standard


def _features(storage: FlatStorage) -> tuple[FeatureSpec, FeatureSpec]:
    def describe(values: Tensor | None) -> FeatureSpec:
        if values is None or values.numel() == 0:
            return FeatureSpec()
        if values.is_floating_point() or values.min() < 0:
            return FeatureSpec(width=values.size(1))
        return FeatureSpec.categorical(*(values.amax(0) + 1).tolist())

    return describe(storage.values.get("x")), describe(storage.values.get("edge_attr"))


def _labelled(y: Tensor) -> Tensor:
    return (y >= 0 if y.dim() == 1 else ~y.isnan().all(1)).nonzero().flatten()


def _random_split(y: Tensor, seed: int) -> list[Tensor]:
    if y.dim() == 2:  # One binary label is worth stratifying by, so that each split has both of its values.
        y = y[:, 0] if y.size(1) == 1 and len(y.unique()) == 2 else torch.zeros(len(y))
    return stratified_split(y, seed)
