"""The protocol of the GraphiT paper, which averages over the last epochs where others pick the best."""

from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from lpcaenc.datasets import GraphDataset
from lpcaenc.training.loop import TrainingResult, fit
from lpcaenc.training.settings import TrainingSettings

LAST_EPOCHS = 50


def fit_and_retrain(
    model: nn.Module,
    dataset: GraphDataset,
    settings: TrainingSettings,
    *,
    directory: Path | str | None = None,
    resume: Path | str | None = None,
    **options: Any,
) -> TrainingResult:
    """Run :func:`fit`, and again from the same initial weights with the validation graphs added to the training graphs.

    ``val`` is the mean over the last 50 epochs of the first run, and ``test`` that of the second. ``model`` is left
    as the first run leaves it, since the second has no graphs to choose an epoch on.
    """
    if dataset.node_splits or settings.patience:
        raise ValueError("protocol=retrain takes neither a split of the nodes nor patience")
    second_model, splits = deepcopy(model), dataset.splits
    first = fit(model, dataset, settings, directory=directory, resume=resume, **options)
    # The loop scores "val" after each epoch, so the test graphs stand there. Nothing is selected by it.
    merged = {"train": torch.cat([splits["train"], splits["val"]]), "val": splits["test"], "test": splits["test"]}
    second = fit(
        second_model,
        replace(dataset, splits=merged),
        settings,
        directory=None if directory is None else Path(directory, "retrained"),
        **options,
    )
    val, test = (float(run.history["val"].tail(LAST_EPOCHS).mean()) for run in (first, second))
    return replace(first, val=val, test=test)
