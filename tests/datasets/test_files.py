"""Tables of molecules and edge lists."""

from itertools import pairwise

import networkx as nx
import numpy as np
import pytest
import torch
from rdkit import Chem
from torch_geometric.utils import from_smiles
from torch_geometric.utils.smiles import x_map

from lpcaenc import read_graphs
from lpcaenc.datasets import from_file, with_targets
from lpcaenc.datasets.files import ReadOptions, molecules, progress, read_cached, reading, text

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
    "PubChem": TABLE.replace("logS\n", "logS\nRESULT_TYPE,,FLOAT\nRESULT_DESCR,,In water\n"),
    "joined files": TABLE.replace("\nc,", "\nid,SMILES,logS\nc,"),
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
    "pandas index": ",u,v\n0,0,1\n1,1,2\n2,2,10\n",
    "pandas index and no names": ",0,1\n0,0,1\n1,1,2\n2,2,10\n",
    "pandas index read and saved again": "Unnamed: 0,u,v\n0,0,1\n1,1,2\n2,2,10\n",
    "R write.csv": '"","V1","V2"\n"1",0,1\n"2",1,2\n"3",2,10\n',
    "R write.table": '"V1" "V2"\n"1" 0 1\n"2" 1 2\n"3" 2 10\n',
    "SNAP": "# Nodes: 4 Edges: 3\n# FromNodeId\tToNodeId\n" + EDGES.replace(" ", "\t"),
    "KONECT with times": "% sym positive\n% 3 4 4\n" + EDGES.replace("\n", " 1 1700000000\n"),
    "an edge commented out": EDGES + "#10 0\n",
    "aligned": "  0    1\n  1\t2 \n  2   10\n",
    "decimal commas": EDGES.replace("\n", " 0,5\n"),
    "spreadsheet": "0.0,1.0,\n1.0,2.0,\n2.0,10.0,\n,,\n",
}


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
    assert read_graphs(write("none.edges", "# no edges\n"), num_nodes=2, header=True)[0].num_nodes == 2
    with pytest.warns(UserWarning, match="1 numbers up to 3 are in no edge"):
        assert read_graphs(write("g.edges", "0 1\n1 3\n"))[0].num_nodes == 3
    assert dense(read_graphs(write("g.edges", "0 1\n1 3\n"), num_nodes=5)[0]).sum(1).tolist() == [1, 2, 0, 1, 0]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("g.edges", "geneA geneB\np53 mdm2\nmdm2 akt\n", "line 1: .* header or an edge"),
        ("g.edges", "3 2\n0 1\n1 2\n", "line 1: .* header or an edge"),
        ("g.edges", "0 1\n1\n1 2\n", "line 2"),
        ("g.edges", "a likes b\nb likes c\n", "line 1"),
        ("g.edges", "\n", "no edges"),
        ("g.csv", "when,a,b\n5,1,2\n6,2,3\n", "'when', 'a', 'b'; name or number the two columns"),
        ("g.csv", "a,b,start,end\n1,2,50,60\n", "name or number the two columns"),
        ("g.csv", "source,from,to\nweb,1,2\n", "name or number the two columns"),
        ("g.txt", "V1 V2\n1 7 8\n2 8 9\n3 9 7\n", "row index or a node"),
        ("g.csv", "0,7,8\n1,8,9\n2,9,7\n", "row index or a node"),
        ("g.csv", "source,target\nsource,a\na,target\n", "header or an edge"),
        ("g.tsv", "u\tv\n\t1\n1\t2\n2\t3\n", "line 2"),
        ("g.edges", "a b\n#b c\nc a\n", "line 2: .* a comment or an edge"),
        ("g.edges", "0 1\n1 2\x002\n", "line 2: .*NUL"),
        ("g.edges", b"a b\nb caf\xe9\n", "line 2: .*UTF-8"),
        ("m.csv", "CCCl,0.5\nc1ccncc1,1.5\nCCBr,2\n", "column 1 .* holds SMILES"),
        ("m.csv", 'smiles,name\nC,"open\nCC,b\nCCC,"again\n', "line 2: a quotation mark"),
        ("m.smi", "C" * 10_001, "line 1: .*the limit is 10,000"),
        ("g.s6", ":~~~~~~~~\n", "claims"),
        ("g.net", "*Vertices 2\n1 New York\n", "in quotes"),
        ("g.net", "*Vertices 2\n*Edges\n1 3\n", "'1 3' is not two of its 2 vertices"),
        ("g.mtx", "%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 0,5\n", "line 3"),
        ("m.csv", "a_smiles,b_smiles\nC,C\n", "several SMILES columns"),
        ("m.csv", 'smiles,name\nC,"open\nCC,b\n', "line 2: a quotation mark"),
        ("m.csv", "mol,name,y\nCCO,a,1\nCC,b,2\n", "smiles_column"),
        ("m.xlsx", "", "set format"),
        ("g.graphml", "<graphml", "not valid GraphML"),
        ("g.g6", "Bw\n0 1\n", "line 2"),
        ("g.mtx", "%%MatrixMarket matrix coordinate pattern general\n2 3 1\n1 1\n", "square"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_is_wrong_or_ambiguous_is_named(name, content, cause, write):
    with pytest.raises(ValueError, match=cause):
        read_graphs(write(name, content))


def test_a_folder_is_read_in_natural_order(write):
    for size in (10, 2, 3):
        path = write(f"set/g{size}.edges", "".join(f"0 {node}\n" for node in range(1, size)))
    write("set/README.md", "my graphs")
    assert [graph.num_nodes for graph in read_graphs(path.parent)] == [2, 3, 10]


def test_the_cache_follows_the_content_and_mends_itself(write, tmp_path, monkeypatch):
    reads, read = [], reading._read
    monkeypatch.setattr(reading, "_read", lambda *arguments: reads.append(1) or read(*arguments))

    def count_after(content):
        graphs = read_cached(write("m.csv", content), ReadOptions(), tmp_path / "cache")
        assert_molecules(graphs)
        assert len(graphs.origins) == 3
        return len(reads)

    assert [count_after(TABLE), count_after(TABLE)] == [1, 1]
    next(tmp_path.glob("cache/*/*.safetensors")).write_bytes(b"damaged")
    assert [count_after(TABLE), count_after(TABLE), count_after(TABLES["tabs"])] == [2, 2, 3]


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


@pytest.mark.parametrize("header", [None, True])
def test_a_header_written_as_a_comment(header, write):
    path = write("g.tsv", "#node1\tnode2\tid1\tid2\tscore\np53\tmdm2\t7\t8\t0.5\nmdm2\takt\t8\t9\t0.25\n")
    assert read_graphs(path, header=header).node_names == [["p53", "mdm2", "akt"]]
    assert read_graphs(write("h.edges", "#u v\n5 6\n6 7\n"), header=header).node_names == [["5", "6", "7"]]


def test_names_that_start_like_comments(write):
    assert read_graphs(write("g.csv", "from,to\n#tea,milk\n# a note\nmilk,%fat\n")).node_names == [
        ["#tea", "milk", "%fat"]
    ]
    assert read_graphs(write("g.edges", "#tea #cake\n#cake milk\nmilk #tea\n"))[0].num_edges == 6
    assert read_graphs(write("h.edges", "a b\n#b c\nc a\n"), named_nodes=True)[0].num_edges == 6


@pytest.mark.parametrize("longest", [17, 3000])
def test_long_names_that_differ_in_one_letter_stay_apart(longest, write):
    names = ["n" * place + "é" + "n" * (17 - place) for place in range(17)] + ["n" * longest]
    graphs = read_graphs(write("g.csv", "from,to\n" + "".join(f"{a} ,{b}\n" for a, b in pairwise(names))))
    assert graphs.node_names == [names]
    assert np.array_equal(dense(graphs[0]), nx.to_numpy_array(nx.path_graph(18)))


def test_names_that_look_alike(write):
    assert read_graphs(write("g.csv", "from,to\nSão Paulo,Rio\nRio,Sa\u0303o\xa0Paulo\n"))[0].num_nodes == 2
    with pytest.warns(UserWarning, match="'Rio', 'RIO.'"):
        assert read_graphs(write("g.csv", "from,to\nLima,Rio\nRIO.,Lima\n"))[0].num_nodes == 3


def test_chosen_columns(write):
    path = write("g.csv", "when,a,b,w,kind\n5,1,2,0.5,road\n6,2,3,2,rail\n")
    for columns in [{"source": "A", "target": "b", "weight": "w"}, {"source": 2, "target": 3, "weight": 4}]:
        graphs = read_graphs(path, directed=True, edge_attributes=["kind", "when"], **columns)
        assert (graphs[0].edge_index.tolist(), graphs[0].edge_weight.tolist()) == ([[0, 1], [1, 2]], [0.5, 2])
        assert graphs.codes["edge_attr"] == [["when", None], ["kind", "rail"], ["kind", "road"]]
        assert graphs[0].edge_attr.tolist() == [[5, 0, 1], [6, 1, 0]]
    with pytest.raises(ValueError, match="no single column 'c'"):
        read_graphs(path, source="a", target="c")


def test_the_sides_of_a_bipartite_graph_stay_apart(write):
    graphs = read_graphs(write("g.edges", "% bip unweighted\n1 2\n2 1\n3 1\n"))
    assert graphs.node_names == [["left 1", "left 2", "left 3", "right 1", "right 2"]]
    assert graphs[0].edge_index.tolist() == [[0, 1, 2, 3, 3, 4], [4, 3, 3, 1, 2, 0]]


@pytest.mark.parametrize("first", [2**53, 2**63 - 2, 2**64, 10**30])
@pytest.mark.parametrize("other", ["-5", "5.0"])
def test_large_numbers_stay_apart(first, other, write):
    graphs = read_graphs(write("g.edges", f"{first} {first + 1}\n{first + 2} {first + 1}\n{other} {first}\n"))
    assert graphs.node_names == [[other.removesuffix(".0"), *(str(first + step) for step in range(3))]]


@pytest.mark.parametrize(
    ("lines", "weights"),
    [
        ("0 1 2\n0 1 0.5\n1 0 1\n1 1 7\n", [3.5, 3.5, 7]),
        ("0 1 2\n1 0 2\n1 1 7\n", [2, 2, 7]),  # already listed both ways
        ("0 1 {'cost': 9}\n1 1 {'weight': np.float64(0.25), 'cost': 9}\n", [1, 1, 0.25]),
    ],
)
def test_weights_of_a_repeated_edge_add_up(lines, weights, write):
    graph = read_graphs(write("g.edges", lines))[0]
    assert (graph.edge_index.tolist(), graph.edge_weight.tolist()) == ([[0, 1, 1], [1, 0, 1]], weights)
    assert (graph.edge_weight.dtype, graph.edge_attr) == (torch.float32, None)


@pytest.mark.parametrize("weight", ["-1", "nan", "inf", "1e39"])
@pytest.mark.parametrize(
    ("name", "lines", "place"),
    [
        ("g.csv", "source,target,Weight\n\n1,2,1\n2,3,W\n", "line 4"),
        ("g.edges", "# mine\n1 2 1\n2 3 W\n", "line 3"),
        ("g.mtx", "%%MatrixMarket matrix coordinate real symmetric\n%\n3 3 2\n2 1 1\n3 2 W\n", "line 5"),
        (
            "g.gml",
            "graph [ node [ id 1 ] node [ id 2 ] node [ id 3 ] "
            'edge [ source 1 target 2 ] edge [ source 2 target 3 weight "W" ] ]',
            "from 2 to 3",
        ),
    ],
)
def test_a_bad_weight_is_named_or_ignored(name, lines, place, weight, write):
    path = write(name, lines.replace(",W\n", f",{weight}\n").replace(" W", f" {weight}").replace('"W"', f'"{weight}"'))
    with pytest.raises(ValueError, match=f"{place}: the weight .* weight=False"):
        read_graphs(path)
    graph = read_graphs(path, weight=False)[0]
    assert (graph.num_edges, graph.edge_weight, graph.edge_attr) == (4, None, None)


def test_smi_files_of_other_writers(write):
    assert read_graphs(write("c.smi", "CCO;a;1\nCC;b;2\n")).origins["name"].tolist() == ["a", "b"]
    written = read_graphs(write("w.smi", 'SMILES Name \nCCO ethyl alcohol\nCC\nC 5" gas, dry\n'))
    assert written.origins["Name"].tolist() == ["ethyl alcohol", "", '5" gas, dry']
    in_a_cell = read_graphs(write("x.csv", 'smiles\n"CCC |^1:0,2|"\n'))[0]
    assert in_a_cell.x[:, 5].tolist() == [1, 0, 1]
    for lines in ("CCC |^1:0,2| two radicals\n", "smiles name y\nCCC |^1:0,2| radicals 1\n"):
        assert torch.equal(read_graphs(write("x.smi", lines))[0].x, in_a_cell.x)


def test_values_that_pyg_has_no_code_for(write):
    dataset = from_file("m", read_graphs(write("m.smi", "[Os+8]\n[C-6]\nCl[Pd@SP2](Cl)(N)N\n")))
    other_charge = len(x_map["formal_charge"])
    assert [graph.x[0, 3] for graph in dataset.graphs[:2]] == [other_charge] * 2
    assert x_map["hybridization"][dataset.graphs[2].x[1, 6]] == "OTHER"
    assert (dataset.graphs._data.x < torch.tensor(dataset.node_features.vocab_sizes)).all()


def test_two_columns_of_molecules_keep_their_names(write):
    graphs = read_graphs(write("m.csv", "SMILES,made\nCC,CCCC\n"), smiles_column="made")
    assert (graphs[0].num_nodes, graphs.origins["SMILES"][0], graphs.origins["made"][0]) == (4, "CC", "CCCC")


def test_long_cells_and_line_breaks_in_cells(write):
    note = "x" * 300_000
    graphs = read_graphs(write("m.csv", f'smiles,note\nC,"{note}"\nCC,"a\n\n# ""b"", c"\nCCC,{note}\n'))
    assert graphs.origins["note"].tolist() == [note, 'a\n\n# "b", c', note]
    assert graphs.origins["line"].tolist() == [2, 3, 6]


def test_a_byte_of_another_encoding_spoils_only_its_letter(write):
    block = Chem.MolToMolBlock(Chem.MolFromSmiles("CCO")).encode()
    graphs = read_graphs(write("m.sdf", block + b"> <by>\nM\xfcller\n\n$$$$\n" + block + b"$$$$\n"))
    assert (graphs.origins["by"][0], graphs.origins["line"].tolist()) == ("M\ufffdller", [1, block.count(b"\n") + 5])


@pytest.mark.parametrize("name", ["g.edges", "g.edges.gz"])
def test_a_file_past_the_limit_is_refused(name, write, monkeypatch):
    monkeypatch.setattr(text, "MOST_BYTES", 400)
    assert read_graphs(write(name, "0 1\n" * 100))[0].num_edges == 2
    with pytest.raises(ValueError, match="more than 400 bytes"):
        read_graphs(write(name, "0 1\n" * 101))


def test_several_processes_give_the_same_molecules_and_show_progress(write, monkeypatch, capsys):
    monkeypatch.setattr(molecules, "_MOLECULES_PER_CHUNK", 1)
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    path = write("m.smi", "\n".join([SMILES[0], "C1C", *SMILES[1:]]))
    for shown in (True, False):
        with pytest.warns(UserWarning, match="line 2"):
            assert_molecules(read_graphs(path, skip_invalid=True, progress=shown))
        assert ("0/4" in capsys.readouterr().err) == shown
