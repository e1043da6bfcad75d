"""From the text columns of a user's file to the targets of a task."""

import re
from collections.abc import Sequence
from typing import NamedTuple, get_args

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lpcaenc.datasets.dataset import MISSING_CLASS, Task

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"}
_WORDS = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.ASCII)
_NEVER_A_TARGET = re.compile(r"(?i)file|line|smiles|name|index|no\.?|#|unnamed: \d+|(.*[ _])?c?id")
_MOST_CLASSES = 1000


class Targets(NamedTuple):
    """``values`` is the ``y`` of all graphs. ``names`` are those of the columns, or of the classes."""

    values: Tensor
    task: Task
    names: list[str]


def find_column(table: pd.DataFrame, name: object) -> str:
    wanted = str(name).strip()
    matches = [column for column in table if column == wanted] or [c for c in table if c.lower() == wanted.lower()]
    if len(matches) != 1:
        raise ValueError(f"there is no single column {wanted!r}; the columns are {_listed(table.columns[2:])}")
    return matches[0]


def read_targets(
    table: pd.DataFrame, names: Sequence[object] | None, task: str | None, exclude: str | None = None
) -> Targets:
    """Without a ``task``, columns of zeros and ones are labels and other numbers are regression targets."""
    if task not in (None, *get_args(Task)):
        raise ValueError(f"task must be regression, multiclass or multilabel; got {task!r}")
    columns = [find_column(table, name) for name in names] if names else [_only_candidate(table, exclude)]
    if task == "multiclass":
        if len(columns) > 1:
            raise ValueError(f"a multiclass task takes one target; got {_listed(columns)}")
        return _classes(table[columns[0]])
    values = np.stack([_numbers(table, column) for column in columns], axis=1)
    is_binary = np.isin(values[~np.isnan(values)], (0, 1)).all()
    if task == "multilabel" and not is_binary:
        raise ValueError(f"a multilabel task needs 0, 1 or nothing in each cell of {_listed(columns)}")
    return Targets(
        torch.from_numpy(values), "multilabel" if is_binary and task != "regression" else "regression", columns
    )


def _only_candidate(table: pd.DataFrame, exclude: str | None) -> str:
    candidates = [
        name for name in table if not _NEVER_A_TARGET.fullmatch(name) and name.lower() != str(exclude).lower()
    ]
    if len(candidates) > 1:
        candidates = [
            name for name in candidates if _cells(table[name]).str.match(r"[-−+]?[\d.,]+").mean() > 0.5
        ] or candidates
    if len(candidates) != 1:
        choices = f"choose from {_listed(candidates)}" if candidates else "but the file has no column for one"
        raise ValueError(f"training needs dataset.targets; {choices}")
    return candidates[0]


def _cells(column: pd.Series) -> pd.Series:
    """The cells that are not missing."""
    text = column.fillna("").astype(str).str.strip()
    return text[~text.str.lower().isin(_MISSING)]


def _numbers(table: pd.DataFrame, column: str) -> np.ndarray:
    cells = _cells(table[column])
    text = cells.str.lower().str.replace("−", "-").replace(_WORDS)
    # 1,234 alone may have a decimal comma or a thousands separator. 1,5 settles it for the column.
    with_comma = text[text.str.contains(",")]
    if (
        not text.str.contains(".", regex=False).any()
        and not with_comma.str.fullmatch(r"[+-]?[1-9]\d{0,2}(,\d{3})+").all()
    ):
        text = text.str.replace(",", ".")
    values = np.full(len(table), np.nan, dtype=np.float32)
    for row, cell in text.items():
        if not _NUMBER.fullmatch(cell) or abs(float(cell)) > 1e30:
            hint = "write it with a decimal point only" if "," in cell else "for classes, set dataset.task=multiclass"
            place = f"{table['file'][row]}, line {table['line'][row]}"
            raise ValueError(f"{place}: {column} is {cells[row]!r}, not a plain number; {hint}")
        values[row] = float(cell)
    if text.empty:
        raise ValueError(f"the column {column!r} has no values")
    return values


def _classes(column: pd.Series) -> Targets:
    cells = _cells(column)
    keys = cells.str.lower().str.replace(r"(?<=\d)\.0*$", "", regex=True)
    spelling = cells.groupby(keys).first()
    if not 2 <= len(spelling) <= _MOST_CLASSES:
        raise ValueError(f"the column {column.name!r} has {len(spelling)} classes; a task needs 2 to {_MOST_CLASSES}")
    values = np.full(len(column), MISSING_CLASS)
    values[cells.index] = spelling.index.get_indexer(keys)
    return Targets(torch.from_numpy(values), "multiclass", spelling.tolist())


def _listed(names: Sequence[str] | pd.Index) -> str:
    return ", ".join(map(repr, names))
