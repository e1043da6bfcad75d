"""From the text columns of a user's file to the targets of a task."""

import re
from collections.abc import Sequence
from typing import NamedTuple, get_args

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lpcaenc.datasets.dataset import MISSING_CLASS, Task
from lpcaenc.datasets.files.cells import find_column, is_number, listed, to_numbers
from lpcaenc.datasets.splits import SPLIT_NAMES

_MISSING = {"", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "?"}
# Among words, these are classes.
_MISSING_NUMBER = {cell.lower() for cell in _MISSING} | {"none", "-"}
_WORDS = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_NEVER_A_TARGET = re.compile(r"(?i)file|line|smiles_?|name|index|no\.?|#|unnamed: \d+|(.*[ _])?c?id")
_STARTS_AS_A_NUMBER = r"[<>~=≤≥ ]*[-−+]?[.,]?\d"
_MOST_CLASSES = 1000


class Targets(NamedTuple):
    """``values`` is the ``y`` of all graphs. ``names`` are those of the columns, or of the classes.

    ``columns`` are those of a user's table that they were read from.
    """

    values: Tensor
    task: Task
    names: list[str]
    columns: Sequence[str] = ()


def column_named(table: pd.DataFrame, name: object) -> str:
    """The first two columns only say where a row is."""
    return table.columns[2 + find_column(table.columns[2:].tolist(), name)]


def check_task(task: str | None) -> None:
    if task not in (None, *get_args(Task)):
        raise ValueError(f"task must be regression, multiclass or multilabel; got {task!r}")


def read_targets(
    table: pd.DataFrame,
    names: Sequence[object] | None,
    task: str | None,
    exclude: Sequence[str | None] = (),
    integers_are_classes: bool = False,
) -> Targets:
    """Without a ``task``, one column of words holds classes. For numbers, see :func:`numeric_targets`."""
    check_task(task)
    columns = [column_named(table, name) for name in names] if names else [_only_candidate(table, exclude)]
    if task is None and len(columns) == 1:
        are_integers = integers_are_classes and _cells(table[columns[0]]).str.fullmatch(r"[-+]?\d+(\.0)?").all()
        task = "multiclass" if are_integers or _holds_words(table[columns[0]]) else None
    if task == "multiclass":
        if len(columns) > 1:
            raise ValueError(f"a multiclass task takes one target; got {listed(columns)}")
        return _classes(table[columns[0]])._replace(columns=columns)
    values = np.stack([_numbers(table, column) for column in columns], axis=1)
    return numeric_targets(values, task, columns)._replace(columns=columns)


def numeric_targets(values: np.ndarray, task: str | None, names: list[str]) -> Targets:
    """Columns of 0 and 1, or of −1 and +1, are labels, and other numbers are regression targets."""
    is_missing = np.isnan(values)
    is_binary = any((np.isin(values, (low, 1)) | is_missing).all() for low in (0, -1))
    if task == "multilabel" and not is_binary:
        raise ValueError(f"a multilabel task needs 0 and 1, or −1 and +1, in the filled cells of {listed(names)}")
    if is_binary and task != "regression":
        return Targets(torch.from_numpy(values.clip(min=0)).float(), "multilabel", names)
    return Targets(torch.from_numpy(values).float(), "regression", names)


def class_targets(keys: pd.Series, spellings: pd.Series, count: int, name: object) -> Targets:
    """Number the classes in the order of their ``keys``, which are indexed by the graphs that have one."""
    first = spellings.groupby(keys).first()
    if not 2 <= len(first) <= _MOST_CLASSES:
        raise ValueError(f"the target {name!r} has {len(first):,} classes; a task needs 2 to {_MOST_CLASSES:,}")
    values = np.full(count, MISSING_CLASS)
    values[keys.index] = first.index.get_indexer(keys)
    return Targets(torch.from_numpy(values), "multiclass", first.tolist())


def _only_candidate(table: pd.DataFrame, exclude: Sequence[str | None]) -> str:
    excluded = [str(name).lower() for name in exclude]
    others = [name for name in table if not _NEVER_A_TARGET.fullmatch(name) and name.lower() not in excluded]
    candidates = [name for name in others if _could_be_a_target(table[name])]
    if len(candidates) != 1:
        choices = f"choose from {listed(candidates or others)}" if others else "but the file has no column for one"
        raise ValueError(f"training needs dataset.targets; {choices}")
    return candidates[0]


def _could_be_a_target(column: pd.Series) -> bool:
    """Numbers could, and so could words that repeat, unless they name the splits."""
    cells = _cells(column).str.lower()
    if cells.nunique() < 2 or cells.isin(SPLIT_NAMES).all():
        return False
    return cells.nunique() < min(len(cells), _MOST_CLASSES + 1) or cells.str.match(_STARTS_AS_A_NUMBER).mean() > 0.5


def _cells(column: pd.Series, are_numbers: bool = False) -> pd.Series:
    """The cells that are not missing."""
    text = column.fillna("").astype(str).str.strip()
    numbers = text[~text.str.lower().isin(_MISSING_NUMBER)]
    return numbers if are_numbers or all(map(is_number, numbers)) else text[~text.isin(_MISSING)]


def _holds_words(column: pd.Series) -> bool:
    cells = _cells(column).str.lower()
    is_word = ~cells.str.match(_STARTS_AS_A_NUMBER)
    return bool(is_word.all() and not cells.isin(_WORDS).all() and cells.duplicated().any())


def _numbers(table: pd.DataFrame, column: str) -> np.ndarray:
    cells = _cells(table[column], are_numbers=True)
    if cells.empty:
        raise ValueError(f"the column {column!r} has no values")
    values = np.full(len(table), np.nan)
    values[cells.index] = numbers = to_numbers(cells.str.lower().replace(_WORDS))
    for row in cells.index[~(np.abs(numbers) <= 1e30)][:1]:
        hint = "write it with a decimal point only" if "," in cells[row] else "for classes, set dataset.task=multiclass"
        place = f"{table['file'][row]}, line {table['line'][row]}"
        raise ValueError(f"{place}: {column} is {cells[row]!r}, not a plain number; {hint}")
    return values


def _classes(column: pd.Series) -> Targets:
    cells = _cells(column)
    keys = cells.str.lower().str.replace(r"(?<=\d)\.0*$|^\+(?=\d)", "", regex=True)
    return class_targets(keys, cells, len(column), column.name)


def labelled_rows(y: Tensor) -> Tensor:
    return (y >= 0 if y.dim() == 1 else ~y.isnan().all(1)).nonzero().flatten()


def strata_of(y: Tensor) -> Tensor:
    if y.dim() == 1:
        return y
    # One binary label is worth stratifying by, so that each split has both of its values.
    return y[:, 0] if y.size(1) == 1 and len(y.unique()) == 2 else torch.zeros(len(y))
