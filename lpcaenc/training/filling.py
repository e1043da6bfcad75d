"""Batches that all have one shape, because a last graph of filler makes up the difference."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch_geometric.data import Data

from lpcaenc.models.attention.filled import Filler
from lpcaenc.training.store import GraphStore

NO_GRAPH = -1
# The shape holds the largest of this many random batches, so that about one batch in as many does not fit.
_SAMPLES = 500


class Filling:
    """The shape for batches of up to ``batch_size`` of some graphs. The filler's targets are ``missing``."""

    def __init__(self, store: GraphStore, graphs: np.ndarray, batch_size: int, missing: float) -> None:
        self.store, self.batch_size, self._missing = store, min(batch_size, len(graphs)), missing
        self.largest, pairs = int(store.node_counts[graphs].max()), store.level_of(store.node_counts**2)
        generator = np.random.default_rng(0)
        samples = np.stack([generator.choice(graphs, self.batch_size, replace=False) for _ in range(_SAMPLES)])
        self.example = samples[0]
        self.totals: list[int] = []
        for level in store.levels:
            total, is_per_graph = int(level.lengths[samples].sum(1).max()) + 1, (level.lengths == 1).all()
            while not is_per_graph and total in (*self.totals, self.batch_size + 1):
                total += 1
            self.totals.append(total)
        self.pairs = next(total for total, level in zip(self.totals, store.levels, strict=True) if level is pairs)

    def fits(self, indices: np.ndarray) -> bool:
        """Tell whether these graphs leave room for filler, and have the two rows that batch norm needs."""
        levels = zip(self.store.levels, self.totals, strict=True)
        return all(2 <= level.lengths[indices].sum() < total for level, total in levels)

    def batch(self, indices: Tensor) -> Data:
        """Gather the ``batch_size`` graphs at ``indices``, which may end in ``NO_GRAPH``, and the filler."""
        spans, real_rows, exists = [], {}, indices != NO_GRAPH
        for level, total in zip(self.store.levels, self.totals, strict=True):
            spans.append(functional.pad(level.spans[:, indices] * exists, (0, 1)))
            real_rows[total] = spans[-1][1].sum()
            spans[-1][1, -1:] = total - real_rows[total]
        batch = self.store.collate(spans, self.totals)
        batch.filler = Filler(real_rows, self.pairs, self.largest)

        def rows_past_real(total: int) -> Tensor:
            return torch.arange(total, device=indices.device) - real_rows[total]

        is_filler = rows_past_real(len(batch.y)) >= 0
        batch.y = batch.y.masked_fill(is_filler.view(-1, *[1] * (batch.y.dim() - 1)), self._missing)
        # Loops on all of the filler's nodes in turn, since a GPU is slow to sum many edges into one node.
        edges, nodes = rows_past_real(batch.edge_index.size(1)), real_rows[batch.num_nodes]
        batch.edge_index = batch.edge_index.where(edges < 0, nodes + edges % (batch.num_nodes - nodes))
        return batch
