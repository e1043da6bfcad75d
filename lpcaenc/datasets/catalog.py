"""The datasets known by name."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch import Tensor
from torch_geometric.data import InMemoryDataset
from torch_geometric.datasets import ZINC, GNNBenchmarkDataset, LRGBDataset, Planetoid, TUDataset

from lpcaenc.datasets.dataset import MOLECULE_FEATURES, FeatureSpec, GraphDataset
from lpcaenc.datasets.nci5k import NCI5k
from lpcaenc.datasets.sources import Source
from lpcaenc.datasets.splits import SPLITS, consecutive_splits, stratified_split
from lpcaenc.datasets.storage import FlatStorage
from lpcaenc.graphs.outline import load_outline, save_outline
from lpcaenc.graphs.pyg import stored_graphs


def load_dataset(name: str, data_dir: str | os.PathLike[str]) -> GraphDataset:
    """Load a dataset, downloading and processing it under ``data_dir`` on first use.

    Args:
        name: One of :data:`DATASET_NAMES`.
        data_dir: The folder that holds all datasets.

    Raises:
        ValueError: If the name is unknown.
        FileNotFoundError: If raw files are missing and cannot be downloaded. The message says what to put where.
    """
    if name not in _LOADERS:
        raise ValueError(f"Unknown dataset {name!r}. Choose from {', '.join(DATASET_NAMES)}.")
    folder = Path(data_dir).expanduser().absolute()
    dataset = _LOADERS[name](name, folder)
    if load_outline(name, folder) is None:
        processed = [*folder.glob("*/processed/*.pt"), *folder.glob("*/*/processed/*.pt")]
        save_outline(name, folder, stored_graphs(dataset.graphs), dataset.splits, processed)
    return dataset


def _load_published_splits(source: Source, data_dir: Path) -> tuple[FlatStorage, dict[str, Tensor]]:
    parts = [source.load(data_dir, split=split) for split in SPLITS]
    splits = consecutive_splits([len(part) for part in parts])
    return FlatStorage.drain(parts), splits


def _arrange(storage: FlatStorage, parts: list[Tensor]) -> tuple[InMemoryDataset, dict[str, Tensor]]:
    return storage.select(torch.cat(parts)).to_dataset(), consecutive_splits([len(part) for part in parts])


def _load_nci5k(name: str, data_dir: Path) -> GraphDataset:
    storage = Source(NCI5k, "NCI5k").load(data_dir)
    lines = storage.values.pop("line")
    # Splitting lines keeps every molecule in its split if another RDKit release parses a few more or fewer.
    line_splits = stratified_split(torch.zeros(int(lines.max()) + 1))
    parts = [torch.isin(lines, chosen).nonzero().flatten() for chosen in line_splits]
    return GraphDataset(
        name,
        *_arrange(storage, parts),
        task="regression",
        num_outputs=1,
        node_features=MOLECULE_FEATURES[0],
        edge_features=MOLECULE_FEATURES[1],
        source_positions=lines[torch.cat(parts)],
    )


def _load_zinc(name: str, data_dir: Path) -> GraphDataset:
    source = Source(
        partial(ZINC, subset=True),
        "ZINC",
        raw_files=[f"{split}.{suffix}" for suffix in ("pickle", "index") for split in SPLITS],
        origin=f"{ZINC.url} and {ZINC.split_url.format('SPLIT')}",
        processed="subset/processed",
    )
    storage, splits = _load_published_splits(source, data_dir)
    for key in ("edge_attr", "y"):
        storage.values[key] = storage.values[key].reshape(-1, 1)
    return GraphDataset(
        name,
        storage.to_dataset(),
        splits,
        task="regression",
        num_outputs=1,
        node_features=FeatureSpec.categorical(28),
        edge_features=FeatureSpec.categorical(4),
    )


def _load_peptides_func(name: str, data_dir: Path) -> GraphDataset:
    source = Source(
        partial(LRGBDataset, name="peptides-func"),
        "LRGB",
        raw_files=[f"{split}.pt" for split in SPLITS],
        origin=LRGBDataset.urls["peptides-func"],
        raw="peptides-func/raw",
        processed="peptides-func/processed",
    )
    storage, splits = _load_published_splits(source, data_dir)
    storage.values["y"] = storage.values["y"].float()
    return GraphDataset(
        name,
        storage.to_dataset(),
        splits,
        task="multilabel",
        num_outputs=10,
        # The atom and bond codes of the Open Graph Benchmark.
        node_features=FeatureSpec.categorical(119, 5, 12, 12, 10, 6, 6, 2, 2),
        edge_features=FeatureSpec.categorical(5, 6, 2),
    )


def _gnn_benchmark(title: str) -> Source:
    return Source(
        partial(GNNBenchmarkDataset, name=title),
        "GNNBenchmark",
        raw_files=[f"{title}_v2.pt"],
        origin=GNNBenchmarkDataset.urls[title],
        raw=f"{title}/raw",
        processed=f"{title}/processed",
    )


def _load_cifar10(name: str, data_dir: Path) -> GraphDataset:
    storage, splits = _load_published_splits(_gnn_benchmark("CIFAR10"), data_dir)
    storage.values["x"] = torch.cat([storage.values["x"], storage.values.pop("pos")], dim=1).float()
    storage.values["edge_attr"] = storage.values["edge_attr"].reshape(-1, 1).float()
    return GraphDataset(
        name,
        storage.to_dataset(),
        splits,
        task="multiclass",
        num_outputs=10,
        node_features=FeatureSpec(width=5),
        edge_features=FeatureSpec(width=1),
    )


def _load_cluster(name: str, data_dir: Path) -> GraphDataset:
    storage, splits = _load_published_splits(_gnn_benchmark("CLUSTER"), data_dir)
    features = _undo_one_hot(storage, "x")
    storage.values["y"] = storage.values["y"].long()
    return GraphDataset(name, storage.to_dataset(), splits, "multiclass", 6, features, FeatureSpec(), per_node=True)


def _load_planetoid(title: str, name: str, data_dir: Path) -> GraphDataset:
    source = Source(
        partial(Planetoid, name=title),
        "Planetoid",
        raw_files=[f"ind.{name}.{part}" for part in ("x", "tx", "allx", "y", "ty", "ally", "graph", "test.index")],
        origin=Planetoid.url,
        raw=f"{title}/raw",
        processed=f"{title}/processed",
    )
    storage = source.load(data_dir)
    node_splits = {split: storage.values.pop(f"{split}_mask").nonzero().flatten() for split in SPLITS}
    return GraphDataset(
        name,
        storage.to_dataset(),
        dict.fromkeys(SPLITS, torch.arange(1)),
        task="multiclass",
        num_outputs=int(storage.values["y"].max()) + 1,
        node_features=FeatureSpec(width=storage.values["x"].size(1)),
        edge_features=FeatureSpec(),
        per_node=True,
        node_splits=node_splits,
    )


def _load_tu(tu_name: str, name: str, data_dir: Path) -> GraphDataset:
    source = Source(
        partial(TUDataset, name=tu_name),
        "TU",
        raw_files=[f"{tu_name}_{part}.txt" for part in ("A", "graph_indicator", "graph_labels", "node_labels")],
        origin=f"{TUDataset.url}/{tu_name}.zip",
        raw=f"{tu_name}/raw",
        processed=f"{tu_name}/processed",
    )
    storage = source.load(data_dir)
    node_features = _undo_one_hot(storage, "x")
    edge_features = _undo_one_hot(storage, "edge_attr")
    classes = storage.values["y"]
    parts = stratified_split(classes)
    return GraphDataset(
        name,
        *_arrange(storage, parts),
        task="multiclass",
        num_outputs=int(classes.max()) + 1,
        node_features=node_features,
        edge_features=edge_features,
        source_positions=torch.cat(parts),
    )


def _undo_one_hot(storage: FlatStorage, key: str) -> FeatureSpec:
    one_hot = storage.values.pop(key, None)
    if one_hot is None or one_hot.size(1) == 0:
        return FeatureSpec()
    storage.values[key] = one_hot.argmax(dim=1, keepdim=True)
    return FeatureSpec.categorical(one_hot.size(1))


_LOADERS: dict[str, Callable[[str, Path], GraphDataset]] = {
    "nci5k": _load_nci5k,
    "zinc": _load_zinc,
    "peptides_func": _load_peptides_func,
    "cifar10": _load_cifar10,
    "cluster": _load_cluster,
    **{name.lower(): partial(_load_planetoid, name) for name in ("Cora", "CiteSeer")},
    **{name.lower(): partial(_load_tu, name) for name in ("MUTAG", "PTC_MR", "PROTEINS", "NCI1", "Mutagenicity")},
}
DATASET_NAMES = tuple(_LOADERS)
