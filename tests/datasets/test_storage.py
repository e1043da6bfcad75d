import pytest
import torch
from torch_geometric.data import Data, InMemoryDataset

from lpcaenc.datasets.splits import stratified_split
from lpcaenc.datasets.storage import FlatStorage


def random_graphs(count, generator):
    graphs = []
    for _ in range(count):
        nodes, edges = (int(torch.randint(low, 6, (), generator=generator)) for low in (1, 0))
        graphs.append(
            Data(
                x=torch.rand(nodes, 2, generator=generator),
                edge_index=torch.randint(nodes, (2, edges), generator=generator),
                edge_attr=torch.rand(edges, generator=generator),
                y=torch.rand(1, 3, generator=generator),
            )
        )
    return graphs


def storage_of(graphs):
    dataset = InMemoryDataset()
    dataset.data, dataset.slices = InMemoryDataset.collate(graphs)
    return FlatStorage.of(dataset)


def assert_same_graphs(dataset, graphs):
    torch.testing.assert_close([graph.to_dict() for graph in dataset], [graph.to_dict() for graph in graphs])


@pytest.mark.parametrize("sizes", [(5, 3, 4), (1, 1, 1), (7, 1, 2)])
def test_joining_equals_concatenating_lists(sizes):
    generator = torch.Generator().manual_seed(0)
    lists = [random_graphs(size, generator) for size in sizes]
    parts = [storage_of(graphs) for graphs in lists]
    assert_same_graphs(FlatStorage.drain(parts).to_dataset(), [graph for graphs in lists for graph in graphs])
    assert not any(part.values for part in parts)


@pytest.mark.parametrize("seed", range(5))
def test_selecting_equals_indexing_a_list(seed):
    generator = torch.Generator().manual_seed(seed)
    graphs = random_graphs(12, generator)
    positions = torch.randint(12, (9,), generator=generator)
    assert_same_graphs(storage_of(graphs).select(positions).to_dataset(), [graphs[i] for i in positions])


def test_split_is_a_stratified_partition():
    classes = torch.tensor([0] * 70 + [1] * 20 + [5] * 10)
    parts = stratified_split(classes)
    assert sorted(torch.cat(parts).tolist()) == list(range(100))
    counts = [classes[part].unique(return_counts=True)[1].tolist() for part in parts]
    assert counts == [[56, 16, 8], [7, 2, 1], [7, 2, 1]]


def test_split_never_changes():
    # Scores on the datasets without a published split are only comparable while this holds.
    _, val, test = stratified_split(torch.zeros(20))
    assert (val.tolist(), test.tolist()) == ([1, 18], [8, 19])
