"""What the usual libraries write is read back the same, and damaged files give graphs or clear errors."""

import random
import tempfile
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from rdkit import Chem, RDConfig, rdBase
from torch_geometric.utils import from_rdmol

from lpcaenc import read_graphs
from tests.samples import quick

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
DAMAGED_COPIES = 30
few = settings(quick, max_examples=15)
NAMES = [lambda node: 10 * node + 3, lambda node: f"n{node}", lambda node: f"Dr. Ö {node}, jr"]
WRITERS = {"graphml": nx.write_graphml, "gml": nx.write_gml, "gexf": nx.write_gexf, "net": nx.write_pajek}
NCI = Path(RDConfig.RDDataDir, "NCI", "first_5K.smi").read_text().split()[::2]
STEREO = ["C/C=C/[C@H](N)Cl", "C/C=C\\[C@@H](O)F", "[CH2]C", "N->[Fe+2]"]


@st.composite
def graphs(draw, names=NAMES):
    """A graph with self-loops, attributes and perhaps weights. It has a triangle, so that names recur."""
    seed, size = draw(st.integers(0, 999)), draw(st.integers(3, 12))
    graph, pick = nx.gnp_random_graph(size, 0.3, seed, directed=draw(st.booleans())), random.Random(seed)
    graph.add_edges_from([(0, 1), (1, 2), (2, 0), (size - 1, size - 1)])
    for node in graph:
        graph.add_node(node, height=pick.uniform(-5, 5), colour=pick.choice(["red", "dark blue"]))
    if draw(st.booleans()):
        nx.set_edge_attributes(graph, {edge: pick.uniform(0.01, 9) for edge in graph.edges}, "weight")
    return nx.relabel_nodes(graph, draw(st.sampled_from(names)))


def read_back(name, write, **options):
    with tempfile.TemporaryDirectory() as folder:
        write(str(path := Path(folder, name)))
        return read_graphs(path, **options)


def assert_same_edges(read, graph, names=None):
    by_name = {str(node): node for node in graph}
    order = [by_name[name] for name in names or read.node_names[0]]
    assert set(order) >= {node for node in graph if graph.degree(node)}
    matrix = np.zeros((len(order),) * 2)
    np.add.at(matrix, tuple(read[0].edge_index.numpy()), np.asarray(read[0].get("edge_weight", 1)))
    np.testing.assert_allclose(matrix, nx.to_numpy_array(graph, order), rtol=1e-6)


@settings(quick, max_examples=60)
@given(graphs(), st.sampled_from(",;\t| "), st.booleans(), st.sampled_from([0, 1, 2]), st.booleans(), st.booleans())
def test_edge_lists_of_pandas(graph, separator, index, quoting, usual_names, european):
    table = nx.to_pandas_edgelist(graph, *(("source", "target") if usual_names else ("u", "v")))
    style = {"decimal": ",", "lineterminator": "\r\n", "encoding": "utf-8-sig"} if european else {}
    write = partial(table.to_csv, sep=separator, index=index, quoting=quoting, **style)
    try:
        read = read_back("g.csv.gz", write, directed=graph.is_directed())
    except ValueError as error:
        read = str(error)
    if isinstance(read, str):  # Nothing tells the header "u,v" from an edge between two names.
        assert "set header" in read
        assert not usual_names
        read = read_back("g.csv.gz", write, directed=graph.is_directed(), header=True)
    assert_same_edges(read, graph)


@quick
@given(graphs(NAMES[:2]), st.sampled_from(" ,\t"), st.sampled_from([True, ["weight"]]))
def test_edge_lists_of_networkx(graph, delimiter, data):
    write = partial(nx.write_edgelist, graph, delimiter=delimiter, data=data)
    assert_same_edges(read_back("g.edgelist", write, directed=graph.is_directed()), graph)


@pytest.mark.parametrize("suffix", WRITERS)
@few
@given(graph=graphs())
def test_graph_formats_of_networkx(suffix, graph):
    read = read_back(f"g.{suffix}", partial(WRITERS[suffix], graph))
    assert read.node_names == [list(map(str, graph))]
    assert_same_edges(read, graph)
    expected = pd.get_dummies(pd.DataFrame(values for _, values in graph.nodes(data=True))).to_numpy(np.float32)
    # NetworkX writes no numbers to a Pajek file.
    np.testing.assert_array_equal(read[0].x, expected[:, 1:] if suffix == "net" else expected)
    assert read[0].edge_attr is None


@few
@given(graphs(NAMES[:1]), st.sampled_from([nx.write_graph6, nx.write_sparse6]), st.booleans())
def test_graph6_of_networkx(graph, write, header):
    graph = nx.Graph(edge for edge in graph.edges if edge[0] != edge[1])
    graph = nx.convert_node_labels_to_integers(graph)
    assert_same_edges(read_back("g.g6", partial(write, graph, header=header)), graph, list(map(str, graph)))


@few
@given(graphs(), st.sampled_from([np.asarray, scipy.sparse.coo_array]))
def test_matrices_of_scipy(graph, form):
    write = partial(scipy.io.mmwrite, a=form(nx.to_numpy_array(graph)), comment="mine")
    assert_same_edges(read_back("g.mtx", write), graph, list(map(str, graph)))


