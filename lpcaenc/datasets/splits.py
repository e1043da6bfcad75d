"""Fixed splits into training, validation and test graphs."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

SPLITS = ("train", "val", "test")
HELD_OUT_SHARE = 0.1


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
