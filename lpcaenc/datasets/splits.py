"""Fixed splits into training, validation and test graphs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor

SPLITS = ("train", "val", "test")
HELD_OUT_SHARE = 0.1
_SPLIT_NAMES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SPLIT_NAMES |= dict.fromkeys(["val", "valid", "validation", "dev"], "val")


def consecutive_splits(sizes: Sequence[int]) -> dict[str, Tensor]:
    """Return the positions of three splits of the given sizes that follow one another."""
    return dict(zip(SPLITS, torch.arange(sum(sizes)).split(list(sizes)), strict=True))


def stratified_split(classes: Tensor, seed: int = 0) -> list[Tensor]:
    """Deal each class out 80 / 10 / 10 and return the sorted positions of training, validation and test items."""
    # NumPy guarantees the stream of RandomState, unlike that of Generator, so the split outlives upgrades.
    random = np.random.RandomState(seed)
    split_of = torch.zeros(len(classes), dtype=torch.long)
    for label in classes.unique():
        members = torch.from_numpy(random.permutation(np.flatnonzero(classes == label)))
        held_out = round(HELD_OUT_SHARE * len(members))
        split_of[members[:held_out]] = SPLITS.index("val")
        split_of[members[held_out : 2 * held_out]] = SPLITS.index("test")
    return [(split_of == split).nonzero().flatten() for split in range(len(SPLITS))]


def scaffold_split(smiles: Iterable[str]) -> list[Tensor]:
    """Keep molecules of one Bemis-Murcko scaffold together, and fill the training split with the commonest."""
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    groups = defaultdict(list)
    for position, molecule in enumerate(smiles):
        groups[MurckoScaffoldSmiles(molecule)].append(position)
    total = sum(map(len, groups.values()))
    train, val, test = parts = ([], [], [])  # type: ignore[var-annotated]
    for group in sorted(groups.values(), key=len, reverse=True):
        if len(train) + len(group) <= (1 - 2 * HELD_OUT_SHARE) * total or not train:
            train += group
        else:
            min(val, test, key=len).extend(group)
    return [torch.tensor(sorted(part), dtype=torch.long) for part in parts]


def named_split(table: pd.DataFrame, column: str) -> list[Tensor]:
    """Return the positions of the rows whose ``column`` says train, val and test."""
    splits = table[column].fillna("").str.strip().str.lower().map(_SPLIT_NAMES)
    if splits.isna().any():
        row = table[splits.isna()].iloc[0]
        raise ValueError(f"{row['file']}, line {row['line']}: {column} is {row[column]!r}, not train, val or test")
    return [torch.from_numpy(np.flatnonzero(splits == split)) for split in SPLITS]


def cross_validation_split(classes: Tensor, fold: int, folds: int, seed: int = 0) -> list[Tensor]:
    """Deal each class out into folds. One is for testing, the next for validation, and the rest for training."""
    if folds < 3 or not 0 <= fold < folds:
        raise ValueError(f"fold must be from 0 to folds − 1, with at least 3 folds; got fold={fold} and folds={folds}")
    shuffled = torch.from_numpy(np.random.RandomState(seed).permutation(len(classes)))
    fold_of = torch.empty_like(shuffled)
    fold_of[shuffled[classes[shuffled].argsort(stable=True)]] = torch.arange(len(classes)) % folds
    is_test, is_val = fold_of == fold, fold_of == (fold + 1) % folds
    return [chosen.nonzero().flatten() for chosen in (~is_test & ~is_val, is_val, is_test)]
