"""Graphs that the caller holds in memory, read as if they came from a file."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import networkx as nx
import scipy.sparse
import torch

from .assembly import assemble
from .graph_file import GraphFile
from .matrix_market import from_matrix
from .networkx_graph import from_networkx
from .options import ReadOptions
from .part import Part
from .reading import announced, checked_part
from .smiles import parts_of

NAME = "the list"


def read_objects(graphs: Sequence[Any], options: ReadOptions) -> GraphFile:
    """Read SMILES, NetworkX graphs or adjacency matrices. A graph's ``line`` is its position, counted from 1."""
    parts = ((NAME, checked_part(part, NAME, options)) for part in _parts(graphs, options))
    return announced(assemble(parts, NAME, "", options))


def _parts(graphs: Sequence[Any], options: ReadOptions) -> Iterator[Part]:
    if all(isinstance(graph, str) for graph in graphs):
        for part in parts_of(range(1, len(graphs) + 1), [graph.strip() for graph in graphs]):
            yield replace(part, columns={"smiles": [graphs[line - 1].strip() for line in part.lines]})
        return
    for position, graph in enumerate(graphs):
        yield replace(_part(graph, f"graph {position}", options), lines=[position + 1])


def _part(graph: Any, name: str, options: ReadOptions) -> Part:
    if isinstance(graph, nx.Graph):
        return from_networkx(graph, name, options)
    matrix = graph.detach().to_dense().cpu().double().numpy() if isinstance(graph, torch.Tensor) else graph
    if getattr(matrix, "ndim", None) != 2 or matrix.shape[0] != matrix.shape[1]:
        raise TypeError(
            f"graphs must be all PyG Data, all SMILES, or NetworkX graphs and square matrices; {name} is not"
        )
    matrix = scipy.sparse.coo_array(matrix).astype(float)
    is_binary = ((matrix.data == 0) | (matrix.data == 1)).all()
    return from_matrix(matrix, lambda _: name, has_weights=options.weight is not False and not is_binary)
