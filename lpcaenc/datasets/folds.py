"""One fold of a cross-validation as a dataset's splits."""

import json
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from lpcaenc.datasets.dataset import GraphDataset
from lpcaenc.datasets.splits import SPLITS, cross_validation_split
from lpcaenc.graphs.pyg import stored_graphs


def with_fold(
    dataset: GraphDataset, fold: int, folds: int = 10, seed: int = 0, file: Path | None = None
) -> GraphDataset:
    """Split the graphs anew, on seeded folds that are stratified by class, or on those of a JSON file.

    The file maps dataset names to lists of folds, each with the 0-based ``val`` and ``test`` positions in the
    dataset's original order.
    """
    if type(fold) is not int or type(folds) is not int:
        raise ValueError(f"fold and folds must be integers; got {fold!r} and {folds!r}")
    if dataset.node_splits:
        raise ValueError(f"folds are made of graphs, and {dataset.name} is split by nodes; vary split_seed instead")
    labelled = torch.cat(list(dataset.splits.values())).sort().values
    if file is None:
        has_classes = dataset.task == "multiclass" and not dataset.per_node
        classes = stored_graphs(dataset.graphs).gather("y")[labelled] if has_classes else torch.zeros(len(labelled))
        copies = None if dataset.copies is None else dataset.copies[labelled]
        parts = [labelled[part] for part in cross_validation_split(classes, fold, folds, seed, copies)]
    else:
        original = labelled if dataset.source_positions is None else dataset.source_positions[labelled]
        is_val, is_test = (torch.isin(original, held) for held in _read_fold(file, dataset.name, fold, original))
        parts = [labelled[chosen] for chosen in (~is_val & ~is_test, is_val, is_test)]
    return replace(dataset, splits=dict(zip(SPLITS, parts, strict=True)))


def _read_fold(file: Path, name: str, fold: int, positions: Tensor) -> list[Tensor]:
    try:
        by_name = {key.lower(): folds for key, folds in json.loads(file.read_bytes()).items()}
        if name.lower() not in by_name:
            raise ValueError(f"it has {', '.join(by_name)}")
        if not 0 <= fold < len(folds := by_name[name.lower()]):
            raise ValueError(f"it has the folds 0 to {len(folds) - 1}")
        val, test = (torch.tensor(folds[fold][split], dtype=torch.long) for split in ("val", "test"))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{file} has no val and test lists for fold {fold} of {name}: {error}") from None
    if torch.isin(val, test).any() or not torch.isin(torch.cat([val, test]), positions).all():
        raise ValueError(f"fold {fold} in {file} must name distinct graphs among the {len(positions)} of {name}")
    return [val, test]
