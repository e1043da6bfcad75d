"""What a report shows for training runs: their scores, learning curves and test predictions."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from lpcaenc.analysis import mean_and_deviation
from lpcaenc.datasets.splits import SPLITS
from lpcaenc.training.metrics import METRICS

from . import plots
from .items import Item
from .jobs import Job, grouped, summary
from .predictions import prediction_items

_DATA_SETTINGS = ("experiment", "dataset", "dataset.path", "dataset.targets")
_METHOD_SETTINGS = (*_DATA_SETTINGS, "model", "encoding", "encoding@extra", "protocol")
_REPEATS = ("seed", "fold")
_MOST_PLOTTED_SETTINGS = 8


def training_items(jobs: Sequence[Job]) -> Iterator[Item]:
    groups = grouped(jobs, lambda job: job.label(*_REPEATS))
    scores = [
        {"setting": name or "all", "metric": _metric(group[0]), "runs": len(group)}
        | {split: mean_and_deviation(summary(group)[split]) for split in SPLITS}
        for name, group in groups.items()
    ]
    yield "Scores: mean ± standard deviation over seeds and folds", pd.DataFrame(scores)
    yield "Every metric", pd.DataFrame(_every_metric(groups))
    if "fold" in jobs[0].settings and set(jobs[0].settings) - {*_REPEATS, *_METHOD_SETTINGS}:
        yield from _selected_by_fold(jobs)

    for metric, alike in grouped(jobs, _metric).items():
        histories = {
            name: pd.concat([job.table("history.csv") for job in group]).groupby("epoch")
            for name, group in grouped(alike, lambda job: job.label(*_REPEATS)).items()
        }
        for column, quantity in (("train_loss", "training loss"), ("val", f"validation {metric}")):
            curves = {name: runs[column].agg(["mean", "std"]).reset_index() for name, runs in histories.items()}
            yield quantity.capitalize(), plots.lines(curves, "epoch", "mean", ("epoch", quantity), spread="std")
    for name in _best_settings(jobs):
        yield from prediction_items(name, groups[name])


def _metric(job: Job) -> str:
    return str((job.metrics or {})["metric"])


def _best_first(table: pd.DataFrame, metric: str) -> pd.DataFrame:
    return table.sort_values("val", ascending=not METRICS[metric].higher_is_better, kind="stable")


def _every_metric(groups: Mapping[str, Sequence[Job]]) -> Iterator[dict[str, Any]]:
    for name, group in groups.items():
        # Under protocol=retrain, a run's own scores are not those of its best epoch.
        of_runs = [(job.metrics or {}).get("scores", {}) | {_metric(job): job.metrics} for job in group]
        for metric in of_runs[0]:
            row = {"setting": name or "all", "metric": metric, "runs": len(group)}
            row["better"] = "higher" if METRICS[metric].higher_is_better else "lower"
            for split in SPLITS:
                values = pd.Series([scores.get(metric, {}).get(split) for scores in of_runs], dtype=float)
                row |= {f"{split} mean": values.mean(skipna=False), f"{split} std": values.std(skipna=False)}
            yield row


def _best_settings(jobs: Sequence[Job]) -> Iterator[str]:
    """Yield the settings with the best validation scores on each dataset. A large grid has too many to plot."""
    rivals = grouped(jobs, lambda job: f"{_metric(job)} {job.label(*set(job.settings) - set(_DATA_SETTINGS))}")
    for group in rivals.values():
        runs = summary(group).assign(setting=[job.label(*_REPEATS) for job in group])
        means = runs.groupby("setting", sort=False)[["val"]].mean()
        yield from _best_first(means, _metric(group[0])).index[:_MOST_PLOTTED_SETTINGS]


def _selected_by_fold(jobs: Sequence[Job]) -> Iterator[Item]:
    """For each method and fold, take the setting with the best validation score. The test score has no say."""
    chosen, scores = [], []
    method_settings = {*_METHOD_SETTINGS, "training.metric"}
    for method, group in grouped(jobs, lambda job: job.label(*set(job.settings) - method_settings)).items():
        runs = summary(group).assign(setting=[job.label(*_REPEATS, *method_settings) for job in group])
        means = runs.groupby(["fold", "setting"], sort=False)[["val", "test"]].mean().reset_index()
        metric = _metric(group[0])
        best = _best_first(means, metric).drop_duplicates("fold").sort_values("fold")
        chosen.append(best.assign(method=method or "all"))
        scores.append(
            {"method": method or "all", "metric": metric, "folds": len(best), "test": mean_and_deviation(best["test"])}
        )
    yield "Cross-validation with a setting chosen for each fold", pd.DataFrame(scores)
    yield "The chosen settings", pd.concat(chosen)[["method", "fold", "setting", "val", "test"]]
