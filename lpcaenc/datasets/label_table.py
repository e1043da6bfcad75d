"""Joining a table of targets to a folder of graph files, by the files' names."""

import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

import numpy as np
import pandas as pd

from lpcaenc.datasets.files.cells import listed
from lpcaenc.datasets.files.table import HEAD_ROWS, Table
from lpcaenc.datasets.files.text import read_text

_KEY_NAME = re.compile(r"(?i)(graph|file)[ _]?(name|id|file|path)?|name|id|path")
_MOST_SHOWN = 10


def join_labels(files: Sequence[str], path: Path, skip_invalid: bool = False) -> pd.DataFrame:
    """Return a row for each graph: the table's ``file`` and ``line``, and its columns but the one of the names.

    Args:
        files: The name of each graph's file.
        path: The table. Its names may lack the suffix, or have folders before them.
        skip_invalid: Only warn of rows and files without a partner. Such files get an empty row.
    """
    if (index := pd.Index(files)).has_duplicates:
        raise ValueError(f"labels needs a file for each graph, but {index[index.duplicated()][0]} holds several")
    table, key, partners = _match(open_labels(path), files)
    for row in np.flatnonzero(pd.Index(partners).duplicated() & (partners >= 0))[:1]:
        raise table.error(row, f"{files[partners[row]]} already has a row above")
    _check_partners(table, key, partners, files, skip_invalid)
    return label_rows(table, [key], partners, len(files))


def label_rows(table: Table, keys: Sequence[int], partners: np.ndarray, count: int) -> pd.DataFrame:
    """Move each row to the place of its partner, among ``count`` rows that are otherwise empty."""
    columns = {
        f"{name}_" if name in ("file", "line", "graph") else name: table.cells[column].to_numpy()
        for column, name in enumerate(table.names)
        if name and column not in keys
    }
    rows = pd.DataFrame({"file": table.path.name, "line": table.lines.astype(object)} | columns, index=partners)
    return rows[partners >= 0].reindex(range(count))


def open_labels(path: Path) -> Table:
    if not path.is_file():
        raise FileNotFoundError(f"there is no table of labels at {path}")
    return Table.of(path, read_text(path)).plain()


def spellings(name: str) -> list[str]:
    """A file's name, and then ever looser forms of it."""
    name = unicodedata.normalize("NFC", name)
    return [name, name.lower(), Path(name.lower().removesuffix(".gz")).stem]


def _match(table: Table, files: Sequence[str]) -> tuple[Table, int, np.ndarray]:
    """Return the rows below the header, the column of the names, and each row's file, or −1."""
    known = defaultdict(set)
    for position, file in enumerate(files):
        for spelling in spellings(file):
            known[spelling].add(position)

    def partner(cell: str) -> int:
        name = PureWindowsPath(cell).name if "/" in cell or "\\" in cell else cell
        return next((min(found) for one in (name, name.lower()) if len(found := known.get(one, ())) == 1), -1)

    head = table.head()
    first = next((row for row, cells in enumerate(head) if any(partner(cell) >= 0 for cell in cells)), None)
    if first is None:
        raise ValueError(f"none of the first {HEAD_ROWS} rows of {table.path} names a file, such as {files[0]}")
    # A title has fewer cells than the header, which may lack one above a row index.
    full = [row for row in range(first) if sum(map(bool, head[row])) >= max(len(table.names) - 1, 2)]
    named = [row for row in full if any(map(_KEY_NAME.fullmatch, (cell.lstrip("# ") for cell in head[row])))]
    plain = [row for row in full if not table.marked[row]]
    if not (named or plain):
        raise table.error(first, "a table of labels needs a header that names its columns, such as file,target")
    table = table.below(named[-1] if named else plain[0]).without_comments()
    table.check_names()
    table.check_widths(allow_short=True)

    found = [np.array([partner(cell) for cell in table.cells[column]], dtype=np.int64) for column in table.cells]
    # Where files are called 0, 1, …, a row index or a target names them too.
    counts = [len(set(partners.tolist()) - {-1}) for partners in found]
    keys = [one for one, name in enumerate(table.names) if _KEY_NAME.fullmatch(name) and 2 * counts[one] > max(counts)]
    keys = keys or [one for one, name in enumerate(table.names) if name and counts[one] == max(counts)] or [0]
    key = max(keys, key=counts.__getitem__)
    if any(counts[one] == counts[key] and not np.array_equal(found[one], found[key]) for one in keys):
        raise ValueError(f"several columns of {table.path} could name the files; call the right one, alone, file")
    return table, key, found[key]


def _check_partners(table: Table, key: int, partners: np.ndarray, files: Sequence[str], only_warn: bool) -> None:
    rows = [f"{table.cells[key][row]} (line {table.lines[row]})" for row in np.flatnonzero(partners < 0)]
    lonely = [files[position] for position in np.setdiff1d(np.arange(len(files)), partners)]
    problems = [f"these rows name no graph file: {listed(rows, _MOST_SHOWN)}"] if rows else []
    problems += [f"these files have no row: {listed(lonely, _MOST_SHOWN)}"] if lonely else []
    if problems and not only_warn:
        raise ValueError(f"{table.path}: {'; '.join(problems)}. skip_invalid would leave them out")
    if problems:
        warnings.warn(f"{table.path}: {'; '.join(problems)}", stacklevel=1)
