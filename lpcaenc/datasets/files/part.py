"""What the reader of each format returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from .cells import to_numbers


@dataclass
class Part:
    """Some consecutive graphs of a file. Their nodes are numbered through, and edges may repeat.

    Attributes:
        num_nodes: ``[graphs]``.
        edges: ``[2, edges]``.
        lines: Where each graph starts in the file, counted from 1.
        weights: One for each edge.
        attributes: Under ``x`` and ``edge_attr``, named values of each node or edge, which are still to be coded.
        features: Under the same keys, matrices that are ready as they are.
        columns: Text that came with each graph, such as the other cells of its row.
        node_names: For each graph, the names of its nodes.
        skipped: The line of each record that could not be read, and why.
        smiles_column: Which of ``columns`` holds the SMILES, if the graphs are molecules.
    """

    num_nodes: np.ndarray
    edges: np.ndarray
    lines: Sequence[int] | np.ndarray = (1,)
    weights: np.ndarray | None = None
    attributes: dict[str, dict[str, Any]] = field(default_factory=dict)
    features: dict[str, np.ndarray] = field(default_factory=dict)
    columns: dict[str, Any] = field(default_factory=dict)
    node_names: list[list[str]] | None = None
    skipped: list[tuple[int, str]] = field(default_factory=list)
    smiles_column: str | None = None

    @classmethod
    def failures(cls, skipped: list[tuple[int, str]]) -> Self:
        return cls(np.empty(0, dtype=np.int64), np.empty((2, 0), dtype=np.int64), (), skipped=skipped)

    def both_ways(self) -> Self:
        """Add the reverse of each edge that is no self-loop."""
        others = np.flatnonzero(self.edges[0] != self.edges[1])

        def extended(values: Any) -> np.ndarray:
            return np.concatenate([values, values[others]])

        attributes, features = dict(self.attributes), dict(self.features)
        attributes["edge_attr"] = {name: extended(one) for name, one in attributes.get("edge_attr", {}).items()}
        if "edge_attr" in features:
            features["edge_attr"] = extended(features["edge_attr"])
        edges = np.hstack([self.edges, self.edges[::-1].take(others, axis=1)])
        weights = None if self.weights is None else extended(self.weights)
        return replace(self, edges=edges, weights=weights, attributes=attributes, features=features)


def checked_weights(cells: pd.Series | np.ndarray, place: Callable[[int], str]) -> np.ndarray:
    """Return the weights as numbers, or name the ``place`` of the first that is none."""
    cells = pd.Series(cells)
    weights = to_numbers(cells)
    for edge in np.flatnonzero(~((weights >= 0) & (weights <= np.finfo(np.float32).max)))[:1]:
        raise ValueError(
            f"{place(edge)}: the weight {str(cells.iloc[edge])[:80]!r} is not a finite number of at least 0; "
            "correct it, or ignore the weights with weight=False (dataset.weight_column=false)"
        )
    return weights
