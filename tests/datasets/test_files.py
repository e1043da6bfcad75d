import gzip
import json
import tempfile
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import scipy.io
import scipy.sparse
import torch
from hypothesis import given
from hypothesis import strategies as st
from rdkit import Chem
from torch_geometric.datasets import FakeDataset
from torch_geometric.utils import from_smiles

from lpcaenc import read_graphs
from lpcaenc.datasets import from_file, from_pyg, with_fold, with_targets
from lpcaenc.datasets.files import ReadOptions, read_cached, reading
from tests.samples import matrices, quick

SMILES = ["CCO", "c1ccccc1C#N", "[Na+].[Cl-]"]
TABLE = 'id,SMILES,logS\n"a, b",CCO,1.5\n#2,c1ccccc1C#N,-2\nc,[Na+].[Cl-],\n'
TABLES = {
    "clean": TABLE,
    "lower case": TABLE.replace("SMILES", "smiles"),
    "longer name": TABLE.replace("SMILES", "Canonical_Smiles"),
    "semicolons and decimal commas": TABLE.replace(",", ";").replace("a;", "a,").replace("1.5", "1,5"),
    "tabs": TABLE.replace(",", "\t").replace("a\t", "a,"),
    "Windows": "\ufeff" + TABLE.replace("\n", "\r\n"),
    "old Mac": TABLE.replace("\n", "\r"),
    "empty rows": "\n" + TABLE.replace("\n", "\n,,\n\n"),
    "comments": "# exported today\n" + TABLE.replace("-2\n", "-2\n# salts\n"),
    "title": "SMILES and solubility,,\n\n" + TABLE,
    "spaces and NA": TABLE.replace("CCO,", " CCO , ").replace("],", "],NA"),
}
EDGES = "0 1\n1 2\n2 10\n"
EDGE_LISTS = {
    "clean": EDGES,
    "commas": EDGES.replace(" ", ", "),
    "semicolons and weights": EDGES.replace(" ", ";").replace("\n", ";0,5\r\n"),
    "header": "\ufeffSource\tTarget\n" + EDGES.replace(" ", "\t"),
    "unknown header": "paper cites\n" + EDGES,
    "title and comments": "My own small graph\n\n# by hand\n" + EDGES.replace("2\n", "2  # middle\n\n"),
    "other columns": "weight,to,from\n3,1,0\n3,2,1\n3,10,2\n",
    "networkx": "0 1 {}\n1 2 {'weight': 3, 'kind': 1}\n2 10 {}\n",
    "spreadsheet": "0.0,1.0,\n1.0,2.0,\n2.0,10.0,\n,,\n",
}


