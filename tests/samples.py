"""Small graphs for the tests."""

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import settings
from hypothesis import strategies as st
from torch_geometric.data import Data, InMemoryDataset

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no GPU.")
on_cuda = [pytest.param("cuda", backend, marks=needs_cuda) for backend in ("triton", "torch")]
everywhere = pytest.mark.parametrize(("device", "backend"), [("cpu", "numba"), ("cpu", "torch"), *on_cuda])
quick = settings(max_examples=30, deadline=None, derandomize=True, database=None)


def random_matrix(n, seed=0, density=0.15):
    """A directed graph with self-loops."""
    return (np.random.default_rng(seed).random((n, n)) < density).astype(float)


def tree(n, seed=0):
    return nx.to_numpy_array(nx.random_labeled_tree(n, seed=seed))


def as_data(matrix):
    return Data(x=torch.arange(len(matrix))[:, None], edge_index=torch.from_numpy(np.argwhere(matrix).T.copy()))


def as_dataset(graphs, transform=None):
    dataset = InMemoryDataset(transform=transform)
    dataset._data, dataset.slices = dataset.collate(graphs)
    return dataset


matrices = st.builds(random_matrix, st.integers(0, 40), st.integers(0, 999), st.sampled_from([0, 0.05, 0.2, 0.6, 1]))
collections = st.lists(matrices, max_size=8)
