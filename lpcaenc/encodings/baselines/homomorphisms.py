"""Rooted homomorphism counts on a padded batch of symmetric adjacency matrices."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

import torch
from torch import Tensor

from .patterns import Pattern

# A formula is an operation followed by the formulas of its operands. Equal formulas are evaluated once.
Formula = tuple
ADJACENCY: Formula = ("adjacency",)

_OPERATIONS: dict[str, Callable[..., Tensor]] = {
    "product": torch.matmul,
    "entrywise": torch.mul,
    "transpose": lambda matrix: matrix.mT,
    "row_sums": lambda matrix: matrix.sum(dim=2, keepdim=True),
}


def count_homomorphisms(adjacency: Tensor, patterns: Sequence[Pattern]) -> Tensor:
    """Count the maps of each pattern into each graph that keep its edges and send its root to each node.

    Args:
        adjacency: [graphs, n, n], symmetric and padded with zeros. In float64 the counts are exact up to 2⁵³.
        patterns: Connected patterns, either of treewidth at most 2 or as :func:`_count_around_root` describes.

    Returns:
        [graphs, n, patterns].
    """
    values = {ADJACENCY: adjacency}
    counts = adjacency.new_zeros(*adjacency.shape[:2], len(patterns))
    formulas = [_eliminate(pattern) for pattern in patterns]
    for column, formula in enumerate(formulas):
        if formula is not None:
            counts[..., column] = _evaluate(formula, values)[..., 0]
    del values
    if wide := [column for column, formula in enumerate(formulas) if formula is None]:
        counts[..., wide] = _count_around_root(adjacency, [patterns[column] for column in wide])
    return counts


def _evaluate(formula: Formula, values: dict[Formula, Tensor]) -> Tensor:
    if formula not in values:
        operation, *operands = formula
        values[formula] = _OPERATIONS[operation](*(_evaluate(operand, values) for operand in operands))
    return values[formula]


@cache
def _eliminate(pattern: Pattern) -> Formula | None:
    """Return the count as a formula for a column vector, or ``None`` if the pattern's treewidth is above 2.

    Each edge carries a matrix and each vertex a vector. Summing over a vertex with one neighbour leaves a vector on
    that neighbour, and summing over a vertex with two leaves a matrix between them.
    """
    matrices: dict[int, dict[int, Formula]] = {}
    for a, b in pattern:
        matrices.setdefault(a, {})[b] = matrices.setdefault(b, {})[a] = ADJACENCY
    vectors: dict[int, Formula] = {}
    while len(matrices) > 1:
        vertex = min(matrices.keys() - {0}, key=lambda v: (len(matrices[v]), _size(*matrices[v].values()), v))
        if len(matrices[vertex]) > 2:
            return None
        outgoing, vector = matrices.pop(vertex), vectors.pop(vertex, None)
        incoming = {neighbour: matrices[neighbour].pop(vertex) for neighbour in outgoing}
        if len(outgoing) == 1:
            [(a, matrix)] = incoming.items()
            summed = ("row_sums", matrix) if vector is None else ("product", matrix, vector)
            vectors[a] = _times(vectors.get(a), summed)
        else:
            a, b = sorted(outgoing, key=lambda neighbour: repr(incoming[neighbour]))
            through = _product(incoming[a], _times(vector, outgoing[b]))
            matrices[a][b] = _times(matrices[a].get(b), through)
            matrices[b][a] = _transpose(matrices[a][b])
    return vectors[0]


def _size(*formulas: Formula) -> int:
    return sum(1 + _size(*formula[1:]) for formula in formulas)


def _times(left: Formula | None, right: Formula) -> Formula:
    return right if left is None else ("entrywise", *sorted([left, right], key=repr))


def _product(left: Formula, right: Formula) -> Formula:
    return ("product", left, right)


def _transpose(matrix: Formula) -> Formula:
    if _is_symmetric(matrix):
        return matrix
    return matrix[1] if matrix[0] == "transpose" else ("transpose", matrix)


def _is_symmetric(formula: Formula) -> bool:
    """Recognise powers of the adjacency matrix and their entrywise products, so that more formulas are equal."""
    if formula[0] == "entrywise":
        return all(map(_is_symmetric, formula[1:]))
    return _is_power(formula)


def _is_power(formula: Formula) -> bool:
    return formula == ADJACENCY or (formula[0] == "product" and all(map(_is_power, formula[1:])))


def _count_around_root(adjacency: Tensor, patterns: Sequence[Pattern]) -> Tensor:
    """Count patterns made of the root, three of its neighbours and at most one more vertex.

    The three range over a node's neighbours only, so a node of degree d costs d³n where the plain sum costs n⁴.
    """
    counts = adjacency.new_zeros(*adjacency.shape[:2], len(patterns))
    for graph, node, degree in _nodes_by_degree(adjacency):
        own_row = adjacency[graph, node]
        neighbours = own_row.nonzero()[:, 1].view(-1, degree)
        rows = adjacency[graph[:, None], neighbours]
        links = rows.gather(2, neighbours[:, None].expand(-1, degree, -1))
        totals = adjacency.new_zeros(len(node), len(patterns))
        # Taking the first neighbour one at a time keeps the memory at d × n for each node.
        for first in range(degree):
            factors = {"ab": links[:, first], "ac": links[:, first], "bc": links}
            factors |= {"0x": own_row, "ax": rows[:, first], "bx": rows, "cx": rows}
            for column, edges in enumerate(map(_name_edges, patterns)):
                subscripts = ",".join("r" + edge.lstrip("0a") for edge in edges)
                totals[:, column] += torch.einsum(f"{subscripts}->r", *(factors[edge] for edge in edges))
        counts[graph, node] = totals
    return counts


def _nodes_by_degree(adjacency: Tensor) -> Iterator[tuple[Tensor, Tensor, int]]:
    """Yield nodes of equal degree, few enough that their neighbours' rows take no more room than ``adjacency``."""
    degrees = adjacency.sum(dim=2).long()
    for degree in degrees[degrees > 0].unique().tolist():
        for chunk in (degrees == degree).nonzero().split(degrees.numel() // degree):
            yield chunk[:, 0], chunk[:, 1], degree


@cache
def _name_edges(pattern: Pattern) -> list[str]:
    """Call the root's last three neighbours a, b, c and any other vertex x, and list the edges left to check."""
    a, b, c = [other for vertex, other in pattern if vertex == 0][-3:]
    names = {0: "0", a: "a", b: "b", c: "c"}
    edges = {"".join(sorted(names.get(vertex, "x") for vertex in edge)) for edge in pattern}
    # einsum works from the left, and x has the longest axis, so it is summed out first.
    return [edge for edge in ("0x", "ax", "bx", "cx", "ab", "ac", "bc") if edge in edges]
