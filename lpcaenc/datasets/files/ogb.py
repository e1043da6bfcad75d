"""The raw folders of the Open Graph Benchmark's graph datasets."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from .number_files import check_rows, numbered, open_table, read_numbers
from .options import MOST_NODES, ReadOptions
from .part import Part
from .table import Table
from .text import read_text


def ogb_folder(path: Path) -> Path | None:
    return next((folder for folder in (path, path / "raw") if _file(folder, "num-node-list").exists()), None)


def read_ogb(path: Path, options: ReadOptions) -> Iterator[Part]:
    folder = ogb_folder(path) or path
    for name in ("num-node-list", "num-edge-list", "edge"):
        if not _file(folder, name).exists():
            raise ValueError(f"{folder} lacks {name}.csv.gz, which an OGB folder has")
    sizes = read_numbers(_file(folder, "num-node-list"), whole=True, width=1)[:, 0]
    counts = read_numbers(_file(folder, "num-edge-list"), whole=True, rows=len(sizes), width=1)[:, 0]
    if min(sizes.min(initial=0), counts.min(initial=0)) < 0 or sizes.max(initial=0) > MOST_NODES:
        raise ValueError(f"{folder} gives a graph a negative size, or more than {MOST_NODES:,} nodes")
    edges = read_numbers(edge_file := _file(folder, "edge"), whole=True, rows=sum(counts.tolist()), width=2).T
    for row in np.flatnonzero(((edges < 0) | (edges >= np.repeat(sizes, counts))).any(0))[:1]:
        raise open_table(edge_file).error(row, "the edge names a node that its graph does not have")

    part = Part(sizes, edges + np.repeat(sizes.cumsum() - sizes, counts), range(1, len(sizes) + 1))
    for key, name, rows in [("x", "node-feat", sizes.sum()), ("edge_attr", "edge-feat", counts.sum())]:
        if (file := _file(folder, name)).exists() and rows:
            part.features[key] = values = read_numbers(file, whole=False, rows=int(rows))
            for row in np.flatnonzero(np.isnan(values).any(1))[:1]:
                raise open_table(file).error(row, "a feature is missing")
    if (file := _file(folder, "graph-label")).exists():
        part.columns = numbered("label", _labels(file, len(sizes)))
    yield part if options.directed else part.both_ways()


def _file(folder: Path, name: str) -> Path:
    unzipped = folder / f"{name}.csv"
    return unzipped if unzipped.exists() else folder / f"{name}.csv.gz"


def _labels(path: Path, rows: int) -> np.ndarray:
    """Missing labels are empty cells, so an empty row counts here. A first cell is added to keep it."""
    lines = read_text(path).removesuffix("\n").split("\n")
    check_rows(path, max(len(lines) - lines[rows:].count(""), 0), rows)
    table = Table.of(path, "".join(f"0,{line},0\n" for line in lines[:rows])).plain(",")
    table.check_widths()
    return table.cells.to_numpy()[:, 1:-1]
