"""Folders in the format of the TU datasets."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .number_files import check_rows, numbered, open_table, read_numbers
from .options import ReadOptions
from .part import Part


def tu_edge_files(folder: Path) -> list[Path]:
    found = (*folder.glob("*_A.txt"), *folder.glob("raw/*_A.txt"))
    return [path for path in found if _sibling(path, "graph_indicator").exists()]


def read_tu(path: Path, options: ReadOptions) -> Iterator[Part]:
    if len(found := tu_edge_files(path)) != 1:
        raise ValueError(f"{path} must hold one NAME_A.txt with its NAME_graph_indicator.txt; it has {len(found)}")
    edge_file = found[0]
    graph_of = read_numbers(indicator := _sibling(edge_file, "graph_indicator"), whole=True, width=1)[:, 0]
    steps = np.diff(graph_of, prepend=1)
    if not len(graph_of) or steps.min() < 0 or graph_of[-1] > 2 * len(graph_of):
        raise ValueError(f"{indicator} must give each node's graph, counted from 1 and in ascending order")
    edges = read_numbers(edge_file, whole=True, width=2).T - 1
    graphs = graph_of.take(edges, mode="clip")
    for row in np.flatnonzero(((edges < 0) | (edges >= len(graph_of))).any(0) | (graphs[0] != graphs[1]))[:1]:
        raise open_table(edge_file).error(row, f"an edge must join two nodes of one graph, from 1 to {len(graph_of)}")

    sizes = np.bincount(graph_of)[1:]
    attributes = {
        "x": _attributes(edge_file, "node", len(graph_of)),
        "edge_attr": _attributes(edge_file, "edge", edges.shape[1]),
    }
    yield Part(sizes, edges, range(1, len(sizes) + 1), attributes=attributes, columns=_targets(edge_file, len(sizes)))


def _sibling(edge_file: Path, name: str) -> Path:
    return edge_file.with_name(f"{edge_file.name.removesuffix('A.txt')}{name}.txt")


def _attributes(edge_file: Path, kind: str, rows: int) -> dict[str, Any]:
    """Attributes are measurements and labels are categories, in the order of PyG's columns."""
    found: dict[str, Any] = {}
    if (path := _sibling(edge_file, f"{kind}_attributes")).exists():
        found |= numbered("attribute", read_numbers(path, whole=False, rows=rows))
    if (path := _sibling(edge_file, f"{kind}_labels")).exists():
        labels = numbered("label", read_numbers(path, whole=True, rows=rows))
        found |= {name: pd.Categorical(values) for name, values in labels.items()}
    return found


def _targets(edge_file: Path, rows: int) -> dict[str, np.ndarray]:
    columns: dict[str, np.ndarray] = {}
    for kind in ("labels", "attributes"):
        if (path := _sibling(edge_file, f"graph_{kind}")).exists():
            table = open_table(path)
            check_rows(path, len(table), rows)
            columns |= numbered("attribute" if columns else "label", table.cells.to_numpy())
    return columns
