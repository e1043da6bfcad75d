import json
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import accuracy_score
from torch_geometric.data import Data
from torch_geometric.utils import from_networkx

import lpcaenc
from lpcaenc import RWSE, Diffusion, LPCAFlow, models
from lpcaenc.cli import main
from lpcaenc.datasets import load_dataset, load_labelled, with_fold
from lpcaenc.training import load_checkpoint

SMALL = {"model": partial(models.MPNN, num_layers=2, width=24), "encoding": RWSE(4), "device": "cpu"}


def wheels(*sizes):
    """Hubs are class 1."""
    graphs = [from_networkx(nx.wheel_graph(size)) for size in sizes]
    return [graph.update({"y": (torch.arange(graph.num_nodes) == 0).long()}) for graph in graphs]


def masked(**masks):
    graph = from_networkx(nx.barbell_graph(10, 10))
    graph.y, thirds = (torch.arange(30) // 10 == 1).long(), torch.arange(30) % 3
    return graph.update({f"{name}_mask": thirds == part for part, name in enumerate(["train", "val", "test"])} | masks)


@pytest.fixture
def network(tmp_path, monkeypatch):
    """A table whose order is not the graph's, and that leaves out the node 0."""
    monkeypatch.chdir(tmp_path)
    graph = nx.barbell_graph(15, 15)
    Path("net.edges").write_text("".join(f"n{i} n{j}\n" for i, j in graph.edges))
    rows = [f"{'path' if 15 <= node < 30 else 'clique'},n{node}\n" for node in range(44, 0, -1)]
    Path("roles.csv").write_text("role,node\n" + "".join(rows))


def test_an_edge_list_with_labels_trains_and_predicts_alike_from_python_and_the_shell(network):
    trained = lpcaenc.train("net.edges", labels="roles.csv", epochs=20, directory="python")
    file = ["dataset=file", "dataset.path=net.edges", "cache_dir=null"]
    main(["train", *file, "dataset.node_labels=roles.csv", "training.epochs=20", "hydra.run.dir=shell"])
    torch.testing.assert_close(*(load_checkpoint(name)["model"] for name in ("python", "shell")), rtol=0, atol=0)

    written = pd.read_csv("shell/predictions.csv").set_index("name")
    assert written["true class"].dropna().to_dict() == pd.read_csv("roles.csv", index_col="node")["role"].to_dict()
    assert written["split"].isna().to_dict() == {name: name == "n0" for name in written.index}
    test, metrics = written[written["split"] == "test"], json.loads(Path("shell/metrics.json").read_text())
    assert metrics["scores"]["accuracy"]["test"] == accuracy_score(test["true class"], test["predicted class"])
    assert metrics["test"] == 1

    main(["predict", *file, "checkpoint=shell", "hydra.run.dir=again"])
    again = pd.read_csv("again/predictions.csv")
    assert again["name"].tolist() == written.index.tolist()
    for found in (again, trained.predict("net.edges")):
        np.testing.assert_allclose(found["probability path"], written["probability path"], atol=1e-5)
    assert trained.embed("net.edges").shape == (45, 64)


@pytest.mark.parametrize("name", ["GPS", "GRIT", "GTe", "MPNN", "GraphiT", "Transformer", "NeighbourTransformer"])
def test_every_model_learns_the_nodes_of_many_graphs(name):
    graphs, encoding = wheels(*range(6, 16)), [RWSE(4), Diffusion()] if name == "GraphiT" else LPCAFlow()
    model = partial(getattr(models, name), num_layers=1, width=32, head="mlp")
    trained = lpcaenc.train(graphs, model=model, encoding=encoding, epochs=30, batch_size=4, learning_rate=0.01)
    assert trained.result.predictions.groupby("graph")["split"].nunique().eq(1).all()
    assert trained.result.history["val"].iloc[-1] == 1
    found = trained.predict([graphs[5], graphs[0]])
    assert found[["graph", "node"]].to_numpy().tolist() == [[0, i] for i in range(11)] + [[1, i] for i in range(6)]
    assert found["probability 1"].nlargest(2).index.sort_values().tolist() == [0, 11]


def test_only_the_labels_of_the_training_mask_reach_the_weights(tmp_path):
    graph, changed = masked(), masked()
    changed.y = graph.y.where(graph.train_mask, 1 - graph.y)
    for name, one in (("a", graph), ("b", changed)):
        result = lpcaenc.train([one], epochs=3, directory=tmp_path / name, **SMALL).result
    torch.testing.assert_close(*(load_checkpoint(tmp_path / name)["model"] for name in "ab"), rtol=0, atol=0)
    assert result.predictions["split"].tolist() == ["train", "val", "test"] * 10


def test_masks_may_be_several_or_partial_and_labels_missing():
    nodes = torch.arange(30)
    two = torch.stack([nodes % 3 == 0, nodes % 6 == 0], dim=1)
    assert load_labelled([masked(train_mask=two)], split_seed=1).node_splits["train"].tolist() == [0, 6, 12, 18, 24]
    graph = masked(val_mask=None, test_mask=None)
    graph.y[:3] = -1
    dataset = load_labelled([graph])
    assert dataset.output_names == ["0", "1"]
    assert [len(part) for part in dataset.node_splits.values()] == [9, 9, 9]
    assert sorted(torch.cat(list(dataset.node_splits.values())).tolist()) == list(range(3, 30))


def test_a_lone_graph_without_masks_gets_enough_steps_for_a_regression():
    graph = from_networkx(nx.barabasi_albert_graph(60, 2, seed=0))
    graph.y = 1000.0 * graph.edge_index[0].bincount()
    result = lpcaenc.train([graph], **SMALL).result
    assert (result.metric, len(result.history)) == ("mae", 200)
    assert result.predictions["split"].value_counts().to_dict() == {"train": 48, "val": 6, "test": 6}
    assert result.test < 0.2 * graph.y.std()


@pytest.mark.parametrize(
    ("masks", "options", "cause"),
    [
        ({"val_mask": torch.ones(30, dtype=torch.bool)}, {}, "20 nodes of graphs are in more than one"),
        ({"val_mask": torch.zeros(30, dtype=torch.bool)}, {}, "the val split of graphs has no nodes"),
        ({"val_mask": torch.arange(30)}, {}, "val_mask of graph 0 must be"),
        ({}, {"split_seed": 1}, "the masks hold 1 split"),
        ({}, {"split": "scaffold"}, "split must be random"),
    ],
)
def test_masks_that_make_no_split_are_refused(masks, options, cause):
    with pytest.raises(ValueError, match=cause):
        lpcaenc.train([masked(**masks)], **options)


def test_folds_are_made_of_graphs():
    assert with_fold(load_labelled(wheels(*range(5, 17))), 0, 3).splits["test"].numel() == 4
    with pytest.raises(ValueError, match="split by nodes"):
        with_fold(load_labelled([masked()]), 0)


def test_a_row_of_targets_stays_with_its_graph():
    graphs = [Data(edge_index=torch.tensor([[0], [1]]), y=torch.randn(1, 2), num_nodes=2) for _ in range(10)]
    assert not load_labelled(graphs).per_node


@pytest.mark.parametrize(
    ("text", "options", "names", "targets"),
    [
        ("# departments\n3 10\n1 20\n2 10\n", {}, ["10", "20"], [1, 0, 0, -1]),
        (",id,club,split\n0,4.0,a,test\n1,1,b,train\n2,2,a,val\n", {"split": "split"}, ["a", "b"], [1, 0, -1, 0]),
        ("who;age\n1;3\n2;5\n3;\n4;7\n", {"task": "regression"}, ["age"], [3, 5, np.nan, 7]),
    ],
)
def test_tables_of_node_labels_are_read_as_people_write_them(text, options, names, targets, tmp_path):
    (tmp_path / "labels.txt").write_text(text)
    dataset = load_labelled([nx.path_graph([1, 2, 3, 4])], node_labels=tmp_path / "labels.txt", **options)
    assert dataset.output_names == names
    np.testing.assert_array_equal(dataset.graphs[0].y.flatten(), targets)
    if "split" in options:
        assert [part.tolist() for part in dataset.node_splits.values()] == [[0], [1], [3]]


def test_a_folders_nodes_are_found_by_file_and_name(tmp_path):
    (tmp_path / "a.edges").write_text("x y\ny z\n")
    (tmp_path / "b.edges").write_text("y x\nx w\n")
    (tmp_path / "kinds.csv").write_text("file,node,kind\nb,x,p\na.edges,x,q\na,z,p\n")
    dataset = load_labelled(tmp_path, node_labels=tmp_path / "kinds.csv", header=False)
    assert [graph.y.tolist() for graph in dataset.graphs] == [[1, -1, 0], [-1, 0, -1]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("node,kind\n0,a\n1,b\n99,a\n", r"name no node of the graph: '99 \(line 4\)'"),
        ("node,kind\n0,a\n1,b\n0,a\n", "line 4: the node '0' already has a row"),
        ("node,club\n0,a\n1,b\n2,a\n", "'club' is also a node feature"),
        ("0,a,1\n1,b,1\n", "needs a header"),
        ("", "a row for each node"),
    ],
)
def test_a_bad_table_of_node_labels_is_refused(text, cause, tmp_path):
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(ValueError, match=cause):
        load_labelled([nx.karate_club_graph()], labels=tmp_path / "labels.csv")


