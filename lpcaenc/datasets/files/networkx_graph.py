"""From a NetworkX graph, read from a file or given by the caller, to its edges, weights and attributes."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np

from .cells import columns_named
from .options import ReadOptions
from .part import Part, checked_weights


@contextmanager
def parsing(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # On a damaged file, NetworkX's parsers raise whatever their next statement does.
        detail = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error) or "it ends too soon"
        raise ValueError(f"{path} is not valid {kind}: {detail}") from None


def from_networkx(graph: nx.Graph, place: object, options: ReadOptions, line: int = 1) -> Part:
    number = {node: position for position, node in enumerate(graph)}
    edges = list(graph.edges(data=True))
    ends = np.array([(number[source], number[target]) for source, target, _ in edges], dtype=np.int64)
    attributes = {
        "x": _by_name([values for _, values in graph.nodes(data=True)], graph.graph.get("node_default")),
        "edge_attr": _by_name([values for *_, values in edges], graph.graph.get("edge_default")),
    }
    part = Part(np.array([len(graph)]), ends.reshape(-1, 2).T, [line], attributes=attributes)
    part.columns = {str(name): [str(value)] for name, value in graph.graph.items() if not isinstance(value, dict)}
    part.node_names = [list(map(str, graph))]

    names = list(attributes["edge_attr"])
    if found := columns_named(names, options.weight or "weight"):
        cells = attributes["edge_attr"].pop(names[found[0]])
        cells[[cell is None for cell in cells]] = 1  # as in NetworkX
        if options.weight is not False:
            part.weights = checked_weights(cells, lambda i: f"{place}, the edge from {edges[i][0]} to {edges[i][1]}")
    elif options.weight and edges:
        raise ValueError(f"{place}: no edge has the attribute {options.weight!r}")
    return part if graph.is_directed() else part.both_ways()


def _by_name(items: Sequence[Mapping[Any, Any]], defaults: object) -> dict[str, np.ndarray]:
    """Return a column for each attribute, or for each entry of a vector. Dictionaries only say how to draw a graph."""
    columns: dict[str, np.ndarray] = {}
    for position, values in enumerate(items):
        for name, value in ({**defaults, **values} if defaults and isinstance(defaults, dict) else values).items():
            if isinstance(value, dict):
                continue
            is_vector = isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0
            for key, entry in [(f"{name}[{i}]", one) for i, one in enumerate(value)] if is_vector else [(name, value)]:
                if str(key) not in columns:
                    columns[str(key)] = np.full(len(items), None)
                if not isinstance(entry, dict | list):
                    columns[str(key)][position] = entry.item() if getattr(entry, "ndim", 1) == 0 else entry
    return columns
