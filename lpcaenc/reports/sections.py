"""What a report shows for the finished jobs of each command."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import pandas as pd
from matplotlib.figure import Figure

from lpcaenc.analysis import mean_and_deviation

from . import plots
from .jobs import Job

#: A caption, and a figure or a table.
Item: TypeAlias = tuple[str, Figure | pd.DataFrame]

_K, _GAMMA = "encoding.k", "encoding.gamma"
_GRAPH_SETTINGS = ("dataset", "dataset.path", "split", "max_graphs")
_METHOD_SETTINGS = ("experiment", "dataset", "dataset.path", "model", "encoding", "encoding@extra", "protocol")
_REPEATS = ("seed", "fold")


def items_for(command: str, jobs: Sequence[Job]) -> Iterator[Item]:
    if command == "train":
        yield from _training(jobs)
    else:
        yield from _grids(jobs)
        for name, group in _grouped(jobs, lambda job: job.label(*set(job.settings) - set(_GRAPH_SETTINGS))).items():
            yield from ((_captioned(caption, name), item) for caption, item in _of_one_dataset(group))
    yield "All jobs", _summary(jobs)


def _summary(jobs: Sequence[Job]) -> pd.DataFrame:
    rows = []
    for job in jobs:
        scalars = {key: value for key, value in (job.metrics or {}).items() if not isinstance(value, dict | list)}
        rows.append(
            {"job": job.name} | job.settings | {key: value for key, value in scalars.items() if key not in job.settings}
        )
    return pd.DataFrame(rows).dropna(axis=1, how="all")


def _grids(jobs: Sequence[Job]) -> Iterator[Item]:
    if not {_K, _GAMMA} <= set(jobs[0].settings):
        return
    for name, group in _grouped(jobs, lambda job: job.label(_K, _GAMMA, "seed")).items():
        table, grids = _summary(group), []
        for column, quantity in (("mean_error", "mean relative error"), ("similarity", "rank correlation")):
            if column in table:
                grids.append(table.pivot_table(column, _K, _GAMMA, dropna=False))
                yield _captioned(f"{quantity.capitalize()} by k and γ", name), plots.heat_map(grids[-1], quantity)
        if len(grids) == 2:
            yield _captioned("Similarity against error", name), plots.trade_off(*grids)


def _of_one_dataset(jobs: Sequence[Job]) -> Iterator[Item]:
    sizes, curves, ranks = (_tables(jobs, f"{name}.csv") for name in ("sizes", "similarity", "ranks"))
    if ranks:
        yield "Exact rank by graph size", plots.lines(sizes, "num_nodes", "mean_rank", ("nodes", "mean rank found"))
        yield "Graphs at each rank", _side_by_side(ranks, "rank", "graphs").fillna(0).astype(int)
    elif errors := {label: table for label, table in sizes.items() if "mean_error" in table}:
        yield "Error by graph size", plots.lines(errors, "num_nodes", "mean_error", ("nodes", "mean relative error"))
        yield "Mean error by graph size", _side_by_side(errors, "num_nodes", "mean_error")
    if varying := {label: table for label, table in curves.items() if table["mean"].any()}:
        labels = ("neighbourhood distance", "distance between encodings")
        yield "Encoding similarity", plots.lines(varying, "distance", "mean", labels, spread="std")
        yield "Mean distance between encodings", _side_by_side(varying, "distance", "mean")
    if sizes:
        yield "Graph sizes", plots.bars(next(iter(sizes.values())), "num_nodes", "graphs", ("nodes", "graphs"))
    if curves:
        labels = ("neighbourhood distance", "node pairs")
        yield "Neighbourhood distances", plots.bars(next(iter(curves.values())), "distance", "count", labels)


def _training(jobs: Sequence[Job]) -> Iterator[Item]:
    table = _summary(jobs)
    groups = _grouped(jobs, lambda job: job.label(*_REPEATS))
    scores = []
    for name, group in groups.items():
        runs = _summary(group)
        row = {"setting": name or "all", "metric": runs["metric"].iloc[0], "runs": len(runs)}
        scores.append(row | {split: mean_and_deviation(runs[split]) for split in ("train", "val", "test")})
    yield "Scores: mean ± standard deviation over seeds and folds", pd.DataFrame(scores)
    if "fold" in jobs[0].settings and set(jobs[0].settings) - {*_REPEATS, *_METHOD_SETTINGS}:
        yield from _selected_by_fold(jobs)

    for metric in table["metric"].unique():
        histories = {
            name: pd.concat([job.table("history.csv") for job in group]).groupby("epoch")
            for name, group in groups.items()
            if _summary(group)["metric"].iloc[0] == metric
        }
        for column, quantity in (("train_loss", "training loss"), ("val", f"validation {metric}")):
            curves = {name: runs[column].agg(["mean", "std"]).reset_index() for name, runs in histories.items()}
            yield quantity.capitalize(), plots.lines(curves, "epoch", "mean", ("epoch", quantity), spread="std")


def _selected_by_fold(jobs: Sequence[Job]) -> Iterator[Item]:
    """For each method and fold, take the setting with the best validation score. The test score has no say."""
    chosen, scores = [], []
    for method, group in _grouped(jobs, lambda job: job.label(*set(job.settings) - set(_METHOD_SETTINGS))).items():
        runs = _summary(group).assign(setting=[job.label(*_REPEATS, *_METHOD_SETTINGS) for job in group])
        means = runs.groupby(["fold", "setting"], sort=False)[["val", "test"]].mean().reset_index()
        metric = runs["metric"].iloc[0]
        best = (
            means.sort_values("val", ascending=metric == "mae", kind="stable")
            .drop_duplicates("fold")
            .sort_values("fold")
        )
        chosen.append(best.assign(method=method or "all"))
        scores.append(
            {"method": method or "all", "metric": metric, "folds": len(best), "test": mean_and_deviation(best["test"])}
        )
    yield "Cross-validation with a setting chosen for each fold", pd.DataFrame(scores)
    yield "The chosen settings", pd.concat(chosen)[["method", "fold", "setting", "val", "test"]]


def _grouped(jobs: Sequence[Job], key: Callable[[Job], str]) -> dict[str, list[Job]]:
    groups = defaultdict(list)
    for job in jobs:
        groups[key(job)].append(job)
    return groups


def _tables(jobs: Sequence[Job], file: str) -> dict[str, pd.DataFrame]:
    labels = [job.label(*_GRAPH_SETTINGS) for job in jobs]
    if len(set(labels)) < len(labels):
        labels = [f"{job.name} {label}" for job, label in zip(jobs, labels, strict=True)]
    return {label: table for job, label in zip(jobs, labels, strict=True) if (table := job.table(file)) is not None}


def _side_by_side(tables: dict[str, pd.DataFrame], key: str, value: str) -> pd.DataFrame:
    columns = {label or value: table.set_index(key)[value] for label, table in tables.items()}
    return pd.DataFrame(columns).sort_index().reset_index()


def _captioned(caption: str, group: str) -> str:
    return f"{caption} ({group})" if group else caption
