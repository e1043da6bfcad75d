"""Joining a table of targets to the nodes of a user's graphs, by the nodes' names."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from lpcaenc.datasets.dataset import GraphDataset
from lpcaenc.datasets.files import GraphFile
from lpcaenc.datasets.files.cells import columns_named, is_number, listed, whole_number
from lpcaenc.datasets.files.table import Table
from lpcaenc.datasets.label_table import label_rows, open_labels, spellings
from lpcaenc.datasets.node_tasks import with_node_targets
from lpcaenc.datasets.splits import named_split
from lpcaenc.datasets.targets import column_named, labelled_rows, read_targets
from lpcaenc.graphs.pyg import stored_graphs

# In the order in which they are tried.
_NODE_COLUMNS = (re.compile(r"(?i)(node|vertex)[ _]?(id|name)?"), re.compile("(?i)id"), re.compile("(?i)name"))
_FILE_COLUMN = re.compile(r"(?i)(graph|file)[ _]?(name)?")


def with_node_labels(
    dataset: GraphDataset,
    path: Path,
    names: Sequence[object] | None,
    task: str | None,
    split: str,
    split_seed: int,
    skip_invalid: bool,
) -> GraphDataset:
    """Give the nodes the targets of a table. Nodes that it leaves out are in no split."""
    assert dataset.file is not None
    table = _joined(dataset.file, path, skip_invalid)
    found = read_targets(table, names, task, exclude=[split], integers_are_classes=True)
    features = [name for name, _ in dataset.file.codes.get("x", ())]
    for column in found.columns:
        if columns_named(features, column):
            raise ValueError(f"the target {column!r} is also a node feature; leave it out with node_attributes")
    labelled, parts = labelled_rows(found.values), None
    if split != "random":
        parts = [labelled[part] for part in named_split(table.iloc[labelled.numpy()], column_named(table, split))]
    return with_node_targets(dataset, found, parts, split_seed)


def _joined(graphs: GraphFile, path: Path, skip_invalid: bool) -> pd.DataFrame:
    """Return a row for each node. Where a format has no names, the nodes are numbered from 0."""
    sizes = stored_graphs(graphs).num_nodes
    nodes = [
        (graph, str(name)) for graph, names in enumerate(graphs.node_names) for name in names or range(sizes[graph])
    ]
    position_of = {node: position for position, node in enumerate(nodes)}
    if len(position_of) < len(nodes):
        raise ValueError(f"two nodes of a graph share a name, so {path} cannot say which it means")
    table = _under_header(open_labels(path), {name for _, name in nodes})
    named = (column for rule in _NODE_COLUMNS for column, name in enumerate(table.names) if rule.fullmatch(name))
    file_columns = [column for column, name in enumerate(table.names) if _FILE_COLUMN.fullmatch(name)]
    key = next(named, next((column for column in range(len(table.names)) if column not in file_columns), 0))

    places = zip(_graph_of_rows(graphs, table, file_columns), table.cells[key], strict=True)
    partners = np.array(
        [position_of.get((graph, cell), position_of.get((graph, _as_number(cell)), -1)) for graph, cell in places], int
    )
    for row in np.flatnonzero(pd.Index(partners).duplicated() & (partners >= 0))[:1]:
        raise table.error(row, f"the node {table.cells[key][row]!r} already has a row above")
    if strangers := [f"{table.cells[key][row]} (line {table.lines[row]})" for row in np.flatnonzero(partners < 0)]:
        problem = f"{path}: these rows name no node of the graph: {listed(strangers, 10)}"
        if not skip_invalid or len(strangers) == len(table):
            raise ValueError(f"{problem}. num_nodes would add isolated nodes, and skip_invalid would leave them out")
        warnings.warn(problem, stacklevel=1)
    return label_rows(table, [key, *file_columns], partners, len(nodes))


def _under_header(table: Table, nodes: set[str]) -> Table:
    """A table without a header holds a node and its label in each row."""
    table = table.without_comments()
    if len(table) < 2 or len(table.names) < 2:
        raise ValueError(f"{table.path} must have a row for each node, with columns such as node,label")
    first = table.head(1)[0]
    if first[0] not in nodes and not is_number(first[0]):
        table = table.below(0)
    elif len(table.names) > 2:
        raise table.error(0, "a table of more than two columns needs a header, such as node,label,split")
    table.check_names()
    table.check_widths(allow_short=True)
    return table


def _graph_of_rows(graphs: GraphFile, table: Table, file_columns: list[int]) -> list[int]:
    if len(graphs) == 1:
        return [0] * len(table)
    if not file_columns:
        raise ValueError(f"there are {len(graphs):,} graphs, so {table.path} needs a column called file, or graph")
    files = graphs.origins["file"]
    if files.duplicated().any():  # The graphs of one file go by their positions.
        known = {str(graph): graph for graph in range(len(graphs))}
    else:  # Looser spellings give way to exact ones.
        known = {spellings(file)[form]: graph for form in (2, 1, 0) for graph, file in enumerate(files)}
    return [known.get(cell, known.get(cell.lower(), -1)) for cell in table.cells[file_columns[0]]]


def _as_number(cell: str) -> str:
    return cell if (number := whole_number(cell)) is None else str(number)
