"""The loss and the score of each kind of prediction."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from torch import Tensor
from torch.nn import functional
from torchmetrics.functional import classification, mean_absolute_error

from lpcaenc.datasets.dataset import MISSING_CLASS


@dataclass(frozen=True)
class TaskRules:
    """``loss`` is a mean over a batch; ``score`` takes the outputs and targets of a whole split."""

    metric: str
    higher_is_better: bool
    loss: Callable[[Tensor, Tensor], Tensor]
    score: Callable[[Tensor, Tensor], Tensor]

    def improves(self, score: float, best: float) -> bool:
        return score > best if self.higher_is_better else score < best


def _masked(loss: Callable[..., Tensor]) -> Callable[[Tensor, Tensor], Tensor]:
    """The mean of a loss over the targets that are not NaN. It multiplies, since selecting would wait for a GPU."""

    def mean_loss(outputs: Tensor, targets: Tensor) -> Tensor:
        is_known = ~targets.isnan()
        losses = loss(outputs, targets.nan_to_num(), reduction="none")
        return (losses * is_known).sum() / is_known.sum().clamp(min=1)

    return mean_loss


def _absolute_error(outputs: Tensor, targets: Tensor) -> Tensor:
    is_known = ~targets.isnan()
    return mean_absolute_error(outputs[is_known], targets[is_known])


def _accuracy(logits: Tensor, classes: Tensor) -> Tensor:
    return classification.multiclass_accuracy(logits, classes, logits.size(1), "micro", ignore_index=MISSING_CLASS)


def _average_precision(logits: Tensor, labels: Tensor) -> Tensor:
    """The mean over the labels that have both classes; the others have no ranking to score."""
    precisions = [
        classification.binary_average_precision(column[known].double().sigmoid(), truth[known].long())
        for column, truth, known in zip(logits.T, labels.T, ~labels.T.isnan(), strict=True)
        if (truth == 0).any() and (truth == 1).any()
    ]
    if not precisions:
        raise ValueError("average precision is undefined: no label has both classes in this split")
    return logits.new_tensor(precisions).mean()


TASKS = {
    "regression": TaskRules("mae", False, _masked(functional.l1_loss), _absolute_error),
    "multiclass": TaskRules("accuracy", True, partial(functional.cross_entropy, ignore_index=MISSING_CLASS), _accuracy),
    "multilabel": TaskRules("ap", True, _masked(functional.binary_cross_entropy_with_logits), _average_precision),
}
