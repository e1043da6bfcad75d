import pytest
import torch
from torch_geometric.data import Data

from lpcaenc.datasets import FeatureSpec
from lpcaenc.models import Embedding, Inputs


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def make_graph():
    """A random directed graph with everything that `make_inputs` describes."""

    def make(n, density=0.3, dtype=torch.float32):
        edge_index = ((torch.rand(n, n) < density) & ~torch.eye(n, dtype=torch.bool)).nonzero().T
        pairs = torch.randn(n, n, 3, dtype=dtype)
        return Data(
            x=torch.randint(5, (n, 2)),
            edge_index=edge_index,
            edge_attr=torch.randint(4, (edge_index.size(1), 1)),
            pe=torch.randn(n, 6, dtype=dtype),
            pe_edge=pairs[edge_index[0], edge_index[1]],
            pe_pair=pairs.flatten(end_dim=1),
        )

    return make


@pytest.fixture
def make_inputs():
    def make(width=6, channels=3, **embedding):
        features = FeatureSpec.categorical(5, 5), FeatureSpec.categorical(4)
        return Inputs(*features, width, channels, Embedding(**{"width": 4} | embedding))

    return make