@pytest.fixture
def write(tmp_path):
    def write_file(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
        return tmp_path / name

    return write_file


def dense(graph):
    matrix = np.zeros((graph.num_nodes,) * 2)
    matrix[tuple(graph.edge_index.numpy())] = 1
    return matrix


def assert_molecules(graphs):
    for graph, smiles in zip(graphs, SMILES, strict=True):
        for key in ("x", "edge_index", "edge_attr"):
            assert torch.equal(graph[key], from_smiles(smiles)[key])


@pytest.mark.parametrize("name", ["m.csv", "M.CSV.gz"])
@pytest.mark.parametrize("form", TABLES)
def test_a_table_as_people_save_it(form, name, write):
    graphs = read_graphs(write(name, TABLES[form]))
    assert_molecules(graphs)
    assert graphs.origins["id"].tolist() == ["a, b", "#2", "c"]
    dataset = with_targets(from_file("m", graphs), "LOGS")
    np.testing.assert_array_equal(dataset.graphs._data.y, [[1.5], [-2], [np.nan]])
    assert torch.cat(list(dataset.splits.values())).tolist() == [0, 1]


def test_smi_and_sdf(write):
    assert_molecules(read_graphs(write("m.smi", "# mine\nCCO ethyl alcohol\n\nc1ccccc1C#N\t2\n[Na+].[Cl-]\n")))
    assert_molecules(read_graphs(write("h.smi", "SMILES Name\nCCO a\nc1ccccc1C#N b\n[Na+].[Cl-] c\n")))
    blocks = [f"{Chem.MolToMolBlock(Chem.MolFromSmiles(s))}> <y>\n{y}\n\n$$$$\n" for y, s in enumerate(SMILES)]
    with pytest.warns(UserWarning, match="skipped 1"):
        graphs = read_graphs(write("m.sdf.gz", "".join([blocks[0], "broken\n$$$$\n", *blocks[1:]])), skip_invalid=True)
    assert_molecules(graphs)
    assert graphs.origins["y"].tolist() == ["0", "1", "2"]


@pytest.mark.parametrize("row", ["x,C1CC,1", "x,,1", "x,CC O,1", "x,CCé,1", "x,y,CC,1", "x,CC"])
def test_a_bad_row_is_named_or_skipped_and_listed(row, write):
    path = write("m.csv", TABLE.replace("\nc,", f"\n\n{row}\nc,"))
    with pytest.raises(ValueError, match=r"m\.csv, line 5: "):
        read_graphs(path)
    with pytest.warns(UserWarning, match="line 5"):
        graphs = read_graphs(path, skip_invalid=True)
    assert_molecules(graphs)
    assert (graphs.origins["line"].tolist(), graphs.skipped["line"].tolist()) == ([2, 3, 6], [5])


@pytest.mark.parametrize("form", EDGE_LISTS)
def test_an_edge_list_as_people_type_it(form, write):
    graphs = read_graphs(write("g.txt", EDGE_LISTS[form]))
    assert np.array_equal(dense(graphs[0]), nx.to_numpy_array(nx.path_graph(4)))
    assert graphs.node_names == [["0", "1", "2", "10"]]


@pytest.mark.parametrize("header", ["", "source,target\n", "u,v\n"])
@pytest.mark.parametrize("cell", ["NaN", "n/a", "3 kg", "1e3", '"1,234"'])
def test_a_word_among_numbered_nodes_is_a_name_only_on_request(header, cell, write):
    path = write("g.csv", f"{header}0,1\n1,2\n2,{cell}\n2,3\n")
    with pytest.raises(ValueError, match=f"line {3 + bool(header)}: .*named_nodes"):
        read_graphs(path, header=bool(header))
    names = read_graphs(path, header=bool(header), named_nodes=True).node_names[0]
    assert names == ["0", "1", "2", cell.strip('"'), "3"]


def test_names_direction_and_isolated_nodes(write):
    graphs = read_graphs(write("g.csv", "from,to\nNew York,Oslo\nOslo,Rome\n"), directed=True)
    assert (graphs.node_names[0], graphs[0].edge_index.tolist()) == (["New York", "Oslo", "Rome"], [[0, 1], [1, 2]])
    assert read_graphs(write("n.edges", "node1 node2\nnode2 node3\n"))[0].num_nodes == 3
    with pytest.warns(UserWarning, match="1 numbers up to 3 are in no edge"):
        assert read_graphs(write("g.edges", "0 1\n1 3\n"))[0].num_nodes == 3
    assert dense(read_graphs(write("g.edges", "0 1\n1 3\n"), num_nodes=5)[0]).sum(1).tolist() == [1, 2, 0, 1, 0]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("g.edges", "geneA geneB\np53 mdm2\nmdm2 akt\n", "line 1: .* header or an edge"),
        ("g.edges", "3 2\n0 1\n1 2\n", "line 1: .* header or an edge"),
        ("g.edges", "0 1\n1\n1 2\n", "line 2"),
        ("g.edges", "a likes b\nb likes c\n", "line 1"),
        ("g.edges", "\n", "no edges"),
        ("m.csv", "a_smiles,b_smiles\nC,C\n", "several SMILES columns"),
        ("m.csv", 'smiles,name\nC,"open\nCC,b\n', "line 2: a quotation mark"),
        ("m.csv", "mol,name,y\nCCO,a,1\nCC,b,2\n", "smiles_column"),
        ("m.xlsx", "", "set format"),
        ("g.graphml", "<graphml", "not valid GraphML"),
        ("g.g6", "Bw\n0 1\n", "line 2"),
        ("g.mtx", "%%MatrixMarket matrix coordinate pattern general\n2 3 1\n1 1\n", "square"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(name, text, cause, write):
    with pytest.raises(ValueError, match=cause):
        read_graphs(write(name, text))


@quick
@given(matrices.filter(len), st.sampled_from(["edges", "graphml", "g6", "mtx"]))
def test_any_graph_survives_each_format(matrix, suffix):
    matrix = np.triu(matrix, 1) + np.triu(matrix, 1).T if suffix == "g6" else matrix
    graph = nx.from_numpy_array(matrix, create_using=nx.Graph if suffix == "g6" else nx.DiGraph)
    writers = {"edges": nx.write_edgelist, "graphml": nx.write_graphml, "g6": nx.write_graph6}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"g.{suffix}")
        writers.get(suffix, lambda _, path: scipy.io.mmwrite(path, scipy.sparse.coo_array(matrix)))(graph, path)
        assert np.array_equal(dense(read_graphs(path, directed=True, header=False, num_nodes=len(matrix))[0]), matrix)


def test_a_folder_is_read_in_natural_order(write):
    for size in (10, 2, 3):
        path = write(f"set/g{size}.edges", "".join(f"0 {node}\n" for node in range(1, size)))
    write("set/README.md", "my graphs")
    assert [graph.num_nodes for graph in read_graphs(path.parent)] == [2, 3, 10]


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


def test_the_cache_follows_the_content_and_mends_itself(write, tmp_path, monkeypatch):
    reads, read = [], reading._read
    monkeypatch.setattr(reading, "_read", lambda *arguments: reads.append(1) or read(*arguments))

    def count_after(text):
        graphs = read_cached(write("m.csv", text), ReadOptions(), tmp_path / "cache")
        assert_molecules(graphs)
        assert len(graphs.origins) == 3
        return len(reads)

    assert [count_after(TABLE), count_after(TABLE)] == [1, 1]
    next(tmp_path.glob("cache/*/*.safetensors")).write_bytes(b"damaged")
    assert [count_after(TABLE), count_after(TABLE), count_after(TABLES["tabs"])] == [2, 2, 3]


@pytest.fixture
def molecules(write):
    rings = ["c1ccccc1", "C1CC1", "C1CCC1", "c1ccncc1", "C1CCOC1"]
    smiles = [
        "C" * length + ring for ring, count in zip(rings, (20, 8, 4, 4, 4), strict=True) for length in range(count)
    ]
    rows = [
        f'{s},{i % 2},{["Low", "high ", "low"][i % 3]},"1,{i:03}",{["Train", "valid", "test", "train"][i % 4]}'
        for i, s in enumerate(smiles)
    ]
    return from_file("m", read_graphs(write("m.csv", "\n".join(["smiles,active,level,mass,Set", *rows]))))


def test_tasks_and_splits(molecules):
    by_column = with_targets(molecules, "active", split="set")
    assert (by_column.task, by_column.splits["val"].tolist()) == ("multilabel", list(range(1, 40, 4)))
    by_scaffold = with_targets(molecules, "level", "multiclass", "scaffold")
    assert by_scaffold.output_names == ["high", "Low"]
    assert [split.tolist() for split in by_scaffold.splits.values()] == [
        [*range(28), *range(36, 40)],
        list(range(32, 36)),
        list(range(28, 32)),
    ]
    for settings, cause in [
        ((), "choose from 'active', 'level', 'mass'"),
        (("mass",), r"line 2: mass is '1,000'"),
        (("active", None, "level"), "line 2"),
    ]:
        with pytest.raises(ValueError, match=cause):
            with_targets(molecules, *settings)


def test_folds_are_stratified_and_test_each_graph_once(molecules, write):
    dataset = with_targets(molecules, "active", "multiclass")
    folds = [with_fold(dataset, fold).splits for fold in range(10)]
    assert torch.cat([fold["test"] for fold in folds]).sort().values.tolist() == list(range(40))
    for fold in folds:
        assert torch.cat(list(fold.values())).sort().values.tolist() == list(range(40))
        assert dataset.graphs._data.y[fold["test"]].tolist().count(1) == 2
    file = write("folds.json", json.dumps({"M": [{"val": [3], "test": [5, 1]}, {"val": [3], "test": [3]}]}))
    assert with_fold(dataset, 0, file=file).splits["test"].tolist() == [1, 5]
    for fold, cause in [(1, "distinct graphs"), (2, "folds 0 to 1")]:
        with pytest.raises(ValueError, match=cause):
            with_fold(dataset, fold, file=file)


def test_any_pyg_dataset_is_described():
    torch.manual_seed(0)
    dataset = from_pyg("fake", FakeDataset(30, 8, 2, num_channels=3, edge_dim=2, num_classes=2, task="graph"))
    assert (dataset.task, dataset.num_outputs, dataset.node_features.width, dataset.edge_features.width) == (
        "multiclass",
        2,
        3,
        2,
    )
    assert not from_pyg("fake", FakeDataset(1, 8, task="node")).splits


def test_numbers_in_exponent_form_are_numbers(tmp_path):
    edges = np.array([[12, 10], [10, 11], [11, 13]])
    np.savetxt(tmp_path / "saved.edges", edges)
    (tmp_path / "mixed.csv").write_text("source,target\n1.2E+01,10\n1E+01,11\n1.1E+01,13\n")
    for name in ("saved.edges", "mixed.csv"):
        assert read_graphs(tmp_path / name)[0].edge_index.tolist() == [[0, 0, 1, 1, 2, 3], [1, 2, 0, 3, 0, 1]]


@pytest.mark.parametrize("cell", ["#N/A", "#DIV/0!", "#NAME?", "#REF!"])
def test_a_spreadsheet_error_is_not_taken_for_a_comment(tmp_path, cell):
    (tmp_path / "g.csv").write_text(f"#NODES 4\nsource,target\n{cell},1\n1,2\n2,3\n3,0\n")
    with pytest.raises(ValueError, match="line 3: most lines join two whole numbers"):
        read_graphs(tmp_path / "g.csv")
    (tmp_path / "m.csv").write_text(f"smiles,y\nCCO,1\n# a note,\n{cell},2\n")
    with pytest.raises(ValueError, match="line 4"):
        read_graphs(tmp_path / "m.csv")