def test_a_pyg_dataset_trains_from_the_shell_and_is_reported(tmp_path):
    karate = ["dataset=pyg", "dataset.source._target_=torch_geometric.datasets.KarateClub", "cache_dir=null"]
    main(["train", *karate, "model=plain_gcn", "encoding=none", "training.epochs=3", f"hydra.run.dir={tmp_path}/run"])
    main(["predict", *karate, f"checkpoint={tmp_path}/run", f"hydra.run.dir={tmp_path}/new"])
    trained, new = (pd.read_csv(tmp_path / name / "predictions.csv") for name in ("run", "new"))
    assert trained["split"].value_counts().to_dict() == {"train": 4, "val": 15, "test": 15}
    pd.testing.assert_frame_equal(new, trained[new.columns])
    main(["report", str(tmp_path)])
    assert (tmp_path / "report" / "train-roc-on-the-test-split.pdf").exists()


@pytest.mark.parametrize(
    ("name", "classes", "sizes"), [("cora", 7, [140, 500, 1000]), ("citeseer", 6, [120, 500, 1000])]
)
def test_the_citation_graphs_have_their_public_splits(name, classes, sizes, unpack_real_data):
    dataset = load_dataset(name, unpack_real_data("planetoid"))
    assert (dataset.num_outputs, [len(part) for part in dataset.node_splits.values()]) == (classes, sizes)
    assert dataset.graphs[0].y[dataset.node_splits["train"]].bincount().tolist() == [20] * classes
