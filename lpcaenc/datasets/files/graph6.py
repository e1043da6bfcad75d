"""graph6 and sparse6: a graph on each line."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import networkx as nx
from networkx.readwrite.graph6 import data_to_n

from .networkx_graph import from_networkx
from .options import MOST_NODES, ReadOptions
from .part import Part
from .progress import progress_bar
from .text import read_text


def read_graph6(path: Path, options: ReadOptions) -> Iterator[Part]:
    lines = read_text(path).split("\n")
    with progress_bar(len(lines), "lines") as bar:
        for number, line in enumerate(lines, start=1):
            bar.update()
            text = line.strip().removeprefix(">>graph6<<").removeprefix(">>sparse6<<")
            if not text or text.startswith("#"):
                continue
            try:
                graph = _parse(text)
            except (nx.NetworkXError, ValueError, IndexError) as error:
                yield Part.failures([(number, f"this is not graph6: {error}")])
            else:
                yield replace(from_networkx(graph, path, options, number), node_names=None)


def _parse(text: str) -> nx.Graph:
    digits = text.removeprefix(":")
    # NetworkX does not check all of the range.
    if min(digits) < "?" or max(digits) > "~":
        raise ValueError("its characters run from ? to ~")
    if (size := data_to_n([ord(digit) - ord("?") for digit in digits[:8]])[0]) > MOST_NODES:
        raise ValueError(f"it claims {size:,} nodes")
    return (nx.from_sparse6_bytes if text.startswith(":") else nx.from_graph6_bytes)(text.encode())
