"""Edge lists: a pair of nodes in each row."""

import re
import unicodedata
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse

from .cells import listed, whole_number
from .edge_columns import column_of, edge_rows, node_columns, weight_column
from .options import ReadOptions
from .part import Part, checked_weights
from .table import Table
from .text import read_text

_KONECT_BIPARTITE = re.compile(r"\s*% *bip\b")
_TRAILING_COMMENT = re.compile(r"(?m) (?<=[^\n#%/ ] )[ \t]*#[ \t].*$|\t(?<=[^\n]\t)#[ \t].*$")
# The attributes of an edge as NetworkX writes them.
_DICTIONARY = re.compile(r"(?m)\{(?<=[ \t,;|]\{)(?:'.*)?\}[ \t]*$")


def read_edge_list(path: Path, options: ReadOptions) -> Iterator[Part]:
    text, options = _without_annotations(read_text(path), options)
    is_bipartite = bool(_KONECT_BIPARTITE.match(text))
    table = edge_rows(Table.of(path, text), options)
    if not len(table):
        if options.num_nodes is None:
            raise ValueError(f"{path} holds no edges")
        names, edges = _numbered(path, np.empty((0, 2), dtype=np.int64), options)
        yield Part(np.array([len(names)]), edges, node_names=[names])
        return
    columns, weight = node_columns(table, options), weight_column(table, options)
    if columns[0] == columns[1]:
        raise ValueError(f"source and target name the same column of {path}")
    table.check_widths(allow_short=table.has_header)

    has_numbers = all(whole_number("".join(table.head(1)[0][i : i + 1])) is not None for i in columns)
    cells = table.parse(only=sorted(columns)) if has_numbers and not options.named_nodes else None
    ends = cells[columns].to_numpy() if cells is not None and (cells.dtypes == np.int64).all() else None
    names, edges = _named(table, columns, options) if ends is None else _numbered(path, ends, options)
    if is_bipartite:
        names, edges = _two_sides(names, edges)

    part = Part(np.array([len(names)]), edges, node_names=[names])
    if weight is not None:
        values = table.parse(only=[weight])[weight]
        values = values if values.dtype.kind in "if" else table.cells[weight]
        part.weights = checked_weights(values, lambda row: f"{path}, line {table.lines[row]}")
    chosen = options.edge_attributes or ()
    part.attributes["edge_attr"] = {name: table.cells[column_of(table, name)].to_numpy() for name in chosen}
    yield part if options.directed or _lists_both_ways(part) else part.both_ways()


def _without_annotations(text: str, options: ReadOptions) -> tuple[str, ReadOptions]:
    """Drop comments that follow an edge, and replace each of NetworkX's dictionaries by its weight."""
    text = text.replace("\xa0", " ")
    if "#" in text:
        text = _TRAILING_COMMENT.sub("", text)
    if "{" not in text or not _DICTIONARY.search(text):
        return text, options
    key = f"'{options.weight or 'weight'}': "
    if options.weight is False or key not in text:
        return _DICTIONARY.sub("", text.replace(" {}\n", "\n")), options
    value = re.compile(re.escape(key) + r"(?:np\.\w+\()?'?([^,)}' ]*)")
    text = _DICTIONARY.sub(lambda found: weight[1] if (weight := value.search(found[0])) else "1", text)
    return text, replace(options, weight=None)


def _named(table: Table, columns: list[int], options: ReadOptions) -> tuple[list[str], np.ndarray]:
    """Read nodes from their text. A word among numbers is more often a missing or mistyped value than a name."""
    ends, names = table.numbered(columns)
    if "" in names:
        row = (ends == names.index("")).any(1).argmax()
        raise table.error(row, f"an edge needs two nodes; got {table.rows[row][:80]!r}")
    if not options.named_nodes:
        numbers = np.array(list(map(whole_number, names)), dtype=object)
        is_numbered = pd.notna(numbers)[ends].all(1)
        if is_numbered.all():
            return _numbered(table.path, numbers[ends], options)
        if 2 * is_numbered.sum() > len(table):
            row = is_numbered.argmin()
            raise table.error(
                row,
                f"most lines join two whole numbers, but this has {table.rows[row][:80]!r}; "
                "correct it, or set named_nodes if these are names",
            )
    if options.num_nodes is not None:
        raise ValueError(f"num_nodes needs numbered nodes, but {table.path} has names")
    if not options.named_nodes:
        _warn_of_lookalikes(table.path, names)
    return names, ends.T


def _warn_of_lookalikes(path: Path, names: list[str]) -> None:
    """``Bob`` and ``BOB.`` may be one node, but ``a`` and ``A`` are often two."""
    folded = unicodedata.normalize("NFKC", "\0".join([*names, ""])).casefold().replace(".\0", "\0").split("\0")[:-1]
    if len(set(folded)) < len(names):
        twin = folded[pd.Index(folded).duplicated().argmax()]
        alike = listed(name for name, other in zip(names, folded, strict=True) if other == twin)
        message = f"{path} has names that look alike, such as {alike}, and each is a node; named_nodes confirms that"
        warnings.warn(message, stacklevel=1)


def _numbered(path: Path, ends: np.ndarray, options: ReadOptions) -> tuple[list[str], np.ndarray]:
    """Sort the nodes by their numbers, which are int64, or Python's integers of any size."""
    codes, distinct = pd.factorize(ends.T.ravel(), sort=True)
    nodes = distinct.tolist()
    if options.num_nodes is not None:
        if nodes and not 0 <= nodes[0] <= nodes[-1] < options.num_nodes:
            raise ValueError(
                f"{path} has the nodes {nodes[0]} to {nodes[-1]}, but num_nodes allows 0 to {options.num_nodes - 1}"
            )
        return list(map(str, range(options.num_nodes))), ends.T.astype(np.int64)
    if 0 < (missing := nodes[-1] + 1 - nodes[0] - len(nodes)) < len(nodes) and nodes[0] >= 0:
        message = (
            f"{missing} numbers up to {nodes[-1]} are in no edge of {path} and get no row; num_nodes would keep them"
        )
        warnings.warn(message, stacklevel=1)
    return list(map(str, nodes)), codes.reshape(2, -1)


def _two_sides(names: list[str], edges: np.ndarray) -> tuple[list[str], np.ndarray]:
    """KONECT numbers each side of a bipartite graph from 1."""
    (sources, left), (targets, right) = (pd.factorize(ends, sort=True) for ends in edges)
    sides = [f"left {names[node]}" for node in left] + [f"right {names[node]}" for node in right]
    return sides, np.stack([sources, targets + len(left)])


def _lists_both_ways(part: Part) -> bool:
    """Tell whether each edge already has its reverse, of the same weight. Adding them again would double it."""
    source, target = part.edges
    if source.sum() != target.sum():
        return False
    weights = np.ones(len(source)) if part.weights is None else part.weights
    for values in (np.ones(len(source)), weights):
        matrix = scipy.sparse.csr_array((values, (source, target)), shape=(part.num_nodes[0],) * 2)
        if (matrix != matrix.T).nnz:
            return False
    return True
