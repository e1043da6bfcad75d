"""From named attributes of nodes or edges to the columns of ``x`` or ``edge_attr``.

A number takes one column, and a category one column for each of its values. The *code* of a column says what it holds:
``[name, None]`` for a number, ``[name, value]`` for a category, and ``[name, ""]`` for the lack of a value.
"""

import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .cells import columns_named, listed, to_numbers

type Codes = list[list[Any]]

KINDS = {"x": "node", "edge_attr": "edge"}
MOST_CATEGORIES = 256
_MOST_VALUES = 2**30
_GAPS = ["", "NA", "N/A", "n/a", "NaN", "nan"]
_NAMING = re.compile(r"(?i)(v_|node_?)?(name|label)|(.*[ _])?(id|key)")


def to_features(
    attributes: Mapping[str, Any], num_rows: np.ndarray, kind: str, chosen: Sequence[str] | None
) -> tuple[np.ndarray, Codes]:
    """Return float32 ``[rows, columns]`` and its codes, for graphs that have ``num_rows`` nodes or edges each."""
    names, rows = list(attributes), int(num_rows.sum())
    for name in chosen or ():
        if rows and not any(_is_chosen(other, [name]) for other in names):
            raise ValueError(f"no {kind} has the attribute {name!r}; they have {listed(names) or 'none'}")
    numbers, categories = {}, {}
    for name in names:
        if _is_name(name, attributes[name], num_rows, kind) if chosen is None else not _is_chosen(name, chosen):
            continue
        values = _typed(attributes[name])
        if isinstance(values, np.ndarray):
            if (np.abs(values) > np.finfo(np.float32).max).any():
                raise ValueError(f"the {kind} attribute {name!r} is not finite; choose others with {kind}_attributes")
            numbers[name] = np.nan_to_num(values)
            values = pd.Categorical.from_codes(np.isnan(values) - 1, [""]).remove_unused_categories()
        elif chosen is None and len(values.categories) > MOST_CATEGORIES and values.categories.dtype.kind != "i":
            message = f"the {kind} attribute {name!r} has {len(values.categories):,} values, and is taken for a name"
            warnings.warn(f"{message}; {kind}_attributes would keep it", stacklevel=1)
            continue
        categories[name] = values

    codes: Codes = [[name, None] for name in numbers]
    codes += [[name, str(value)] for name, values in categories.items() for value in values.categories]
    if rows * len(codes) > _MOST_VALUES:
        raise ValueError(f"{rows:,} {kind}s with {len(codes):,} columns are too many; choose with {kind}_attributes")
    features, first = np.zeros((rows, len(codes)), dtype=np.float32), len(numbers)
    for column, values in enumerate(numbers.values()):
        features[:, column] = values
    for values in categories.values():
        known = np.flatnonzero(values.codes >= 0)
        features[known, first + values.codes[known].astype(np.int64)] = 1
        first += len(values.categories)
    return features, codes


def _is_chosen(name: str, chosen: Sequence[str]) -> bool:
    """The name of a vector stands for all its entries."""
    return bool(columns_named(chosen, name) or columns_named(chosen, re.sub(r"\[\d+\]$", "", name)))


def _is_name(name: str, values: Any, num_rows: np.ndarray, kind: str) -> bool:
    """An ID is a name, and so is a ``name`` or ``label`` that no two nodes of any one graph share."""
    if isinstance(values, pd.Categorical) or not _NAMING.fullmatch(name):
        return False
    pairs = pd.DataFrame({"graph": np.repeat(np.arange(len(num_rows)), num_rows), "value": values}).dropna()
    if name.lower() == "id" or pairs.empty:
        return True
    is_measure = pairs["value"].infer_objects().dtype.kind in "biuf" and name.lower().endswith("label")
    # An undirected edge is here twice.
    return not is_measure and pairs.value_counts().max() <= (2 if kind == "edge" else 1)


def _typed(values: Any) -> np.ndarray | pd.Categorical:
    """Return numbers, with NaN for the missing ones, if all values are numbers, and otherwise categories."""
    if isinstance(values, pd.Categorical):
        return values
    column = pd.Series(values).infer_objects()
    if column.dtype.kind in "biuf":
        return column.to_numpy(np.float64)
    text = column.fillna("").astype(str).str.strip()
    is_gap = text.isin(_GAPS).to_numpy()
    numbers = to_numbers(text.mask(is_gap, "").replace({"True": "1", "False": "0"}))
    return numbers if (np.isnan(numbers) == is_gap).all() else pd.Categorical(text)
