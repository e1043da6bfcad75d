"""Targets, tables of labels and splits."""

import json
from collections import defaultdict

import networkx as nx
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles
from torch_geometric.data import Data
from torch_geometric.datasets import FakeDataset

from lpcaenc import read_graphs
from lpcaenc.datasets import from_file, from_pyg, load_labelled, with_fold, with_targets
from lpcaenc.datasets.splits import balanced_scaffold_split, scaffold_split, stratified_split
from tests.conftest import UNPACK_SCRIPT
from tests.samples import quick

BBBP = UNPACK_SCRIPT.parent / "files" / "bbbp.csv.gz"
groupings = st.lists(st.integers(0, 30), min_size=1, max_size=120)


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
    assert from_pyg("fake", FakeDataset(1, 8, task="node")).per_node


@pytest.fixture
def table(write):
    def write_table(**columns):
        rows = pd.DataFrame({name: (cells * 30)[:30] for name, cells in columns.items()})
        return write("t.csv", rows.assign(smiles=["C" * (row + 1) for row in range(30)]).to_csv(index=False))

    return write_table


def test_a_target_is_only_chosen_where_nothing_else_could_be_one(table):
    with pytest.raises(ValueError, match="choose from 'toxic', 'mass'"):
        load_labelled(table(toxic=["Yes", "no"], mass=[1.5, 2, 3]))
    others = {"note": [f"batch {row}" for row in range(30)], "unit": ["mg"], "set": ["train", "test"], "mol_id": [1, 2]}
    dataset = load_labelled(table(toxic=["Yes", "no"], **others))
    assert (dataset.output_names, dataset.graphs._data.y[:2].tolist()) == (["toxic"], [[1], [0]])


@pytest.mark.parametrize(
    ("cells", "task", "names", "values"),
    [
        (["mild", "None", "severe", "NA"], None, ["mild", "None", "severe"], [0, 1, 2, -1]),
        (["-", "+", "++", ""], "multiclass", ["+", "++", "-"], [2, 0, 1, -1]),
        (["yes", "no", "none", "yes"], None, ["no", "none", "yes"], [2, 0, 1, 2]),
        (["1", "2", "-", "none"], "multiclass", ["1", "2"], [0, 1, -1, -1]),
        (["-1", "+1", "1", "-1"], None, ["y"], [0, 1, 1, 0]),
    ],
)
def test_what_is_a_class_and_what_is_missing(cells, task, names, values, table):
    dataset = load_labelled(table(y=cells), task=task)
    assert (dataset.output_names, dataset.graphs._data.y.flatten()[:4].tolist()) == (names, values)


def pairs(**attributes):
    edge_index = torch.tensor([[0, 1], [1, 0]])
    return [Data(edge_index=edge_index, **{k: v[i % len(v)] for k, v in attributes.items()}) for i in range(30)]


@pytest.mark.parametrize(("y", "names"), [([-1, 1], ["-1", "1"]), ([3, 10], ["3", "10"]), ([-1.0, 1.0], ["y"])])
def test_no_class_of_a_pyg_dataset_is_lost(y, names):
    dataset = load_labelled(pairs(x=[torch.ones(2)], y=y))
    assert (dataset.output_names, dataset.graphs._data.y.flatten().tolist()) == (names, [0, 1] * 15)
    assert sum(map(len, dataset.splits.values())) == 30


def test_atomic_numbers_and_weights_of_a_pyg_dataset_are_kept():
    graphs = pairs(z=[torch.tensor([6, 8])], pos=[torch.rand(2, 3)], edge_weight=[torch.tensor([2, 3])], y=[0.5, 2.0])
    dataset = load_labelled(graphs)
    assert (dataset.graphs[0].x.tolist(), dataset.node_features.vocab_sizes) == ([[6], [8]], (119,))
    assert dataset.graphs[0].edge_weight.tolist() == [2, 3]
    assert load_labelled(graphs, weight=False).graphs[0].edge_weight is None


def test_networkx_graphs_bring_their_targets():
    dataset = load_labelled([nx.Graph([(0, 1)], size=size / 2) for size in range(10)])
    assert (dataset.output_names, dataset.graphs._data.y[3].item()) == (["size"], 1.5)


