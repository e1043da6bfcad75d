"""GEXF, the format of Gephi."""

import io
from collections.abc import Iterator
from pathlib import Path

import networkx as nx

from .networkx_graph import from_networkx, parsing
from .options import ReadOptions
from .part import Part
from .text import read_bytes


def read_gexf(path: Path, options: ReadOptions) -> Iterator[Part]:
    content = read_bytes(path)
    with parsing(path, "GEXF"):
        graph = nx.read_gexf(io.BytesIO(content))
    # These belong to the format, not to the data.
    graph.graph.pop("mode", None)
    part = from_networkx(graph, path, options)
    for name in ("pid", "parents", "networkx_key"):
        for attributes in part.attributes.values():
            attributes.pop(name, None)
    yield part
