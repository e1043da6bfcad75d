"""GML."""

import re
from collections.abc import Iterator
from pathlib import Path

import networkx as nx

from .networkx_graph import from_networkx, parsing
from .options import ReadOptions
from .part import Part
from .text import read_text


def read_gml(path: Path, options: ReadOptions) -> Iterator[Part]:
    text = read_text(path)
    # NetworkX refuses a repeated edge unless the file announces it, which other writers do not.
    if not re.search(r"\bmultigraph\s+1", text):
        text = re.sub(r"(?m)^\s*graph\s*\[", r"\g<0> multigraph 1 ", text, count=1)
    with parsing(path, "GML"):
        graph = nx.parse_gml(text, label=None)
    # Labels that tell all nodes apart are their names. Others are categories, such as elements.
    labels = [str(label) for _, label in graph.nodes(data="label") if label is not None]
    are_names = len(set(labels)) == len(graph)
    part = from_networkx(graph, path, options)
    part.node_names = [labels] if are_names else part.node_names
    yield part
