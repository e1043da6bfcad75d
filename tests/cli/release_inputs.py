"""What the checkpoints in ``stored`` were trained on, by release 248c42f. Their predictions lie beside them."""

import networkx as nx
import torch
from torch_geometric.data import Data

GRAPHS = 20
RWSE = ["encoding=rwse", "encoding.steps=3"]
# The dataset's settings, and the encoding's.
CASES = {
    "tu": (["dataset=file", "dataset.path=tu"], RWSE),
    "molecules": (["dataset=file", "dataset.path=chains.csv"], ["encoding=none"]),
    "graphml": (["dataset=file", "dataset.path=graphml"], RWSE),
    "pyg": (["dataset=pyg", f"dataset.source._target_={__name__}.atoms"], ["encoding=none"]),
}


def atoms():
    paths = [torch.tensor(list(nx.path_graph(3 + i % 5).to_directed().edges)).T for i in range(GRAPHS)]
    return [
        Data(z=torch.arange(3 + i % 5) + 1 + i % 3, pos=torch.zeros(3 + i % 5, 3), edge_index=path, y=float(i % 7))
        for i, path in enumerate(paths)
    ]


def write_inputs(folder):
    rows = [f"{'C' * (1 + i // 2)}{'ON'[i % 2]},{i / 4}\n" for i in range(GRAPHS)]
    (folder / "chains.csv").write_text("".join(["smiles,y\n", *rows]))

    (folder / "graphml").mkdir()
    for i in range(GRAPHS):
        graph = nx.lollipop_graph(3, 1 + i % 6)
        graph.graph["y"] = i / 4
        nx.set_node_attributes(graph, {node: float(node) for node in graph}, "height")
        nx.set_edge_attributes(graph, {edge: sum(edge) - 2.0 for edge in graph.edges}, "weight")
        nx.write_graphml(graph, folder / "graphml" / f"g{i}.graphml")

    # Each graph is a path of three nodes with a self-loop and a repeated edge. The labels have gaps.
    edges = [(3 * i + a, 3 * i + b) for i in range(GRAPHS) for a, b in [(1, 2), (2, 1), (2, 3), (3, 2), (3, 3), (1, 2)]]
    files = {
        "A": [f"{a}, {b}" for a, b in edges],
        "graph_indicator": [1 + node // 3 for node in range(3 * GRAPHS)],
        "graph_labels": [i % 2 for i in range(GRAPHS)],
        "node_labels": [(2, 3, 6, 10)[node % 4] for node in range(3 * GRAPHS)],
        "node_attributes": [node / 50 for node in range(3 * GRAPHS)],
        "edge_labels": [1 + 2 * (edge % 5 == 0) for edge in range(len(edges))],
    }
    (folder / "tu").mkdir()
    for name, lines in files.items():
        (folder / "tu" / f"T_{name}.txt").write_text("".join(f"{line}\n" for line in lines))
