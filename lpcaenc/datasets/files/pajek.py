"""Pajek's .net files."""

import re
import shlex
from collections.abc import Iterator
from itertools import dropwhile
from pathlib import Path

import networkx as nx

from .cells import is_number
from .networkx_graph import from_networkx, parsing
from .options import MOST_NODES, ReadOptions
from .part import Part
from .text import read_text

_SHAPES = ("ellipse", "box", "diamond", "triangle", "cross", "empty", "house", "man", "woman")
_DRAWING = ("id", "x", "y", "shape", "x_fact", "y_fact", "s_size", "ic", "bc", "bw", "lc", "fos", "c", "w", "p")


def read_pajek(path: Path, options: ReadOptions) -> Iterator[Part]:
    """NetworkX reads one section at a time, since it takes all that follows the first for more of its edges."""
    sections: list[list[str]] = [["*network"]]
    for line in map(str.strip, read_text(path).split("\n")):
        if line.startswith("*"):
            sections.append([line.lower()])
        elif line and not line.startswith("%"):
            sections[-1].append(line)
    sections = [section for section in sections if not section[0].startswith("*network")]
    with parsing(path, "Pajek"):
        graph, names = _vertices(sections[0] if sections else [""])
        for heading, *lines in sections[1:]:
            graph.add_edges_from(_edges(heading.split()[0], lines, len(graph)))
    part = from_networkx(graph, path, options)
    part.node_names = [names]
    for attributes in part.attributes.values():
        for name in _DRAWING:
            attributes.pop(name, None)
    yield part


def _vertices(section: list[str]) -> tuple[nx.MultiDiGraph, list[str]]:
    """Nodes go by their numbers: they need no line, and their labels may repeat."""
    if not (found := re.match(r"\*vertices\s+(\d+)", section[0])) or int(found[1]) > MOST_NODES:
        raise ValueError(f"it must start with *Vertices and their number, at most {MOST_NODES:,}")
    names, lines = {str(number): str(number) for number in range(1, int(found[1]) + 1)}, []
    for number, *cells in map(_cells, section[1:]):
        if number not in names:
            raise ValueError(f"{number!r} is not among its {len(names)} vertices")
        names[number] = cells[0] if cells else number
        # NetworkX wants exactly three cells before the named values; Pajek has up to three coordinates and a shape.
        values = list(dropwhile(lambda cell: is_number(cell) or cell in _SHAPES, cells[1:]))
        if len(values) % 2 or (values and len(values) == len(cells) - 1 and values[0] not in _DRAWING):
            raise ValueError(f"vertex {number} has more than one label; put a label with spaces in quotes")
        lines.append(shlex.join([number, number, "0", "0", "box", *values]))
    graph = nx.MultiDiGraph()
    graph.add_nodes_from(names)
    graph.add_nodes_from(nx.parse_pajek([f"*vertices {len(lines)}", *lines]).nodes(data=True))
    return graph, list(names.values())


def _cells(line: str) -> list[str]:
    return [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|(\S+)', line)]


def _edges(kind: str, lines: list[str], num_nodes: int) -> Iterator[tuple[str, str, dict[str, object]]]:
    rows = list(map(_cells, lines))
    if kind in ("*arcslist", "*edgeslist"):
        rows = [[source, target] for source, *targets in rows for target in targets]
    elif kind == "*matrix":
        rows = [[str(i), str(j), w] for i, row in enumerate(rows, 1) for j, w in enumerate(row, 1) if float(w)]
    elif kind not in ("*arcs", "*edges"):
        raise ValueError(f"its section {kind} is not one of a network")
    for row in rows:
        are_nodes = len(row) > 1 and all(end.isdecimal() and 0 < int(end) <= num_nodes for end in row[:2])
        if not are_nodes or (len(row) % 2 and ("," in row[2] or not is_number(row[2]))):
            raise ValueError(f"{' '.join(row)[:80]!r} is not two of its {num_nodes} vertices, and perhaps a weight")
        row[:2] = [str(int(end)) for end in row[:2]]
    for source, target, values in nx.parse_pajek(["*vertices 0", "*arcs", *map(shlex.join, rows)]).edges(data=True):
        yield source, target, values
        if kind.startswith("*edges") and source != target:
            yield target, source, values
