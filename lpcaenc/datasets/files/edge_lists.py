"""Edge lists: a pair of node names on each line."""

import csv
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .options import ReadOptions
from .records import Record, is_comment, plain_graph, read_lines, suffix_of

_SOURCE = re.compile(r"(?i)(source|src|from|head|start)[ _]?(node|vertex)?[ _]?(id)?|(node|vertex|id)[ _]?(1|a)")
_TARGET = re.compile(
    r"(?i)(target|dst|dest|destination|to|tail|end)[ _]?(node|vertex)?[ _]?(id)?|(node|vertex|id)[ _]?(2|b)"
)
_INTEGER = re.compile(r"[+-]?\d+(\.0*)?", re.ASCII)
# As numpy.savetxt and spreadsheets write it. Without the sign, it could be a name such as 1E10.
_SCIENTIFIC = re.compile(r"[+-]?\d(\.\d*)?[eE]\+\d\d", re.ASCII)
# A weight, or the attributes that NetworkX writes.
_IGNORED = re.compile(r"[+-]?[\d.,]+([eE][+-]?\d+)?|\{.*|")


class _Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def is_numbered(self) -> bool:
        return len(self.cells) > 1 and all(map(_is_whole, self.cells[:2]))


def _is_whole(cell: str) -> bool:
    return bool(_INTEGER.fullmatch(cell) or (_SCIENTIFIC.fullmatch(cell) and Decimal(cell) == int(Decimal(cell))))


def read_edge_list(path: Path, options: ReadOptions) -> Iterator[Record]:
    lines = read_lines(path)
    try:
        rows = _without_header(path, _split(lines), options.header)
    except (ValueError, csv.Error) as error:
        is_guess = options.format is None and suffix_of(path) in (".csv", ".tsv", ".txt")
        raise ValueError(f"{error}. For molecules, set smiles_column" if is_guess else str(error)) from None
    if not rows and options.num_nodes is None:
        raise ValueError(f"{path} holds no edges")
    for row in rows:
        if len(row.cells) < 2 or not all(row.cells[:2]):
            raise ValueError(f"{path}, line {row.line}: an edge needs two nodes; got {' '.join(row.cells)[:80]!r}")
    ends = [name for row in rows for name in row.cells[:2]]
    if not options.named_nodes and _are_numbered(path, rows):
        numbers = [int(Decimal(name)) for name in ends]
        nodes = _numbered_nodes(path, numbers, options.num_nodes)
        names, positions = list(map(str, nodes)), np.searchsorted(nodes, numbers)
    elif options.num_nodes is not None:
        raise ValueError(f"num_nodes needs numbered nodes, but {path} has names")
    else:
        position_of = {name: position for position, name in enumerate(dict.fromkeys(ends))}
        names, positions = list(position_of), np.array([position_of[name] for name in ends])
    yield Record(1, plain_graph(len(names), positions.reshape(-1, 2).T, options.directed), node_names=names)


def _split(lines: list[str]) -> list[_Row]:
    kept = {number: line.strip() for number, line in enumerate(lines, start=1) if line.strip(' \t\r\n,;"')}
    kept = {
        number: re.sub(r"\s+(#\s.*|\{.*\})$", "", text)
        for number, text in kept.items()
        if not (is_comment(text) or text.startswith(("%", "//")))
    }
    # The separator is the first that most lines have, so that names may hold the later ones.
    separator = next((one for one in "\t;,|" if 2 * sum(one in text for text in kept.values()) > len(kept)), " ")
    rows = []
    for number, text in kept.items():
        cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
        cells = [cell.strip() for cell in cells] if len(cells) > 1 or separator == " " else cells
        while len(cells) > 1 and not cells[-1]:
            cells.pop()
        rows.append(_Row(number, text.split() if len(cells) == 1 and separator in " \t" else cells))
    return rows


