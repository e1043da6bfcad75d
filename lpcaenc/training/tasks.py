"""What a dataset asks of a model: the loss, the metric, and the rows of each split."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional

from lpcaenc.core.checks import check_choice
from lpcaenc.core.ragged import ranges
from lpcaenc.datasets import GraphDataset
from lpcaenc.datasets.dataset import MISSING_CLASS
from lpcaenc.datasets.splits import SPLITS
from lpcaenc.graphs.pyg import stored_graphs
from lpcaenc.training.metrics import METRICS, METRICS_OF_TASK, score


class Task:
    """Refuses a dataset on which the metric is undefined.

    Attributes:
        targets: A row for each graph, or in a node task for each node.
        missing: The value of a target that is not known.
        rows: Those of each split.
    """

    def __init__(self, dataset: GraphDataset, metric: str | None = None) -> None:
        check_choice("task", dataset.task, METRICS_OF_TASK)
        self.kind, self.metric = dataset.task, metric or _default_metric(dataset)
        check_choice(f"the metric of a {self.kind} task", self.metric, METRICS_OF_TASK[self.kind])
        splits, unit = (dataset.node_splits, "nodes") if dataset.node_splits else (dataset.splits, "graphs")
        for split in SPLITS:
            if len(splits.get(split, ())) == 0:
                raise ValueError(f"the {split} split of {dataset.name} has no {unit}")
        if dataset.node_splits and (shared := int((torch.cat(list(splits.values())).bincount() > 1).sum())):
            raise ValueError(f"{shared:,} nodes of {dataset.name} are in more than one of train, val and test")
        stored = stored_graphs(dataset.graphs)
        self.targets, self.missing = stored.gather("y"), MISSING_CLASS if self.kind == "multiclass" else torch.nan
        counts = stored.lengths("y")
        self.rows = dataset.node_splits or {
            split: torch.from_numpy(ranges((counts.cumsum() - counts)[graphs.numpy()], counts[graphs.numpy()]))
            for split, graphs in dataset.splits.items()
        }
        for split, rows in self.rows.items():
            if score(self.metric, self.kind, torch.zeros(len(rows), dataset.num_outputs), self.targets[rows]) is None:
                raise ValueError(
                    f"{self.metric} is undefined on the {split} split of {dataset.name}, where no target takes two "
                    "different values; choose another split, split_seed or metric"
                )

    def training_targets(self) -> Tensor:
        """Return the targets with all but those of the training split marked as missing."""
        hidden = torch.full_like(self.targets, self.missing)
        return hidden.index_copy_(0, self.rows["train"], self.targets[self.rows["train"]])

    def loss(self, outputs: Tensor, targets: Tensor, units: Tensor) -> Tensor:
        """Return the mean over the known targets. It masks by multiplying, since selecting would wait for a GPU."""
        if self.kind == "multiclass":
            is_known = targets != MISSING_CLASS
            losses = functional.cross_entropy(outputs, targets, ignore_index=MISSING_CLASS, reduction="none")
        elif self.kind == "multilabel":
            is_known = ~targets.isnan()
            losses = functional.binary_cross_entropy_with_logits(outputs, targets.nan_to_num(), reduction="none")
        else:
            is_known, losses = ~targets.isnan(), (outputs - targets.nan_to_num()).abs() / units
        return (losses * is_known).sum() / is_known.sum().clamp(min=1)

    def score(self, outputs: Tensor, split: str, metric: str | None = None) -> float | None:
        """Score the outputs for the rows of a split."""
        return score(metric or self.metric, self.kind, outputs, self.targets[self.rows[split]])

    def improves(self, value: float, best: float) -> bool:
        return value > best if METRICS[self.metric].higher_is_better else value < best

    def table(self, outputs: Tensor, names: Sequence[str] | None) -> pd.DataFrame:
        """Return each row's split, truth and prediction."""
        splits = np.full(len(outputs), None)
        for split, rows in self.rows.items():
            splits[rows.numpy()] = split
        names = _names(outputs, names)
        if self.kind == "multiclass":
            truth = pd.DataFrame({"true class": np.array([*names, None])[self.targets.numpy()]})
        else:
            truth = pd.DataFrame(self.targets.numpy(), columns=[f"true {name}" for name in names])
        return pd.concat([pd.DataFrame({"split": splits}), truth, prediction_table(outputs, self.kind, names)], axis=1)


def prediction_table(outputs: Tensor, task: str, names: Sequence[str] | None) -> pd.DataFrame:
    """Return values, or probabilities and the likeliest class."""
    names = _names(outputs, names)
    if task == "regression":
        return pd.DataFrame(outputs.numpy(), columns=[f"predicted {name}" for name in names])
    probabilities = outputs.softmax(1) if task == "multiclass" else outputs.sigmoid()
    table = pd.DataFrame(probabilities.numpy(), columns=[f"probability {name}" for name in names])
    if task == "multiclass":
        table.insert(0, "predicted class", np.array(names)[outputs.argmax(1).numpy()])
    return table


def number_nodes(table: pd.DataFrame, num_nodes: np.ndarray) -> pd.DataFrame:
    """Put each row's graph, and its place in that graph, in front of a table of nodes."""
    places = {"graph": np.repeat(np.arange(len(num_nodes)), num_nodes), "node": ranges(0 * num_nodes, num_nodes)}
    return pd.concat([pd.DataFrame(places), table], axis=1)


def _names(outputs: Tensor, names: Sequence[str] | None) -> Sequence[str]:
    return names or [str(number) for number in range(outputs.size(1))]


def _default_metric(dataset: GraphDataset) -> str:
    is_binary = dataset.task == "multilabel" or (dataset.task == "multiclass" and dataset.num_outputs == 2)
    return "roc_auc" if is_binary and dataset.file is not None else METRICS_OF_TASK[dataset.task][0]
