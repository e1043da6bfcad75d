"""GraphML."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from networkx.readwrite.graphml import GraphMLReader

from .networkx_graph import from_networkx, parsing
from .options import ReadOptions
from .part import Part
from .text import read_bytes

_NAMESPACE = f"{{{GraphMLReader.NS_GRAPHML}}}"


def read_graphml(path: Path, options: ReadOptions) -> Iterator[Part]:
    content, graphs = read_bytes(path), []
    with parsing(path, "GraphML"):
        root = ElementTree.fromstring(content)
        if not root.tag.startswith("{"):
            for element in root.iter():
                element.tag = element.tag if element.tag.startswith("{") else _NAMESPACE + element.tag
        for key in root.iterfind(f"{_NAMESPACE}key"):  # The format's defaults, which NetworkX lacks or warns of.
            key.attrib = {"attr.name": key.get("id", ""), "attr.type": "string"} | key.attrib
        reader = GraphMLReader(force_multigraph=True)
        keys, defaults = reader.find_graphml_keys(root)
        for element in root.iterfind(f"{_NAMESPACE}graph"):
            _flatten(element)
            graphs.append(reader.make_graph(element, keys, defaults))
    if not graphs:
        raise ValueError(f"{path} is not valid GraphML: it has no graph element")
    return (from_networkx(graph, path, options) for graph in graphs)


def _flatten(graph: ElementTree.Element) -> None:
    """Move the nodes and edges of nested graphs to the top. NetworkX would pass over them."""
    nodes, edges = list(graph.iter(f"{_NAMESPACE}node")), list(graph.iter(f"{_NAMESPACE}edge"))
    for node in nodes:
        node.attrib = {"id": node.attrib["id"]}
    for edge in edges:
        # Edges with one id would replace each other.
        edge.attrib = {name: edge.attrib[name] for name in ("source", "target", "directed") if name in edge.attrib}
        if not {"source", "target"} <= set(edge.attrib):
            raise ValueError("an edge lacks its source or target")
    graph[:] = [*nodes, *edges, *(one for one in graph if one.tag not in (f"{_NAMESPACE}node", f"{_NAMESPACE}edge"))]
