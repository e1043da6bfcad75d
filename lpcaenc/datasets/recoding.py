"""New graphs with the features that a trained model reads."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.utils import cumsum

from lpcaenc.datasets.custom import GraphInput, PathLike, from_file, load_graphs
from lpcaenc.datasets.dataset import MOLECULE_FEATURES, FeatureSpec, GraphDataset
from lpcaenc.datasets.files.attributes import KINDS, Codes
from lpcaenc.datasets.files.cells import listed
from lpcaenc.datasets.files.reading import announced
from lpcaenc.datasets.storage import FlatStorage


def load_for_model(
    graphs: GraphInput | GraphDataset,
    codes: Mapping[str, Any] | None,
    node_features: FeatureSpec,
    edge_features: FeatureSpec,
    *,
    cache_dir: PathLike | None = None,
    progress: bool = True,
    **options: Any,
) -> GraphDataset:
    """Return graphs as a model's training graphs were, or say what they lack. PyG graphs must have those columns.

    Args:
        graphs: What :func:`load_graphs` takes, or a dataset.
        codes: Those of the training dataset. A checkpoint of version 0.2 or of a named dataset has none.
        node_features: The model's. ``x`` is emptied if it reads none.
        edge_features: The model's. ``edge_attr`` is dropped if it reads none.
        options: As for :func:`load_graphs`. By default, files are read as the training file was.
    """
    specs = dict(zip(KINDS, (node_features, edge_features), strict=True))
    if not isinstance(graphs, GraphDataset):
        options = _training_options(codes, specs) | options
        graphs = load_graphs(graphs, cache_dir=cache_dir, progress=progress, **options)
    dataset = _with_known_atoms(graphs, specs, options.get("skip_invalid", False))
    storage, own = FlatStorage.of(dataset.graphs), dataset.codes or {}
    is_old_tu = codes is None and dataset.file is not None and dataset.file.format == "tu"
    for key, spec in specs.items():
        given = dataset.node_features if key == "x" else dataset.edge_features
        rows = storage.slices["x" if key == "x" else "edge_index"]
        wanted = _codes_from_minimum(own[key]) if is_old_tu and spec.width else (codes or {}).get(key)
        values: Any = storage.values.get(key)
        if not spec.width or not rows[-1]:
            dtype = torch.long if spec.vocab_sizes else torch.float32
            values, given = torch.empty(int(rows[-1]), spec.width, dtype=dtype), spec
        elif wanted and key in own:
            values = _recoded(values, own[key], wanted, KINDS[key], _place(dataset, rows))
            given = FeatureSpec(width=len(wanted))
        _check_fit(dataset.name, KINDS[key], spec, given)
        storage.values[key], storage.slices[key] = values, rows
    if not edge_features.width:
        del storage.values["edge_attr"]

    if not (codes or {}).get("weighted"):
        storage.values.pop("edge_weight", None)
    elif "edge_weight" not in storage.values and storage.slices["edge_index"][-1] and options.get("weight") is None:
        raise ValueError(
            f"the model was trained on weighted edges, and {dataset.name} has no weights; name them with weight "
            "(dataset.weight_column), or set it to false to take them all for 1"
        )
    if is_old_tu:
        _drop_self_loops(storage)
    kept = None if codes is None else dict(codes)
    return replace(
        dataset, graphs=storage.to_dataset(), node_features=node_features, edge_features=edge_features, codes=kept
    )


def _training_options(codes: Mapping[str, Any] | None, specs: Mapping[str, FeatureSpec]) -> dict[str, Any]:
    options: dict[str, Any] = {} if codes and codes.get("weighted") else {"weight": False}
    options["directed"] = bool(codes and codes.get("directed"))
    for key, spec in specs.items():
        if not spec.width or (codes and key in codes):
            names = [name for name, _ in codes[key]] if codes and spec.width else []
            options[f"{KINDS[key]}_attributes"] = list(dict.fromkeys(names))
    return options


def _place(dataset: GraphDataset, starts: Tensor) -> Callable[[Tensor], str]:
    """Return a function that names the graph of the first marked node or edge."""

    def place(is_marked: Tensor) -> str:
        graph = int(torch.searchsorted(starts, is_marked.nonzero()[0], right=True)) - 1
        file = dataset.name if dataset.file is None else dataset.file.origins["file"][graph]
        return f"graph {graph} ({file})"

    return place


def _recoded(values: Any, own: Codes, wanted: Codes, kind: str, place: Callable[[Tensor], str]) -> Tensor:
    """Move each column to where the model expects it. A category that these graphs lack stays zero."""
    column_of, names = {tuple(code): column for column, code in enumerate(wanted)}, {name for name, _ in wanted}
    if lacking := sorted(names - {name for name, _ in own}):
        raise ValueError(f"the model's {kind} features include {listed(lacking)}, which these graphs lack")
    recoded = torch.zeros(len(values), len(wanted), dtype=torch.float32)
    for column, (name, value) in enumerate(own):
        seen = [other for same, other in wanted if same == name] if (name, value) not in column_of else None
        if seen is None:
            recoded[:, column_of[name, value]] = values[:, column]
        elif name in names and (value is None or values[:, column].any()):
            has = "numbers" if value is None else repr(value) if value else "no value"
            trained = "numbers" if None in seen else listed(seen)
            where = "these graphs have" if value is None else f"{place(values[:, column] != 0)} has"
            raise ValueError(f"{where} {has} for the {kind} attribute {name!r}; the model was trained on {trained}")
    return recoded


def _check_fit(name: str, kind: str, trained: FeatureSpec, given: FeatureSpec) -> None:
    same_shape = (trained.width, len(trained.vocab_sizes)) == (given.width, len(given.vocab_sizes))
    if not (same_shape and np.less_equal(given.vocab_sizes, trained.vocab_sizes).all()):
        raise ValueError(f"the model's {kind} features are {trained}; those of {name} are {given}")


def _with_known_atoms(dataset: GraphDataset, specs: Mapping[str, FeatureSpec], skip_invalid: bool) -> GraphDataset:
    """A model with PyG's codes alone has none for other charges, degrees and the like."""
    file = dataset.file
    if file is None or not file.are_molecules or specs["x"] != MOLECULE_FEATURES[0]:
        return dataset
    storage, is_known = FlatStorage.of(file), torch.ones(len(file), dtype=torch.bool)
    for key, spec in zip(KINDS, MOLECULE_FEATURES, strict=True):
        rows = (storage.values[key] >= torch.tensor(spec.vocab_sizes)).any(1).nonzero().flatten()
        is_known[torch.searchsorted(storage.slices[key], rows, right=True) - 1] = False
    reason = "the model has no code for a property of an atom or bond"
    skipped = [(*place, reason) for place in file.origins[["file", "line"]][~is_known.numpy()].to_numpy().tolist()]
    if skipped and not (skip_invalid and is_known.any()):
        raise ValueError("{}, line {}: {}. skip_invalid would leave it out".format(*skipped[0]))
    if skipped:
        dataset = from_file(dataset.name, announced(file[is_known].on_its_own(skipped)))
    return replace(dataset, node_features=MOLECULE_FEATURES[0], edge_features=MOLECULE_FEATURES[1])


def _codes_from_minimum(own: Codes) -> Codes:
    """Version 0.2 gave a TU folder's labels a column for each number from the least to the greatest."""
    codes = [code for code in own if code[1] is None]
    for name in dict.fromkeys(name for name, value in own if value):
        labels = [int(value) for other, value in own if other == name and value]
        codes += [[name, str(label)] for label in range(min(labels), min(max(labels), min(labels) + 10**6) + 1)]
        message = (
            f"this checkpoint lacks its labels, so those of its training folder are taken to start at {min(labels)}"
        )
        warnings.warn(message, stacklevel=1)
    return codes


def _drop_self_loops(storage: FlatStorage) -> None:
    """Version 0.2 read TU folders without them."""
    source, target = storage.values["edge_index"]
    is_kept = source != target
    starts = cumsum(is_kept.long())[storage.slices["edge_index"]]
    storage.values["edge_index"], storage.slices["edge_index"] = storage.values["edge_index"][:, is_kept], starts
    if "edge_attr" in storage.values:
        storage.values["edge_attr"], storage.slices["edge_attr"] = storage.values["edge_attr"][is_kept], starts
