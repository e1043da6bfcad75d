"""Users' files and graphs, made ready for training."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data

from lpcaenc.core.checks import check_integers
from lpcaenc.datasets.dataset import ANY_MOLECULE_FEATURES, GraphDataset
from lpcaenc.datasets.files import GraphFile, ReadOptions, read_cached
from lpcaenc.datasets.files.objects import read_objects
from lpcaenc.datasets.files.options import as_list
from lpcaenc.datasets.files.progress import showing_progress
from lpcaenc.datasets.label_table import join_labels
from lpcaenc.datasets.node_table import with_node_labels
from lpcaenc.datasets.node_tasks import has_node_targets, masked_nodes, with_node_targets
from lpcaenc.datasets.pyg import describe_pyg, features_of, pyg_node_targets, pyg_targets, smiles_of
from lpcaenc.datasets.scaffolds import copies_of, scaffolds_of
from lpcaenc.datasets.splits import SPLITS, balanced_scaffold_split, named_split, scaffold_split, stratified_split
from lpcaenc.datasets.storage import FlatStorage
from lpcaenc.datasets.targets import Targets, column_named, labelled_rows, read_targets, strata_of
from lpcaenc.graphs.conversion import Graphs, as_sequence

type PathLike = str | os.PathLike[str]
#: A path, what ``read_graphs`` returned, a PyG dataset, or a list of Data, NetworkX graphs, matrices or SMILES.
type GraphInput = PathLike | Graphs

_SEEDED_SPLITS = ("random", "scaffold_balanced")
_COMPUTED_SPLITS = (*_SEEDED_SPLITS, "scaffold")


def load_labelled(
    graphs: GraphInput,
    targets: Sequence[object] | str | None = None,
    *,
    labels: PathLike | None = None,
    node_labels: PathLike | None = None,
    task: str | None = None,
    split: str = "random",
    split_seed: int = 0,
    cache_dir: PathLike | None = None,
    progress: bool = True,
    **options: Any,
) -> GraphDataset:
    """Return a user's graphs with their targets and splits.

    The targets of PyG graphs are their ``y``, and those of NetworkX graphs are among their graph attributes.
    ``node_labels`` is a table with a row for each labelled node, and so is the ``labels`` of a lone graph.
    See :func:`with_targets` for the settings of targets and splits, and :func:`load_graphs` for the others.
    """
    _check_split(split, split_seed)
    if labels is not None and node_labels is not None:
        raise ValueError("set labels or node_labels, not both")
    table = labels or node_labels
    with showing_progress(progress):
        name, found = open_graphs(graphs, ReadOptions(**options), cache_dir, table)
        if isinstance(found, GraphFile):
            skip_invalid = options.get("skip_invalid", False)
            if table is not None and (node_labels is not None or len(found) == 1):
                names, path = None if targets is None else as_list(targets), Path(table).expanduser()
                return with_node_labels(from_file(name, found), path, names, task, split, split_seed, skip_invalid)
            return with_targets(from_file(name, found), targets, task, split, split_seed, labels, skip_invalid)
        if targets is not None or table is not None:
            raise ValueError("the targets of PyG graphs are their y, so targets and labels cannot be set")
        dataset = from_pyg(name, found, task, split_seed, split)
    if not dataset.splits:
        raise ValueError(f"{name} does not have one target for each graph or each node, which training needs")
    return dataset


def load_graphs(
    graphs: GraphInput,
    *,
    labels: PathLike | None = None,
    cache_dir: PathLike | None = None,
    progress: bool = True,
    **options: Any,
) -> GraphDataset:
    """Describe a user's graphs without targets or splits, which is enough to encode them.

    Args:
        graphs: A path, or any other :data:`GraphInput`.
        labels: A table that is not read as a graph, though it may lie in their folder.
        cache_dir: Where a file's graphs are kept for the next call.
        progress: Whether to show a bar once reading has taken a second.
        options: See :class:`~lpcaenc.datasets.files.ReadOptions`.
    """
    with showing_progress(progress):
        name, found = open_graphs(graphs, ReadOptions(**options), cache_dir, labels)
    return from_file(name, found) if isinstance(found, GraphFile) else describe_pyg(name, found)


def open_graphs(
    graphs: GraphInput, options: ReadOptions, cache_dir: PathLike | None, labels: PathLike | None
) -> tuple[str, GraphFile | list[Data]]:
    """Return a name for the graphs, and either their PyG objects or what reading them gave."""
    if isinstance(graphs, str | os.PathLike):
        cache, without = (None if one is None else Path(one).expanduser() for one in (cache_dir, labels))
        path = Path(graphs).expanduser().absolute()
        return path.name, read_cached(path, options, cache, without)
    if isinstance(graphs, GraphFile):
        return "graphs", graphs.on_its_own()
    items = graphs.to_data_list() if isinstance(graphs, Batch) else list(as_sequence(graphs))
    if items and not isinstance(items[0], Data):
        return "graphs", read_objects(items, options)
    if options.weight is False:
        items = [Data.from_dict({key: value for key, value in item if key != "edge_weight"}) for item in items]
    return "graphs", items


def from_file(name: str, graphs: GraphFile) -> GraphDataset:
    """Describe a file's graphs, without targets or splits."""
    storage = FlatStorage.of(graphs)
    features = ANY_MOLECULE_FEATURES if graphs.are_molecules else features_of(storage)
    codes = graphs.codes | {"weighted": "edge_weight" in storage.values}
    return GraphDataset(name, graphs, {}, "regression", 0, *features, file=graphs, codes=codes)


