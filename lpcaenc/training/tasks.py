"""The loss and the score of each kind of prediction."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor
from torch.nn import functional
from torchmetrics.functional import classification, mean_absolute_error


@dataclass(frozen=True)
class TaskRules:
    """``loss`` is a mean over a batch; ``score`` takes the outputs and targets of a whole split."""

    metric: str
    higher_is_better: bool
    loss: Callable[[Tensor, Tensor], Tensor]
    score: Callable[[Tensor, Tensor], Tensor]

    def improves(self, score: float, best: float) -> bool:
        return score > best if self.higher_is_better else score < best


def _accuracy(logits: Tensor, classes: Tensor) -> Tensor:
    return classification.multiclass_accuracy(logits, classes, logits.size(1), average="micro")


def _average_precision(logits: Tensor, labels: Tensor) -> Tensor:
    """The mean over the labels that have both classes; the others have no ranking to score."""
    scored = labels.amax(dim=0) > labels.amin(dim=0)
    if not scored.any():
        raise ValueError("average precision is undefined: no label has both classes in this split")
    columns = zip(logits.double().T[scored], labels.long().T[scored], strict=True)
    precisions = [classification.binary_average_precision(column.sigmoid(), truth) for column, truth in columns]
    return logits.new_tensor(precisions).mean()


TASKS = {
    "regression": TaskRules("mae", False, functional.l1_loss, mean_absolute_error),
    "multiclass": TaskRules("accuracy", True, functional.cross_entropy, _accuracy),
    "multilabel": TaskRules("ap", True, functional.binary_cross_entropy_with_logits, _average_precision),
}
