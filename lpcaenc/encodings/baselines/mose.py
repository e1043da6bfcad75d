"""Motif structural encoding: homomorphism counts at each node."""

from dataclasses import KW_ONLY, dataclass
from math import lcm
from typing import ClassVar

import torch

from lpcaenc.encodings.base import Encoding, Features
from lpcaenc.graphs import GraphSet, Run

from .dense import dense_node_features, symmetrised
from .homomorphisms import count_homomorphisms
from .patterns import FAMILIES, family_columns

# What counting the largest family holds at once.
_MATRICES = 60


@dataclass(frozen=True)
class MoSE(Encoding):
    """The number of homomorphisms from each of some rooted patterns into the symmetrised graph, at each node.

    Args:
        patterns: The family, one of

            - ``"spasm_cycles"``: the 36 quotients of the 7- and 8-cycle that are not trees, then 6 columns that
              add up over the nodes to the numbers of cycles of length 3 to 8. The default.
            - ``"spasm"``: all 43 quotients of the 7- and 8-cycle.
            - ``"connected"``: the 30 connected graphs on 2 to 5 vertices.
            - ``"connected_c6"``: those and the 6-cycle.
        log: Replace a count by its base-10 logarithm, and a zero count by −1. The cycle columns can be negative,
            and stay as they are. Default false.
    """

    max_nodes: ClassVar[int] = 4_000
    is_on_edges_alone: ClassVar[bool] = True

    patterns: str = "spasm_cycles"
    _: KW_ONLY
    log: bool = False

    def __post_init__(self) -> None:
        if self.patterns not in FAMILIES:
            raise self._refusal("patterns", f"one of {', '.join(FAMILIES)}")
        self._check_flag("log")

    def compute(self, graphs: GraphSet, run: Run) -> Features:
        columns = family_columns(self.patterns)
        patterns = list(dict.fromkeys(pattern for column in columns for pattern in column))
        # Whole-number weights cancel exactly, so a node far from any cycle gets no rounding noise.
        denominator = lcm(*(weight.denominator for column in columns for weight in column.values()))
        numerators = [[int(column.get(pattern, 0) * denominator) for column in columns] for pattern in patterns]
        weights = torch.tensor(numerators, dtype=torch.float64, device=run.device)
        is_count = weights.sum(dim=0).eq(denominator) & weights.count_nonzero(dim=0).eq(1)

        def count(adjacency: torch.Tensor) -> torch.Tensor:
            values = count_homomorphisms(symmetrised(adjacency), patterns) @ weights / denominator
            return torch.where(is_count, values.log10().clamp_(min=-1), values) if self.log else values

        return Features(dense_node_features(graphs, run, count, width=len(columns), matrices=_MATRICES))
