"""The settings and constants that both forms of the flow share."""

from dataclasses import dataclass

import numpy as np

from lpcaenc.graphs import GraphBatch

#: A value x becomes asinh(x / scale), for Z, G, Z Zᵀ, Z G and the row sums of Z. The values of molecules stay in its
#: linear range, and those of hubs, which reach millions, are compressed.
SCALES = (10.0, 20.0, 200.0, 200.0, 40.0)
#: No feature is larger.
LARGEST = 20.0
#: Added to the Laplacian's diagonal. It keeps the resistance between two components finite.
LEAK = 1e-4
#: An edge on a lone ring of this many edges gets a ring value of 1.
RING = 6.0


@dataclass(frozen=True)
class Flow:
    """What to compute. ``gamma=None`` takes γ from each graph's mean degree."""

    snapshots: tuple[int, ...]
    gamma: float | None
    momentum: float
    resistance: bool
    all_pairs: bool

    @property
    def width(self) -> int:
        return 5 * len(self.snapshots) + 2 * self.resistance

    @property
    def channels(self) -> int:
        return 4 * len(self.snapshots) + 2 * self.resistance

    def biases_and_gammas(self, batch: GraphBatch) -> np.ndarray:
        """Return b and γ, ``[2, graphs]``."""
        n, ones = batch.num_nodes, batch.graphs.num_edges[batch.indices]
        gammas = np.clip(0.04 * ones / n, 0.1, 1.0) if self.gamma is None else np.full(len(n), self.gamma)
        return np.stack([np.log((ones + 1) / (n**2 + 1 - ones)), gammas]).astype(np.float32)