def _without_header(path: Path, rows: list[_Row], has_header: bool | None) -> list[_Row]:
    for position, row in enumerate(rows[:20] if has_header is not False else []):
        columns = [
            next((i for i, cell in enumerate(row.cells) if end.fullmatch(cell)), None) for end in (_SOURCE, _TARGET)
        ]
        # "node1 node2" may as well be an edge, in which case those names come up again.
        is_edge = has_header is None and _recurs(row, rows[position + 1 :])
        if None not in columns and not is_edge and not any(above.is_numbered for above in rows[:position]):
            return [
                _Row(line, [cells[i] for i in columns if i is not None and i < len(cells)])
                for line, cells in rows[position + 1 :]
            ]
    if has_header:
        return _checked(path, rows[1:], names_columns=True)
    if has_header is None and len(rows) > 1:
        first = next((position for position, row in enumerate(rows) if row.is_numbered), 0)
        is_all_words = not any(_is_whole(cell) for row in rows[:first] if len(row.cells) == 2 for cell in row.cells)
        if first and is_all_words and all(row.is_numbered for row in rows[first:]):
            return _checked(path, rows[first:])
        if _looks_like_counts(rows) or not (rows[0].is_numbered or _recurs(rows[0], rows[1:])):
            raise ValueError(
                f"{path}, line {rows[0].line}: {' '.join(rows[0].cells)[:80]!r} may be a header or an edge; "
                "set header to true or false"
            )
    return _checked(path, rows)


def _recurs(row: _Row, others: list[_Row]) -> bool:
    names = set(row.cells[:2])
    return any(not names.isdisjoint(other.cells[:2]) for other in others)


def _looks_like_counts(rows: list[_Row]) -> bool:
    """Tell whether the first row could give the numbers of nodes and edges."""
    if not all(row.is_numbered for row in rows) or float(rows[0].cells[1]) != len(rows) - 1:
        return False
    return float(rows[0].cells[0]) >= max(float(cell) for row in rows[1:] for cell in row.cells[:2]) > 1


def _checked(path: Path, rows: list[_Row], names_columns: bool = False) -> list[_Row]:
    """Refuse rows whose further cells suggest that the first two are not the whole edge."""
    if not rows:
        return rows
    usual = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    for row in rows:
        extra = [] if names_columns else row.cells[2:]
        if len(row.cells) != usual or len(extra) > 2 or not all(map(_IGNORED.fullmatch, extra)):
            raise ValueError(
                f"{path}, line {row.line}: expected two nodes like those of the other lines, and perhaps a weight; "
                f"got {' '.join(row.cells)[:80]!r}"
            )
    return rows


def _are_numbered(path: Path, rows: list[_Row]) -> bool:
    """Tell numbers from names. A word among numbers is more often a missing or mistyped value than a name."""
    others = [row for row in rows if not row.is_numbered]
    if others and 2 * len(others) < len(rows):
        raise ValueError(
            f"{path}, line {others[0].line}: most lines join two whole numbers, but this has "
            f"{' '.join(others[0].cells[:2])[:80]!r}; correct it, or set named_nodes if these are names"
        )
    return not others


def _numbered_nodes(path: Path, numbers: list[int], num_nodes: int | None) -> list[int]:
    nodes = sorted(set(numbers))
    if num_nodes is not None:
        if nodes and not 0 <= nodes[0] <= nodes[-1] < num_nodes:
            raise ValueError(
                f"{path} has the nodes {nodes[0]} to {nodes[-1]}, but num_nodes allows 0 to {num_nodes - 1}"
            )
        return list(range(num_nodes))
    if 0 < (missing := nodes[-1] + 1 - nodes[0] - len(nodes)) < len(nodes) and nodes[0] >= 0:
        message = (
            f"{missing} numbers up to {nodes[-1]} are in no edge of {path} and get no row; num_nodes would keep them"
        )
        warnings.warn(message, stacklevel=1)
    return nodes
