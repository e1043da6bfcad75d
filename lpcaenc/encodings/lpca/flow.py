"""LPCAFlow: what the first steps of LPCA's descent say about a graph, with the effective resistance."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np

from lpcaenc.encodings.base import Encoding, Features
from lpcaenc.factorize.flow import Flow, flow_features
from lpcaenc.graphs import GraphSet, Run

_MOST_STEPS = 100


@dataclass(frozen=True, kw_only=True)
class FlowEncoding(Encoding):
    """An encoding whose pair features are cheap enough to compute for each training batch."""

    is_on_edges_alone: ClassVar[bool] = True

    all_pairs: bool = True

    def __post_init__(self) -> None:
        self._check_flag("all_pairs")

    @property
    @abstractmethod
    def flow(self) -> Flow: ...

    @property
    def bytes_per_pair(self) -> int:
        return 2 * self.flow.channels * self.all_pairs

    def cost(self, num_nodes: np.ndarray) -> np.ndarray:
        return num_nodes**3 / 64

    def compute(self, graphs: GraphSet, run: Run) -> Features:
        nodes, links, backend = flow_features(graphs, self.flow, run)
        if self.all_pairs:
            return Features(nodes, pairs=links, backend=backend)
        return Features(nodes, edges=links, stats={"num_edges": graphs.num_edges}, backend=backend)


@dataclass(frozen=True)
class LPCAFlow(FlowEncoding):
    """Node and pair features from the first steps of gradient descent on LPCA's objective, started at L = I, R = 0.

    That start treats all nodes alike, so the features depend on neither the seed nor the order of the nodes. At each
    snapshot, with ``Z = L Rᵀ`` and ``G = L Lᵀ + R Rᵀ``, the pair (i, j) gets its entries of Z, G, Z Zᵀ and Z G. Node i
    gets those of (i, i) and the sum of its row of Z. The features of :class:`Resistance` come last. No value exceeds 20
    in size.

    Args:
        snapshots: The steps after which features are taken. Each gives 5 columns and 4 channels. Default (2, 3, 4).
        gamma: The weight of the factors' squared norm. ``"auto"``, the default, is 0.1 on molecules and grows with the
            mean degree.
        momentum: The share of the last step that is added to the next. Default 0.5.
        resistance: Add the 2 columns and 2 channels of :class:`Resistance`. Default true.
        all_pairs: Keep the features of all n² pairs, in float16, and not only those of the edges. Default true.

    Example:
        >>> import networkx, lpcaenc
        >>> result = lpcaenc.encode([networkx.cycle_graph(6)], lpcaenc.LPCAFlow())
        >>> tuple(result[0].shape), tuple(result.pairs(0).shape)
        ((6, 17), (6, 6, 14))
    """

    snapshots: Sequence[int] = (2, 3, 4)
    _: KW_ONLY
    gamma: float | str = "auto"
    momentum: float = 0.5
    resistance: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_numbers("snapshots")
        steps = tuple(sorted({int(step) for step in self.snapshots}))
        if steps != self.snapshots or steps[-1] > _MOST_STEPS:
            raise self._refusal("snapshots", f"rising whole numbers from 1 to {_MOST_STEPS}")
        object.__setattr__(self, "snapshots", steps)
        self._check_number("gamma", allow_zero=True, allow_auto=True)
        self._check_number("momentum", allow_zero=True)
        if self.momentum >= 1:
            raise self._refusal("momentum", "less than 1")
        self._check_flag("resistance")

    @property
    def flow(self) -> Flow:
        gamma = None if self.gamma == "auto" else float(self.gamma)
        return Flow(tuple(self.snapshots), gamma, self.momentum, self.resistance, self.all_pairs)


@dataclass(frozen=True, kw_only=True)
class Resistance(FlowEncoding):
    """The effective resistance r of the symmetrised graph (Velingker et al., 2023, "Affinity-Aware Graph Networks").

    The pair (i, j) gets ``log(1 + r_ij)`` and ``ring_ij = 6 A_ij (1 − r_ij)``, which is 0 on a bridge and 6 / m on a
    lone ring of m edges. Node i gets the sum of its ring values, compressed to stay below 20, and their maximum.

    Args:
        all_pairs: Keep the features of all n² pairs, in float16, and not only those of the edges. Default true.
    """

    @property
    def flow(self) -> Flow:
        return Flow((), 0.0, 0.0, True, self.all_pairs)
