"""Parity and ROC plots, from the test rows of ``predictions.csv``."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from . import plots
from .items import Item, captioned
from .jobs import Job

_MOST_TARGETS = 16


def prediction_items(name: str, runs: Sequence[Job]) -> Iterator[Item]:
    """Yield a plot of the runs of one setting. Those of version 0.2 have no predictions."""
    columns = defaultdict(list)
    for job in runs:
        for target, truth, predicted in _test_columns(job):
            columns[target].append((truth, predicted))
    shown = dict(islice(columns.items(), _MOST_TARGETS))
    where = "on the test split" + (f", first {len(shown)} targets" if len(shown) < len(columns) else "")
    if shown and (runs[0].metrics or {}).get("task") == "regression":
        points = {target: tuple(map(np.concatenate, zip(*found, strict=True))) for target, found in shown.items()}
        yield captioned(f"Parity {where}", name), plots.parity(points)  # type: ignore[arg-type]
    elif shown:
        curves = {target: [roc_curve(*one) for one in found] for target, found in shown.items()}
        yield captioned(f"ROC {where}", name), plots.roc(curves)


def roc_curve(truth: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the false and the true positive rate at each threshold. Tied scores share one."""
    _, level = np.unique(-scores, return_inverse=True)
    false, true = (np.append(0, np.bincount(level, weights).cumsum()) for weights in (1 - truth, truth))
    return false / false[-1], true / true[-1]


def _test_columns(job: Job) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Yield each target's known values and their predictions. A class is a target, against the rest."""
    table, metrics = job.table("predictions.csv", dtype=str, keep_default_na=False), job.metrics or {}
    if table is None or (task := metrics.get("task")) is None:
        return
    table, prefix = table[table["split"] == "test"], "predicted " if task == "regression" else "probability "
    names = metrics["targets"] or [one.removeprefix(prefix) for one in table if one.startswith(prefix)]
    for name in names[1:] if task == "multiclass" and len(names) == 2 else names:
        cells = table["true class" if task == "multiclass" else f"true {name}"]
        known = cells[cells != ""]
        # A class that looks like a formula was written with an apostrophe.
        truth = (known.isin([name, f"'{name}"]) if task == "multiclass" else known).to_numpy(float)
        if len(np.unique(truth)) > (task != "regression"):
            yield name, truth, table[prefix + name][known.index].to_numpy(float)
