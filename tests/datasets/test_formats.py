"""Graph formats and dataset folders."""

import networkx as nx
import pytest
import torch
from torch_geometric.datasets import TUDataset

from lpcaenc import read_graphs
from lpcaenc.datasets import from_file, load_labelled, with_targets

TU = {
    "A": "1, 2\n2, 1\n3, 3\n4, 5\n5, 4",
    "graph_indicator": "1\n1\n1\n2\n2\n\n",
    "node_labels": "4\n7\n4\n7\n7\n",
    "node_attributes": "0.5, 1\n1.5, 2\n2.5, 3\n3.5, 4\n4.5, 5\n",
    "graph_attributes": "0.1, 10\n0.2, 20\n",
}
OGB = {
    "edge": "0,1\n0,2\n2,1\n",
    "num-node-list": "2\n1\n3\n",
    "num-edge-list": "1\n0\n2\n",
    "node-feat": "5,0\n6,0\n7,1\n5,0\n5,2\n8,0\n",
    "edge-feat": "1\n2\n3\n",
    "graph-label": "1,\n,\n0,1\n",
}


def test_a_tu_folder_keeps_a_last_graph_without_edges(write):
    files = {
        "A": "1, 2\n2, 1\n",
        "graph_indicator": "1\n1\n1\n2\n",
        "graph_labels": "-1\n1\n",
        "node_labels": "0\n1\n0\n1\n",
    }
    graphs = read_graphs([write(f"tu/T_{name}.txt", text) for name, text in files.items()][-1].parent)
    assert [(graph.num_nodes, graph.num_edges) for graph in graphs] == [(3, 2), (1, 0)]
    assert with_targets(from_file("tu", graphs)).output_names == ["-1", "1"]


def test_a_tu_folder_is_read_whole(write_tu):
    graphs = read_graphs(write_tu("set [2]", **TU))
    assert [graph.edge_index.tolist() for graph in graphs] == [[[0, 1, 2], [1, 0, 2]], [[0, 1], [1, 0]]]
    assert graphs[0].x.tolist() == [[0.5, 1, 1, 0], [1.5, 2, 0, 1], [2.5, 3, 1, 0]]
    assert graphs.origins[["label 1", "label 2"]].to_numpy().tolist() == [["0.1", "10"], ["0.2", "20"]]


@pytest.mark.parametrize(
    ("name", "lines", "cause"),
    [
        ("A", "1, 2\n\n3, 4\n", "line 3: an edge must join two nodes of one graph"),
        ("A", "1, 2\n0, 1\n", "line 2"),
        ("A", "1, 2\n2, x\n", "line 2: expected whole numbers"),
        ("node_labels", "1\n2\n", "2 rows, but .* 5"),
        ("graph_indicator", "1\n2\n1\n2\n2\n", "ascending"),
    ],
)
def test_a_broken_tu_folder_is_named(name, lines, cause, write_tu):
    with pytest.raises(ValueError, match=f"T_{name}.txt.*{cause}"):
        read_graphs(write_tu("tu", **TU | {name: lines}))


def test_a_real_tu_folder_is_read_as_by_pyg(unpack_real_data):
    root = unpack_real_data("tu") / "TU"
    for ours, theirs in zip(read_graphs(root / "MUTAG"), TUDataset(root, "MUTAG"), strict=True):
        assert all(torch.equal(ours[key], theirs[key]) for key in ("x", "edge_index", "edge_attr"))


def test_an_ogb_folder(write):
    folder = [write(f"ogbg/raw/{name}.csv.gz", lines) for name, lines in OGB.items()][-1].parents[1]
    dataset = load_labelled(folder, skip_invalid=True)
    assert [graph.num_nodes for graph in dataset.graphs] == [2, 1, 3]
    last = dataset.graphs[2]
    assert (last.edge_index.tolist(), last.edge_attr.tolist()) == ([[0, 1, 2, 2], [2, 2, 0, 1]], [[2], [3], [2], [3]])
    assert (last.x.tolist(), dataset.node_features.vocab_sizes) == ([[5, 0], [5, 2], [8, 0]], (9, 3))
    assert dataset.task == "multilabel"
    assert dataset.graphs._data.y.nan_to_num(-1).tolist() == [[1, -1], [-1, -1], [0, 1]]


def test_graphml_without_a_namespace_and_with_nested_graphs(write):
    lines = """<graphml><key id="h" for="node" attr.name="height" attr.type="double"><default>9</default></key>
    <graph edgedefault="undirected"><node id="top"><data key="h">1</data></node>
    <node id="group"><graph><node id="in"><data key="h">2</data></node><edge source="in" target="top"/></graph></node>
    </graph></graphml>"""
    graphs = read_graphs(write("g.graphml", lines))
    assert graphs.node_names == [["top", "group", "in"]]
    assert (graphs[0].edge_index.tolist(), graphs[0].x.tolist()) == ([[0, 2], [2, 0]], [[1], [9], [2]])


def test_pajek_with_several_sections_and_few_labels(write):
    lines = '*Network mine\n*Vertices 4\n1 "New York" 0.1 0.2 0.5 box ic Red\n2 "New York"\n*Arcs\n1 2 3\n*Edges\n2 3\n'
    graphs = read_graphs(write("g.net", lines + "*Arcslist\n4 1 2\n"))
    assert graphs.node_names == [["New York", "New York", "3", "4"]]
    assert graphs[0].edge_index.tolist() == [[0, 1, 2, 3, 3], [1, 2, 1, 0, 1]]
    assert (graphs[0].edge_weight.tolist(), graphs[0].x.size(1)) == ([3, 1, 1, 1, 1], 0)


def test_gml_with_a_repeated_edge_and_labels_that_are_categories(write):
    nodes = "".join(f'node [ id {node} label "{element}" ]\n' for node, element in enumerate("COC"))
    graphs = read_graphs(write("g.gml", f"graph [\n{nodes}{'edge [ source 0 target 1 weight 2 ] ' * 2}]"))
    assert (graphs[0].x.tolist(), graphs[0].edge_weight.tolist()) == ([[1, 0], [0, 1], [1, 0]], [4, 4])


def test_attributes_are_coded_across_a_folder(tmp_path):
    for name, nodes in {"a": [("red", 1.5), ("blue", None)], "b": [("green", -2), ("red", 0)]}.items():
        graph = nx.Graph([(0, 1)])
        for node, (colour, height) in enumerate(nodes):
            graph.add_node(node, colour=colour, name=f"{name}{node}", **({} if height is None else {"height": height}))
        nx.write_graphml(graph, tmp_path / f"{name}.graphml")
    graphs = read_graphs(tmp_path)
    assert graphs.codes["x"] == [["height", None], *(["colour", c] for c in ("blue", "green", "red")), ["height", ""]]
    assert graphs._data.x.tolist() == [[1.5, 0, 0, 1, 0], [0, 1, 0, 0, 1], [-2, 0, 1, 0, 0], [0, 0, 0, 1, 0]]
    assert read_graphs(tmp_path, node_attributes="Name")._data.x.tolist() == torch.eye(4).tolist()
    with pytest.raises(ValueError, match="no node has the attribute 'size'"):
        read_graphs(tmp_path, node_attributes=["size"])