def write_molecules(molecules, style, path):
    if style == "pandas":
        return pd.DataFrame({"y": 0.5, "SMILES": map(Chem.MolToSmiles, molecules)}).to_csv(path)
    writer = Chem.SDWriter(path) if path.endswith("sdf") else Chem.SmilesWriter(path, style[0], includeHeader=style[1])
    if style == "V3000":
        writer.SetForceV3000(True)
    for molecule in molecules:
        molecule.SetProp("_Name", "my molecule")
        writer.write(molecule)
    return writer.close()


@pytest.mark.parametrize(
    ("suffix", "style"),
    [
        ("csv", "pandas"),
        ("sdf", "V2000"),
        ("sdf", "V3000"),
        *(("smi", (one, h)) for one in " \t," for h in (True, False)),
    ],
)
@settings(quick, max_examples=6)
@given(smiles=st.lists(st.sampled_from(NCI) | st.sampled_from(STEREO), min_size=1, max_size=6))
def test_molecules_of_rdkit(suffix, style, smiles):
    with rdBase.BlockLogs(), tempfile.TemporaryDirectory() as folder:
        molecules = [Chem.MolFromSmiles("CO"), *filter(None, map(Chem.MolFromSmiles, smiles))]
        write_molecules(molecules, style, path := f"{folder}/m.{suffix}")
        as_written = map(Chem.MolFromSmiles, map(Chem.MolToSmiles, molecules))
        for ours, molecule in zip(
            read_graphs(path), Chem.SDMolSupplier(path) if suffix == "sdf" else as_written, strict=True
        ):
            theirs = from_rdmol(molecule)
            assert all(torch.equal(ours[key], theirs[key]) for key in ("x", "edge_index", "edge_attr"))


def write_samples(folder):
    """Return what to read, and the files of it to damage."""
    graph = nx.Graph([("a", "b", {"weight": 2.5}), ("b", "c", {"weight": 1.0}), ("c", "a", {"weight": 4.0})])
    nx.set_node_attributes(graph, {"a": 1.5, "b": 2.0, "c": -1.0}, "height")
    for suffix, write in (WRITERS | {"edges": nx.write_edgelist, "s6": nx.write_sparse6}).items():
        write(graph, folder / f"g.{suffix}")
    scipy.io.mmwrite(folder / "g.mtx", nx.to_scipy_sparse_array(graph))
    nx.to_pandas_edgelist(graph).to_csv(folder / "g.csv", quoting=2)
    for name, style in [("m.sdf", "V2000"), ("m.smi", (" ", True)), ("m.csv", "pandas")]:
        write_molecules([Chem.MolFromSmiles(one) for one in STEREO], style, str(folder / name))
    texts = {"n.txt": "# mine\nu\tv\n1\t2\n2\t3\n3\t1\n", "w.el": "1 2 0.5\n2 3 1\n3 1 2\n"}
    texts |= {"tu/T_A.txt": "1, 2\n2, 1\n3, 4\n", "tu/T_graph_indicator.txt": "1\n1\n2\n2\n"}
    texts |= {"tu/T_node_labels.txt": "1\n2\n1\n3\n", "tu/T_graph_labels.txt": "0\n1\n"}
    texts |= {"tu/T_edge_attributes.txt": "0.5, 1\n0.5, 1\n2, 3\n", "ogb/edge.csv": "0,1\n1,2\n0,1\n"}
    texts |= {"ogb/num-node-list.csv": "3\n2\n", "ogb/num-edge-list.csv": "2\n1\n", "ogb/graph-label.csv": "0,1\n,1\n"}
    for name, text in (texts | {"ogb/edge-feat.csv": "1,0\n2,0\n0,1\n"}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return [(path, sorted(path.iterdir()) if path.is_dir() else [path]) for path in sorted(folder.iterdir())]


def damaged(content, pick):
    pieces = [*(bytes([byte]) for byte in b'"\n\t ,;#%-.019<>[]{}*|\0\xff'), b"", b"nan", b"1e99", b"9" * 25, b"\n\n"]
    for _ in range(pick.randint(1, 3)):
        start, lines = pick.randrange(len(content) + 1), content.splitlines(keepends=True) or [b""]
        line = pick.randrange(len(lines))
        spliced = content[:start] + pick.choice(pieces) + content[start + pick.choice([0, 1, 1, 5]) :]
        relined = b"".join(lines[:line] + pick.choices(lines, k=pick.choice([0, 2])) + lines[line + 1 :])
        content = pick.choice([spliced, spliced, spliced, relined, content[:start]])
    return content


def test_damaged_files_give_graphs_or_clear_errors(tmp_path):
    pick, messages = random.Random(0), []
    for path, files in write_samples(tmp_path):
        for file in pick.choices(files, k=DAMAGED_COPIES):
            content = file.read_bytes()
            file.write_bytes(damaged(content, pick))
            try:
                for graph in read_graphs(path):
                    assert graph.validate()
                    assert all(values.isfinite().all() for _, values in graph)
            except ValueError as error:
                messages.append((path.name, str(error)))
            file.write_bytes(content)
    assert len(messages) > DAMAGED_COPIES
    assert [message for name, message in messages if name not in message] == []
