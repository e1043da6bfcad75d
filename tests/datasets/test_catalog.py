from pathlib import Path

import pytest
import torch
from rdkit import Chem, RDConfig
from rdkit.Chem import Crippen
from rdkit.Contrib.SA_Score import sascorer
from torch_geometric.datasets import ZINC, GNNBenchmarkDataset, LRGBDataset, TUDataset
from torch_geometric.loader import DataLoader

from lpcaenc.datasets import load_dataset
from lpcaenc.datasets.nci5k import penalised_logp


def assert_matches_description(dataset):
    assert torch.equal(torch.cat(list(dataset.splits.values())), torch.arange(len(dataset.graphs)))
    assert list(dataset.splits) == ["train", "val", "test"]
    for key, spec in [("x", dataset.node_features), ("edge_attr", dataset.edge_features)]:
        values = getattr(dataset.graphs, key, None)
        if spec.width == 0:
            assert values is None
            continue
        assert values.size(1) == spec.width
        assert values.dtype == (torch.long if spec.vocab_sizes else torch.float32)
        if spec.vocab_sizes:
            assert (values.amax(0) < torch.tensor(spec.vocab_sizes)).all()
    y = next(iter(DataLoader(dataset.graphs, batch_size=4))).y
    expected = ((4,), torch.long) if dataset.task == "multiclass" else ((4, dataset.num_outputs), torch.float32)
    assert (y.shape, y.dtype) == expected


@pytest.mark.parametrize(
    ("name", "packed", "open_split"),
    [
        ("zinc", "zinc", lambda root, split: ZINC(root / "ZINC", subset=True, split=split)),
        ("peptides_func", "peptides", lambda root, split: LRGBDataset(root / "LRGB", "Peptides-func", split)),
        ("cifar10", "cifar10", lambda root, split: GNNBenchmarkDataset(root / "GNNBenchmark", "CIFAR10", split)),
    ],
)
def test_published_splits_equal_pygs(name, packed, open_split, unpack_real_data):
    root = unpack_real_data(packed)
    dataset = load_dataset(name, root)
    assert_matches_description(dataset)
    for split, positions in dataset.splits.items():
        reference = open_split(root, split)
        assert len(positions) == len(reference)
        for i in (0, len(reference) // 2, len(reference) - 1):
            ours, theirs = dataset.graphs[int(positions[i])], reference[i]
            assert torch.equal(ours.x, torch.cat([theirs.x, theirs.pos], 1) if name == "cifar10" else theirs.x)
            for key in ("edge_index", "edge_attr", "y"):
                assert torch.equal(ours[key].flatten(), theirs[key].flatten())


@pytest.mark.parametrize("tu_name", ["MUTAG", "PTC_MR", "PROTEINS", "NCI1", "Mutagenicity"])
def test_tu_graphs_trace_back_to_their_files(tu_name, unpack_real_data):
    root = unpack_real_data("tu")
    dataset, reference = load_dataset(tu_name.lower(), root), TUDataset(root / "TU", tu_name)
    assert_matches_description(dataset)
    assert sorted(dataset.source_positions.tolist()) == list(range(len(reference)))
    assert torch.equal(dataset.graphs.y, reference.y[dataset.source_positions])
    for i in range(0, len(reference), 37):
        ours, theirs = dataset.graphs[i], reference[int(dataset.source_positions[i])]
        assert torch.equal(ours.edge_index, theirs.edge_index)
        assert theirs.x.gather(1, ours.x).all()


def test_nci5k_traces_back_to_its_lines(nci5k_dir):
    dataset = load_dataset("nci5k", nci5k_dir)
    assert_matches_description(dataset)
    lines = Path(RDConfig.RDDataDir, "NCI", "first_5K.smi").read_text().splitlines()
    molecules = [Chem.MolFromSmiles(line) for line in lines]
    assert sorted(dataset.source_positions.tolist()) == [i for i, molecule in enumerate(molecules) if molecule]
    assert dataset.graphs.y.isfinite().all()
    for i in range(0, len(dataset.graphs), 250):
        graph, molecule = dataset.graphs[i], molecules[dataset.source_positions[i]]
        assert graph.x[:, 0].tolist() == [atom.GetAtomicNum() for atom in molecule.GetAtoms()]
        assert graph.num_edges == 2 * molecule.GetNumBonds()
        assert graph.y.item() == pytest.approx(penalised_logp(molecule), abs=1e-5)


@pytest.mark.parametrize(("smiles", "ring_penalty"), [("CCO", 0), ("c1ccccc1", 0), ("C1CCCCCCCC1C1CC1", 3)])
def test_penalised_logp(smiles, ring_penalty):
    molecule = Chem.MolFromSmiles(smiles)
    expected = Crippen.MolLogP(molecule) - sascorer.calculateScore(molecule) - ring_penalty
    assert penalised_logp(molecule) == pytest.approx(expected)
