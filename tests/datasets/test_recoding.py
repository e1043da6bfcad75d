"""New graphs get the features that a model was trained on."""

import json

import networkx as nx
import pytest
import torch

from lpcaenc import read_graphs
from lpcaenc.datasets import FeatureSpec, load_for_model, load_graphs
from lpcaenc.datasets.dataset import MOLECULE_FEATURES


def like(trained, graphs, **options):
    codes = json.loads(json.dumps(trained.codes))
    return load_for_model(graphs, codes, trained.node_features, trained.edge_features, **options)


def coloured(*colours, **values):
    graph = nx.path_graph(len(colours))
    for node, colour in enumerate(colours):
        graph.add_node(node, colour=colour, **values)
    return graph


def test_tu_labels_keep_the_codes_of_training(write_tu):
    def folder(name, *labels):
        lines = "".join(f"{label}\n" for label in labels)
        return write_tu(name, A="1, 2\n", graph_indicator="1\n" * len(labels), node_labels=lines)

    trained = load_graphs(folder("all", 1, 2, 5))
    for graphs in (folder("some", 5, 2), read_graphs(folder("some", 5, 2))):
        assert like(trained, graphs).graphs[0].x.tolist() == [[0, 0, 1], [0, 1, 0]]
    with pytest.raises(ValueError, match=r"graph 0 \(new\) has '6' for the node attribute 'label'.* '1', '2', '5'"):
        like(trained, folder("new", 2, 5, 6))


def test_attributes_are_matched_by_name():
    trained = load_graphs([coloured("red", "blue", height=1.5)])
    assert like(trained, [coloured("red", age=3, height=2)]).graphs[0].x.tolist() == [[2, 0, 1]]
    assert like(trained, list(trained.graphs)).graphs[0].x.tolist() == [[1.5, 0, 1], [1.5, 1, 0]]
    for graphs, cause in [
        ([coloured("red")], "no node has the attribute 'height'"),
        ([coloured("red", height=1), coloured("red")], "graph 1 .* has no value for the node attribute 'height'"),
        ([coloured("red", height="tall")], "'tall' .* trained on numbers"),
        (["CCO"], "node features"),
    ]:
        with pytest.raises(ValueError, match=cause):
            like(trained, graphs)


def test_a_selection_keeps_its_own_rows(write):
    graphs = read_graphs(write("m.smi", "C a\nCC b\nCCC c\n"))
    chosen = like(load_graphs(["CCO"]), graphs[[2, 0]])
    assert ([graph.num_nodes for graph in chosen.graphs], chosen.file.origins["name"].tolist()) == ([3, 1], ["c", "a"])


def test_edges_are_read_as_in_training(write):
    plain, weighted = write("p.edges", "0 1\n"), write("w.edges", "0 1 2.5\n")
    assert like(load_graphs(plain, directed=True), plain).graphs[0].num_edges == 1
    assert like(load_graphs(plain), write("n.edges", "0 1 -2\n")).graphs[0].edge_weight is None
    assert like(load_graphs(weighted), weighted).graphs[0].edge_weight.tolist() == [2.5, 2.5]
    with pytest.raises(ValueError, match="trained on weighted edges"):
        like(load_graphs(weighted), plain)
    assert like(load_graphs(weighted), plain, weight=False).graphs[0].num_edges == 2


def test_a_model_with_the_codes_of_pyg_is_not_given_others(write):
    path = write("m.smi", "CC\n[Os+8]\nCCC\n")
    with pytest.raises(ValueError, match="line 2: the model has no code"):
        load_for_model(path, None, *MOLECULE_FEATURES)
    with pytest.warns(UserWarning, match="line 2"):
        dataset = load_for_model(path, None, MOLECULE_FEATURES[0], FeatureSpec(), skip_invalid=True)
    assert (dataset.file.origins["line"].tolist(), dataset.file.skipped["line"].tolist()) == ([1, 3], [2])
    assert torch.equal(dataset.graphs[1].x, read_graphs(path)[2].x)
