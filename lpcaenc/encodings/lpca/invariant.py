"""LPCAInv: what the factors of LPCA-sim say about a graph, whatever their rotation."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np
import torch

from lpcaenc.encodings.base import Encoding, Features
from lpcaenc.factorize import SOLVER_VERSION, Solution, solve_at_scales
from lpcaenc.graphs import GraphBatch, GraphSet, Run

_CHANNELS = 4


@dataclass(frozen=True)
class LPCAInv(Encoding):
    """Rotation-invariant node and pair features of LPCA-sim at full rank and several γ.

    At each γ it minimises the objective of :class:`LPCASim`, unbounded, with Λ replaced by ``n Λ / tr Λ + ridge · I``.
    With L and R centred over the nodes, ``Z = L Rᵀ`` and ``G = L Lᵀ + R Rᵀ`` then depend on the graph alone. The pair
    (i, j) is encoded as its entries of Z, G, Z Zᵀ and Z G. Node i is encoded as the pair (i, i) and its bias: the
    product of its centred row of L with the mean row of R.

    Args:
        gammas: The scales. A small γ reconstructs the graph, and a large one keeps only its strongest patterns.
            Each gives 5 columns and 4 channels. Default (0.05, 0.2, 0.5).
        k: The highest rank. ``None`` gives each graph its number of nodes or a little more; below about two thirds
            of that, the features depend on the seed. Default ``None``.
        ridge: The weight of the plain squared norm beside the similarity term. Default 1.
        all_pairs: Keep the features of all n² pairs, in float16, and not only those of the edges. Default true.
        normalize: Scale each node's centred rows of L and R together to unit length first. Default false.
        max_steps: The most steps spent on one graph at one γ. Default 5000.
    """

    max_nodes: ClassVar[int] = 3_000
    is_on_edges_alone: ClassVar[bool] = True
    version: ClassVar[int] = SOLVER_VERSION

    gammas: Sequence[float] = (0.05, 0.2, 0.5)
    _: KW_ONLY
    k: int | None = None
    ridge: float = 1.0
    all_pairs: bool = True
    normalize: bool = False
    max_steps: int = 5000

    def __post_init__(self) -> None:
        self._check_numbers("gammas")
        if self.k is not None:
            self._check_integer("k")
        self._check_number("ridge")
        self._check_flag("all_pairs")
        self._check_flag("normalize")
        self._check_integer("max_steps")

    @property
    def bytes_per_pair(self) -> int:
        return 2 * _CHANNELS * len(self.gammas) * self.all_pairs

    def cost(self, num_nodes: np.ndarray) -> np.ndarray:
        return num_nodes**2 * np.minimum(num_nodes, self.k or math.inf) / 8 * len(self.gammas)

    def compute(self, graphs: GraphSet, run: Run) -> Features:
        scales, count = len(self.gammas), len(graphs)
        nodes = np.empty((graphs.total_nodes, (_CHANNELS + 1) * scales), dtype=np.float32)
        rows = (graphs.pair_ptr if self.all_pairs else graphs.edge_ptr)[-1]
        links = np.empty((rows, _CHANNELS * scales), dtype=np.float16)
        stats = {"steps": np.zeros(count, dtype=np.int64), "converged": np.ones(count, dtype=bool)}

        def store(batch: GraphBatch, alone: GraphBatch, solutions: list[Solution]) -> None:
            of_nodes, of_pairs = zip(*(self._invariants(alone, one, run.device) for one in solutions), strict=True)
            batch.write_nodes(nodes, torch.cat(of_nodes, dim=2))
            (batch.write_pairs if self.all_pairs else batch.write_edges)(links, torch.cat(of_pairs, dim=3))
            stats["steps"][batch.indices] = sum(one.steps for one in solutions)
            stats["converged"][batch.indices] = np.all([one.converged for one in solutions], axis=0)

        backend = solve_at_scales(
            graphs,
            self.gammas,
            run,
            store,
            8 * _CHANNELS * scales,
            ridge=self.ridge,
            most_rank=self.k,
            max_steps=self.max_steps,
        )
        if self.all_pairs:
            return Features(nodes, pairs=links, stats=stats, backend=backend)
        return Features(nodes, edges=links, stats=stats | {"num_edges": graphs.num_edges}, backend=backend)

    def _invariants(self, batch: GraphBatch, solution: Solution, device: torch.device) -> tuple[torch.Tensor, ...]:
        factors, mask = batch.read_nodes(solution.factors, device), batch.mask(device)[:, :, None]
        mean = factors.sum(1, keepdim=True) / mask.sum(1, keepdim=True)
        centred = (factors - mean) * mask
        if self.normalize:
            # A row that is zero but for the solver's error must not be blown up.
            centred /= centred.norm(dim=2, keepdim=True).clamp(min=0.1)
        left, right = centred.tensor_split(2, dim=2)
        logits, gram = left @ right.mT, centred @ centred.mT
        pairs = torch.stack([logits, gram, logits @ logits.mT, logits @ gram], dim=3)
        bias = left @ mean.tensor_split(2, dim=2)[1].mT
        largest = torch.finfo(torch.float16).max
        return torch.cat([pairs.diagonal(dim1=1, dim2=2).mT, bias], dim=2), pairs.clamp(-largest, largest).half()
