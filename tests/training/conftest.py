import networkx as nx
import pytest
import torch
from torch_geometric.utils import from_networkx

from lpcaenc.datasets import FeatureSpec, GraphDataset
from lpcaenc.datasets.splits import consecutive_splits
from lpcaenc.models import GPS, Inputs
from tests.samples import as_dataset

TARGETS = {
    "regression": (1, lambda x: x.float().mean().view(1, 1)),
    "multiclass": (2, lambda x: (x.float().mean() > 1).long().view(1)),
    "multilabel": (3, lambda x: (x.flatten().bincount(minlength=3) * 3 > len(x)).float().view(1, 3)),
}


@pytest.fixture
def make_dataset():
    """Small trees whose targets follow from their node labels."""

    def make(task="regression"):
        generator, graphs = torch.Generator().manual_seed(0), []
        num_outputs, target = TARGETS[task]
        for seed in range(130):
            graph = from_networkx(nx.random_labeled_tree(3 + seed % 9, seed=seed))
            graph.x = torch.randint(3, (graph.num_nodes, 1), generator=generator)
            graph.y = target(graph.x)
            graphs.append(graph)
        splits, features = consecutive_splits([90, 21, 19]), FeatureSpec.categorical(3)
        return GraphDataset("trees", as_dataset(graphs), splits, task, num_outputs, features, FeatureSpec())

    return make


@pytest.fixture
def make_model():
    def make(dataset, **settings):
        torch.manual_seed(0)
        return GPS(Inputs(dataset.node_features), dataset.num_outputs, num_layers=1, width=16, **settings)

    return make
