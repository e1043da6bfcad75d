"""Fixed splits into training, validation and test graphs."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from random import Random

import numpy as np
import pandas as pd
import torch
from torch import Tensor

SPLITS = ("train", "val", "test")
HELD_OUT_SHARE = 0.1
SPLIT_NAMES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SPLIT_NAMES |= dict.fromkeys(["val", "valid", "validation", "dev"], "val")


def consecutive_splits(sizes: Sequence[int]) -> dict[str, Tensor]:
    """Return the positions of three splits of the given sizes that follow one another."""
    return dict(zip(SPLITS, torch.arange(sum(sizes)).split(list(sizes)), strict=True))


def stratified_split(classes: Tensor, seed: int = 0, copies: Tensor | None = None) -> list[Tensor]:
    """Deal each class out 80 / 10 / 10 and return the sorted positions of training, validation and test items.

    Items with the same number in ``copies`` stay together, in the class of the first.
    """
    # NumPy guarantees the stream of RandomState, unlike that of Generator, so the split outlives upgrades.
    random = np.random.RandomState(seed)
    firsts, group_of = _groups(len(classes), copies)
    sizes, split_of = np.bincount(group_of), np.zeros(len(firsts), dtype=np.int64)
    for label in classes.unique():
        members = random.permutation(np.flatnonzero(classes[firsts] == label))
        held_out = round(HELD_OUT_SHARE * sizes[members].sum())
        for split in (SPLITS.index("val"), SPLITS.index("test")):
            left, count = members[split_of[members] == 0], 0
            for group in left:
                if count >= held_out:
                    break
                if count + sizes[group] <= held_out:
                    split_of[group], count = split, count + sizes[group]
            if held_out and not count and len(left) > 1:  # Each group is larger than the split.
                split_of[left[sizes[left].argmin()]] = split
    return _positions(split_of[group_of])


def scaffold_split(scaffolds: Sequence[str]) -> list[Tensor]:
    """DeepChem's split: the commonest scaffolds fill training, then validation. Of equals, the last comes first."""
    groups = sorted(_members(scaffolds), key=lambda group: (len(group), group[0]), reverse=True)
    return _fill(groups, lambda train, val: train + val <= 9 * len(scaffolds) // 10)


def balanced_scaffold_split(scaffolds: Sequence[str], seed: int = 0) -> list[Tensor]:
    """Chemprop's split: scaffolds in random order, but those larger than half the test split before the others."""
    groups, shuffle = _members(scaffolds), Random(seed).shuffle
    large = [group for group in groups if 20 * len(group) > len(scaffolds)]
    small = [group for group in groups if 20 * len(group) <= len(scaffolds)]
    shuffle(large)
    shuffle(small)
    return _fill(large + small, lambda _, val: val <= len(scaffolds) // 10)


def _members(keys: Sequence[str]) -> list[list[int]]:
    groups = defaultdict(list)
    for position, key in enumerate(keys):
        groups[key].append(position)
    return list(groups.values())


def _fill(groups: list[list[int]], val_has_room: Callable[[int, int], bool]) -> list[Tensor]:
    """Give each group to the first split that has room for it."""
    total = sum(map(len, groups))
    split_of, counts = np.zeros(total, dtype=np.int64), [0, 0, 0]
    for group in groups:
        fits = [counts[0] + len(group) <= 8 * total // 10, val_has_room(counts[0], counts[1] + len(group)), True]
        split_of[group] = fits.index(True)
        counts[fits.index(True)] += len(group)
    return _positions(split_of)


def _groups(count: int, copies: Tensor | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the first item of each group, and the group of each item."""
    group_of = np.arange(count) if copies is None else pd.factorize(copies.numpy())[0]
    return np.unique(group_of, return_index=True)[1], group_of


def _positions(split_of: np.ndarray) -> list[Tensor]:
    return [torch.from_numpy(np.flatnonzero(split_of == split)) for split in range(len(SPLITS))]


def named_split(table: pd.DataFrame, column: str) -> list[Tensor]:
    """Return the positions of the rows whose ``column`` says train, val and test."""
    splits = table[column].fillna("").str.strip().str.lower().map(SPLIT_NAMES)
    if splits.isna().any():
        row = table[splits.isna()].iloc[0]
        raise ValueError(f"{row['file']}, line {row['line']}: {column} is {row[column]!r}, not train, val or test")
    return [torch.from_numpy(np.flatnonzero(splits == split)) for split in SPLITS]


def cross_validation_split(
    classes: Tensor, fold: int, folds: int, seed: int = 0, copies: Tensor | None = None
) -> list[Tensor]:
    """Deal each class out into folds. One is for testing, the next for validation, and the rest for training."""
    if folds < 3 or not 0 <= fold < folds:
        raise ValueError(f"fold must be from 0 to folds − 1, with at least 3 folds; got fold={fold} and folds={folds}")
    firsts, group_of = _groups(len(classes), copies)
    shuffled = torch.from_numpy(np.random.RandomState(seed).permutation(len(firsts)))
    fold_of = torch.empty_like(shuffled)
    fold_of[shuffled[classes[firsts][shuffled].argsort(stable=True)]] = torch.arange(len(firsts)) % folds
    is_test, is_val = fold_of[group_of] == fold, fold_of[group_of] == (fold + 1) % folds
    return [chosen.nonzero().flatten() for chosen in (~is_test & ~is_val, is_val, is_test)]
