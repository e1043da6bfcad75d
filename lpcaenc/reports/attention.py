"""A picture of one graph, its kernel and each layer's attention."""

import math
from collections.abc import Sequence
from pathlib import Path

import matplotlib
import networkx as nx
import numpy as np
from matplotlib.figure import Figure

from .plots import STYLE

_MOST_LABELS = 60


def draw_attention(
    edge_index: np.ndarray, names: Sequence[str], kernel: np.ndarray | None, layers: np.ndarray, path: Path
) -> None:
    """Save the picture. A row of a map is an attending node, and the graph is coloured by the attention received."""
    maps = ({} if kernel is None else {"kernel": kernel}) | {f"layer {n}": one for n, one in enumerate(layers, 1)}
    labels = [f"{name}{node}" for node, name in enumerate(names)]
    columns = min(3, len(maps) + 1)
    rows = math.ceil((len(maps) + 1) / columns)
    with matplotlib.rc_context(STYLE):
        figure = Figure(figsize=(4.6 * columns, 4.2 * rows), layout="constrained")
        graph, axes = nx.empty_graph(len(names)), figure.add_subplot(rows, columns, 1, title="attention received")
        graph.add_edges_from(edge_index.T.tolist())
        places = np.array(list(_places(graph).values()))
        for ends in graph.edges:
            axes.plot(*places[list(ends)].T, color="0.6", zorder=1)
        has_room = len(names) <= _MOST_LABELS
        received = layers.sum(1).mean(0)
        figure.colorbar(
            axes.scatter(*places.T, s=330 if has_room else 30, c=received, cmap="Wistia", zorder=2), shrink=0.7
        )
        for label, place in zip(labels if has_room else [], places, strict=False):
            axes.text(*place, label, ha="center", va="center", fontsize=7)
        axes.set_aspect("equal")
        axes.margins(0.1)
        axes.set_axis_off()
        for position, (title, values) in enumerate(maps.items(), start=2):
            axes = figure.add_subplot(rows, columns, position, title=title)
            figure.colorbar(axes.imshow(values), shrink=0.7)
            if has_room:
                axes.set_xticks(range(len(names)), labels, rotation=90, fontsize=7)
                axes.set_yticks(range(len(names)), labels, fontsize=7)
        figure.savefig(path, dpi=110)


def _places(graph: nx.Graph) -> dict[int, np.ndarray]:
    # The first spaces molecules evenly, but needs every distance to be finite.
    return (
        nx.kamada_kawai_layout(graph) if len(graph) > 2 and nx.is_connected(graph) else nx.spring_layout(graph, seed=0)
    )
