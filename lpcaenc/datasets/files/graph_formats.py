"""GraphML, graph6, Matrix Market and TU folders, each through its usual library."""

import io
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import ParseError

import networkx as nx
import numpy as np
import scipy.io
import torch
from torch_geometric.data import InMemoryDataset
from torch_geometric.io import read_tu_data

from lpcaenc.graphs import read_edges

from .options import ReadOptions
from .records import Record, is_comment, plain_graph, read_bytes, read_lines

_MOST_NODES = 10**7


def read_graphml(path: Path, options: ReadOptions) -> Iterator[Record]:
    try:
        graphs = list(nx.readwrite.graphml.GraphMLReader()(string=read_bytes(path)))
    except (ParseError, nx.NetworkXError, KeyError, ValueError) as error:
        raise ValueError(f"{path} is not valid GraphML: {error}") from None
    for graph in graphs:
        columns = {name: str(value) for name, value in graph.graph.items() if not isinstance(value, dict)}
        yield _from_networkx(1, graph, columns, list(map(str, graph)))


def read_graph6(path: Path, options: ReadOptions) -> Iterator[Record]:
    for number, line in enumerate(read_lines(path), start=1):
        text = line.strip().removeprefix(">>graph6<<").removeprefix(">>sparse6<<")
        if not text or is_comment(text):
            continue
        parse = nx.from_sparse6_bytes if text.startswith(":") else nx.from_graph6_bytes
        try:
            # NetworkX does not check the lower end of the range.
            if min(text.removeprefix(":")) < "?":
                raise ValueError("its characters run from ? to ~")
            yield _from_networkx(number, parse(text.encode()), {}, None)
        except (nx.NetworkXError, ValueError, IndexError) as error:
            yield Record(number, f"this is not graph6: {error}")


def read_matrix_market(path: Path, options: ReadOptions) -> Iterator[Record]:
    content = "".join(f"{line.strip()}\n" for line in read_lines(path) if line.strip()).encode()
    try:
        rows, columns, entries = scipy.io.mminfo(io.BytesIO(content))[:3]
        if max(rows, columns) > _MOST_NODES or entries > 2 * len(content):
            raise ValueError(f"it claims {rows:,} × {columns:,} with {entries:,} entries")
        edges = read_edges([scipy.io.mmread(io.BytesIO(content), spmatrix=False)])
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{path} is not an adjacency matrix in Matrix Market form: {error}") from None
    graph = plain_graph(rows, np.stack([edges.source, edges.target]), directed=True)
    yield Record(1, graph, node_names=[str(number + 1) for number in range(rows)])


def tu_edge_files(folder: Path) -> list[Path]:
    return [
        path
        for path in (*folder.glob("*_A.txt"), *folder.glob("raw/*_A.txt"))
        if path.with_name(path.name.replace("_A.txt", "_graph_indicator.txt")).exists()
    ]


def read_tu(path: Path, options: ReadOptions) -> Iterator[Record]:
    if len(found := tu_edge_files(path)) != 1:
        raise ValueError(f"{path} must hold one NAME_A.txt with its NAME_graph_indicator.txt; it has {len(found)}")
    folder, name = found[0].parent, found[0].name.removesuffix("_A.txt")
    try:
        data, slices, _ = read_tu_data(str(folder), name)
        sizes = np.bincount(np.loadtxt(folder / f"{name}_graph_indicator.txt", dtype=np.int64, ndmin=1))[1:]
        # PyG leaves out the last graphs if they have no edges.
        for key in ("edge_index", "edge_attr") if data.edge_attr is not None else ("edge_index",):
            slices[key] = torch.cat([slices[key], slices[key][-1:].repeat(len(sizes) + 1 - len(slices[key]))])
        # PyG renumbers the classes, and users know them by their labels.
        targets = next(iter(sorted(folder.glob(f"{name}_graph_[la]*.txt"))), None)
        labels = [] if targets is None else [line.strip() for line in read_lines(targets) if line.strip()]
        if labels and len(labels) != len(sizes):
            raise ValueError(f"it has {len(sizes)} graphs but {len(labels)} labels")
    except (ValueError, RuntimeError, IndexError) as error:
        raise ValueError(f"{folder} is not a valid TU dataset: {error}") from None
    dataset = InMemoryDataset()
    dataset.data, dataset.slices = data, slices
    for position, size in enumerate(sizes):
        stored = dataset.get(position)
        graph = plain_graph(size, np.empty((2, 0)), directed=True).update(
            {key: stored[key] for key in ("x", "edge_index", "edge_attr") if key in stored}
        )
        yield Record(position + 1, graph, {"label": labels[position]} if labels else {})


def _from_networkx(line: int, graph: nx.Graph, columns: dict[str, str], names: list[str] | None) -> Record:
    edges = read_edges([graph])
    return Record(line, plain_graph(len(graph), np.stack([edges.source, edges.target]), directed=True), columns, names)