def from_pyg(
    name: str, source: Graphs, task: str | None = None, split_seed: int = 0, split: str = "random"
) -> GraphDataset:
    """Describe any PyG dataset, with splits if it has targets. A scaffold split needs the graphs' ``smiles``.

    Without a ``task``, one integer per graph or node is a class, zeros and ones are labels, and the rest is
    regression. The nodes' ``train_mask``, ``val_mask`` and ``test_mask`` take the place of a random split.
    """
    _check_split(split, split_seed)
    if split not in _COMPUTED_SPLITS:
        raise ValueError(f"the split of PyG graphs must be one of {', '.join(_COMPUTED_SPLITS)}; got {split!r}")
    graphs = list(source)
    dataset = describe_pyg(name, graphs)
    if has_node_targets(graphs):
        if split != "random":
            raise ValueError(f"the targets of {name} are on nodes, so their split must be random; got {split!r}")
        on_nodes = pyg_node_targets(graphs, task)
        parts = masked_nodes(graphs, labelled_rows(on_nodes.values), split_seed)
        return with_node_targets(dataset, on_nodes, parts, split_seed)
    found = pyg_targets(graphs, task)
    return dataset if found is None else _with_computed_split(dataset, found, smiles_of(graphs), split, split_seed)


def with_targets(
    dataset: GraphDataset,
    targets: Sequence[object] | str | None = None,
    task: str | None = None,
    split: str = "random",
    split_seed: int = 0,
    labels: PathLike | None = None,
    skip_invalid: bool = False,
) -> GraphDataset:
    """Give the graphs of a file targets and splits. Graphs without any target are in no split.

    Args:
        dataset: What :func:`from_file` returned.
        targets: Column names, in any letter case. Default: the only column that could be one.
        task: ``regression``, ``multiclass`` or ``multilabel``. Default: by the values.
        split: ``random``, ``scaffold`` or ``scaffold_balanced`` for 80 / 10 / 10, or a column that says train, val
            or test.
        split_seed: Decides a ``random`` or ``scaffold_balanced`` split.
        labels: A table with a row for each file of a folder, which holds the columns in place of the files.
        skip_invalid: Only warn of its rows and of files that have no partner.
    """
    _check_split(split, split_seed)
    file = dataset.file
    assert file is not None
    table = file.origins
    if labels is not None:
        table = join_labels(table["file"].tolist(), Path(labels).expanduser(), skip_invalid)
    names = None if targets is None else as_list(targets)
    if names is None and labels is None:
        if task is None and list(table.columns[2:]) == ["label"]:  # a TU folder's classes
            task = "multiclass" if table["label"].str.fullmatch(r"[-+]?\d+").all() else None
        names = list(table.columns[2:]) if file.format == "ogb" else None
    found = read_targets(table, names, task, exclude=[split, file.smiles_column])
    smiles = file.origins[file.smiles_column].tolist() if file.are_molecules else None
    if split in _COMPUTED_SPLITS:
        return _with_computed_split(dataset, found, smiles, split, split_seed)
    parts = named_split(table.iloc[labelled_rows(found.values).numpy()], column_named(table, split))
    dataset = _with_parts(replace(dataset, copies=None if smiles is None else copies_of(smiles)), found, parts)
    _warn_of_leaks(dataset, split)
    return dataset


def _check_split(split: str, seed: int) -> None:
    check_integers(0, split_seed=seed)
    if seed and split not in _SEEDED_SPLITS:
        raise ValueError(f"split_seed has no effect on split={split}; only random and scaffold_balanced take a seed")


def _with_computed_split(
    dataset: GraphDataset, found: Targets, smiles: list[str] | None, split: str, seed: int
) -> GraphDataset:
    labelled = labelled_rows(found.values)
    copies = None if smiles is None else copies_of(smiles)
    if split == "random":
        parts = stratified_split(strata_of(found.values[labelled]), seed, None if copies is None else copies[labelled])
    elif smiles is None:
        raise ValueError("a scaffold split needs molecules")
    else:
        scaffolds = scaffolds_of([smiles[position] for position in labelled.tolist()])
        parts = scaffold_split(scaffolds) if split == "scaffold" else balanced_scaffold_split(scaffolds, seed)
    return _with_parts(replace(dataset, copies=copies), found, parts)


def _with_parts(dataset: GraphDataset, found: Targets, parts: list[Tensor]) -> GraphDataset:
    """``parts`` are positions among the graphs that have a target."""
    storage, labelled = FlatStorage.of(dataset.graphs), labelled_rows(found.values)
    storage.values["y"], storage.slices["y"] = found.values, torch.arange(len(storage) + 1)
    return replace(
        dataset,
        graphs=storage.to_dataset(),
        splits={name: labelled[part] for name, part in zip(SPLITS, parts, strict=True)},
        task=found.task,
        num_outputs=len(found.names),
        output_names=found.names,
    )


def _warn_of_leaks(dataset: GraphDataset, column: str) -> None:
    """A split that the user has written down is kept as it is."""
    if dataset.copies is not None:
        train, _, test = (dataset.copies[dataset.splits[name]] for name in SPLITS)
        if leaks := int(torch.isin(test, train).sum()):
            warnings.warn(f"by the column {column}, {leaks:,} test molecules are also training molecules", stacklevel=3)
