"""What a report shows for the finished jobs of each command."""

from collections.abc import Iterator, Sequence

import pandas as pd

from . import plots
from .items import Item, captioned
from .jobs import Job, grouped, summary

_K, _GAMMA = "encoding.k", "encoding.gamma"
_GRAPH_SETTINGS = ("dataset", "dataset.path", "split", "max_graphs")
_ON_GRIDS = {
    "mean_error": "mean relative error",
    "similarity": "rank correlation",
    "speedup": "times as fast as SciPy",
    "mean_excess_percent": "objective above SciPy's, in percent",
}


def items_for(command: str, jobs: Sequence[Job]) -> Iterator[Item]:
    if command == "train":
        from .training import training_items  # It loads the training libraries, which take seconds.

        yield from training_items(jobs)
    else:
        yield from _grids(jobs)
        for name, group in grouped(jobs, lambda job: job.label(*set(job.settings) - set(_GRAPH_SETTINGS))).items():
            yield from ((captioned(caption, name), item) for caption, item in _of_one_dataset(group))
    yield "All jobs", summary(jobs)


def _grids(jobs: Sequence[Job]) -> Iterator[Item]:
    if not {_K, _GAMMA} <= set(jobs[0].settings):
        return
    for name, group in grouped(jobs, lambda job: job.label(_K, _GAMMA, "seed")).items():
        table, grids = summary(group), []
        for column, quantity in _ON_GRIDS.items():
            if column in table:
                grids.append(table.pivot_table(column, _K, _GAMMA, dropna=False))
                yield (
                    captioned(f"{quantity[0].upper()}{quantity[1:]} by k and γ", name),
                    plots.heat_map(grids[-1], quantity),
                )
        if len(grids) == 2 and "similarity" in table:
            yield captioned("Similarity against error", name), plots.trade_off(*grids)


def _of_one_dataset(jobs: Sequence[Job]) -> Iterator[Item]:
    if timings := _tables(jobs, "benchmark.csv"):
        rates = _side_by_side(timings, "solver", "graphs_per_second")
        yield "Graphs per second", plots.rates(rates.set_index("solver").T)
        yield "Rate and quality", pd.concat(timings, names=["setting"]).reset_index(level=0)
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


def _tables(jobs: Sequence[Job], file: str) -> dict[str, pd.DataFrame]:
    labels = [job.label(*_GRAPH_SETTINGS) for job in jobs]
    if len(set(labels)) < len(labels):
        labels = [f"{job.name} {label}" for job, label in zip(jobs, labels, strict=True)]
    return {label: table for job, label in zip(jobs, labels, strict=True) if (table := job.table(file)) is not None}


def _side_by_side(tables: dict[str, pd.DataFrame], key: str, value: str) -> pd.DataFrame:
    columns = {label or value: table.set_index(key)[value] for label, table in tables.items()}
    return pd.DataFrame(columns).sort_index().reset_index()
