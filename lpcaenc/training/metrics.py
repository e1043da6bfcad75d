"""The scores of a split. Each is the mean over the targets, of what scikit-learn gives on a target's known values."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torchmetrics.functional import classification, mean_absolute_error, mean_squared_error

from lpcaenc.datasets.dataset import MISSING_CLASS


class Metric(NamedTuple):
    """``of_column`` takes one target's outputs and true values. ``needs_variety`` skips a target that is constant."""

    of_column: Callable[[Tensor, Tensor], Tensor]
    higher_is_better: bool = True
    needs_variety: bool = False


def _ranking(score: Callable[[Tensor, Tensor], Tensor]) -> Metric:
    def of_column(outputs: Tensor, truth: Tensor) -> Tensor:
        # torchmetrics would pass logits through a sigmoid, under which large ones tie.
        return score(outputs.unique(return_inverse=True)[1].double() / len(outputs), truth.long())

    return Metric(of_column, needs_variety=True)


def _r2(outputs: Tensor, truth: Tensor) -> Tensor:
    # torchmetrics takes targets whose squares sum to under 1e-4 for constant.
    return 1 - (outputs - truth).square().mean() / truth.var(correction=0)


def _mean_recall(predicted: Tensor, truth: Tensor) -> Tensor:
    return torch.stack([(predicted[truth == value] == value).double().mean() for value in truth.unique()]).mean()


_OF_VALUES = {
    "mae": Metric(mean_absolute_error, higher_is_better=False),
    "rmse": Metric(lambda outputs, truth: mean_squared_error(outputs, truth, squared=False), higher_is_better=False),
    "r2": Metric(_r2, needs_variety=True),
}
_OF_DECISIONS = {
    "accuracy": Metric(lambda predicted, truth: (predicted == truth).double().mean()),
    "balanced_accuracy": Metric(_mean_recall),
}
_OF_RANKINGS = {
    "roc_auc": _ranking(classification.binary_auroc),
    "ap": _ranking(classification.binary_average_precision),
}
METRICS = _OF_VALUES | _OF_DECISIONS | _OF_RANKINGS
#: The metrics of each task, its default first.
METRICS_OF_TASK = {
    "regression": tuple(_OF_VALUES),
    "multiclass": (*_OF_DECISIONS, *_OF_RANKINGS),
    "multilabel": ("ap", "roc_auc", *_OF_DECISIONS),
}


def score(metric: str, task: str, outputs: Tensor, targets: Tensor) -> float | None:
    """Return the score of a model's outputs, or ``None`` where it is undefined."""
    outputs, rule = outputs.double(), METRICS[metric]
    if task == "multiclass":
        outputs, targets = _as_columns(metric, outputs[targets != MISSING_CLASS], targets[targets != MISSING_CLASS])
    elif metric in _OF_DECISIONS:
        outputs = (outputs > 0).double()
    scores = []
    for column, truth in zip(outputs.T, targets.double().T, strict=True):
        column, truth = column[~truth.isnan()], truth[~truth.isnan()]
        if len(truth.unique()) > rule.needs_variety:
            scores.append(float(rule.of_column(column, truth)))
    return sum(scores) / len(scores) if scores else None


def _as_columns(metric: str, logits: Tensor, classes: Tensor) -> tuple[Tensor, Tensor]:
    """A ranking sets each class against the rest, or with two classes, the second against the first."""
    if metric in _OF_DECISIONS:
        return logits.argmax(1, keepdim=True), classes[:, None]
    if logits.size(1) == 2:
        return logits.diff(dim=1), classes[:, None]
    return logits.log_softmax(1), classes[:, None] == torch.arange(logits.size(1))