def test_copies_of_a_molecule_share_a_split_and_a_fold(write):
    spellings = [one for size in range(1, 21) for one in ("C" * size + "O", "O" + "C" * size, "[OH]" + "C" * size)]
    path = write(
        "m.csv",
        "smiles,y,set\n" + "".join(f"{s},{i},{['train', 'val', 'test'][i % 3]}\n" for i, s in enumerate(spellings)),
    )
    from_data = load_labelled(pairs(x=[torch.ones(2)], y=[0.5, 2.0, 3.0], smiles=spellings))
    for dataset in (
        load_labelled(path),
        load_labelled(path, split_seed=1),
        with_fold(load_labelled(path), 2),
        from_data,
    ):
        sizes = [len(part) for part in dataset.splits.values()]
        assert sizes == [sum(sizes) * share // 10 for share in (8, 1, 1)]
        assert [3 * len((part // 3).unique()) for part in dataset.splits.values()] == sizes
    with pytest.warns(UserWarning, match="20 test molecules are also training molecules"):
        load_labelled(path, split="set")


@quick
@given(groupings, st.integers(0, 9))
def test_each_split_keeps_groups_whole(keys, seed):
    by_copies = stratified_split(torch.arange(len(keys)) % 2, seed, torch.tensor(keys))
    for parts in (by_copies, scaffold_split(keys), balanced_scaffold_split(keys, seed)):
        assert torch.cat(parts).sort().values.tolist() == list(range(len(keys)))
        assert sum(len({keys[item] for item in part}) for part in parts) == len(set(keys))


@pytest.mark.parametrize("split", ["scaffold", "set"])
def test_a_seed_without_effect_is_refused(split, molecules):
    with pytest.raises(ValueError, match="split_seed has no effect"):
        with_targets(molecules, "active", split=split, split_seed=1)


def test_a_balanced_split_trains_on_the_large_scaffolds():
    keys = ["large"] * 30 + ["medium"] * 6 + [str(item // 2) for item in range(64)]
    first, second = (balanced_scaffold_split(keys, seed) for seed in (0, 1))
    assert [len(part) for part in first] == [80, 10, 10]
    assert first[0][:36].tolist() == second[0][:36].tolist() == list(range(36))
    assert first[2].tolist() != second[2].tolist()


@pytest.mark.skipif(not BBBP.exists(), reason="The real datasets are not available.")
@pytest.mark.filterwarnings("ignore:skipped")
def test_the_scaffold_splits_of_bbbp_have_both_classes():
    graphs = read_graphs(BBBP, skip_invalid=True)
    groups, expected = defaultdict(list), ([], [], [])
    for row, smiles in enumerate(graphs.origins["smiles"]):
        groups[MurckoScaffoldSmiles(smiles, includeChirality=False)].append(row)
    for group in sorted(groups.values(), key=lambda rows: (-len(rows), -rows[0])):
        train, val = len(expected[0]) + len(group), len(expected[1])
        expected[0 if train <= 0.8 * len(graphs) else 1 if train + val <= 0.9 * len(graphs) else 2].extend(group)
    deepchem, balanced = (load_labelled(graphs, "p_np", split=split) for split in ("scaffold", "scaffold_balanced"))
    assert [part.tolist() for part in deepchem.splits.values()] == [sorted(part) for part in expected]
    for part in (*deepchem.splits.values(), *balanced.splits.values()):
        assert deepchem.graphs._data.y[part].unique().tolist() == [0, 1]


@pytest.fixture
def folder(write):
    return [write(f"graphs/{name}.edges", "0 1\n") for name in ("1", "2", "Café")][-1].parent


@pytest.mark.parametrize(
    "lines",
    [
        "file,y\nCafé.edges,30\n1.edges,10\n2.edges,20\n",
        "My labels\n\ny;Graph\n10;1\n20;2\n30;CAFE\u0301\n",
        ",which,y\n0,C:\\data\\Café.edges,30\n1,graphs/2.edges,20\n2,1,10\n",
    ],
)
def test_labels_are_joined_by_file_name(lines, folder, write):
    dataset = load_labelled(folder, labels=write("graphs/mine.csv", lines))
    assert (dataset.output_names, dataset.graphs._data.y.flatten().tolist()) == (["y"], [10, 20, 30])


def test_rows_and_files_without_a_partner_are_named(folder, write):
    labels = write("labels.csv", "file,y\n2,20\n3,30\n1,10\n")
    cause = r"no graph file: '3 \(line 3\)'; these files have no row: 'Café.edges'"
    with pytest.raises(ValueError, match=cause):
        load_labelled(folder, labels=labels)
    with pytest.warns(UserWarning, match=cause):
        dataset = load_labelled(folder, labels=labels, skip_invalid=True)
    assert torch.cat(list(dataset.splits.values())).tolist() == [0, 1]
    for lines, cause in [
        ("1,10\n2,20\n", "line 1: .* needs a header"),
        ("file,y\n1,10\n1.edges,20\n", "line 3: 1.edges already has a row"),
        ("file,y\n1,10\n2,2 kg\nCafé,30\n", "labels.csv, line 3: y is '2 kg'"),
    ]:
        with pytest.raises(ValueError, match=cause):
            load_labelled(folder, labels=write("labels.csv", lines))
