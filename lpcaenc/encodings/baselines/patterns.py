"""The rooted patterns whose homomorphisms MoSE counts, and the sums of them that count cycles."""

from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from math import factorial, prod

# Edges (a, b) with a < b. Vertex 0 is the root.
Pattern = tuple[tuple[int, int], ...]
# A weighted sum of homomorphism counts.
Column = dict[Pattern, Fraction]

FAMILIES = ("spasm_cycles", "spasm", "connected", "connected_c6")


def _parse(table: str) -> tuple[Pattern, ...]:
    return tuple(tuple((int(a), int(b)) for a, b in map(tuple, pattern.split())) for pattern in table.split(","))


# A node's count depends on which vertex is the root, and no rule yields the roots that MoSE was published with.
# So the patterns are listed, with "01" for the edge {0, 1}, while their coefficients are derived.
SPASMS = {
    3: _parse("01 02 12"),
    4: _parse("01, 02 12, 01 03 12 23"),
    5: _parse("01 02 12, 01 03 13 23, 01 04 12 23 34"),
    6: _parse(
        """01, 02 12, 01 02 12, 01 03 12 23, 02 03 12 13 23, 03 13 23, 03 12 23, 01 04 12 24 34, 01 04 14 23 24 34,
        01 05 12 23 34 45"""
    ),
    7: _parse(
        """01 02 12, 01 03 13 23, 01 03 12 13 23, 01 04 12 23 34, 01 04 13 23 24 34, 01 04 14 24 34, 01 04 14 23 34,
        02 04 12 24 34, 02 04 12 14 23 24 34, 01 05 12 23 35 45, 01 05 12 25 34 35 45, 01 06 12 23 34 45 56"""
    ),
    8: _parse(
        """01, 02 12, 01 02 12, 01 03 12 23, 02 03 12 13 23, 03 13 23, 03 12 23, 03 12 13 23, 01 02 03 12 13 23,
        01 04 12 24 34, 01 04 14 23 24 34, 01 04 12 23 24 34, 02 04 12 13 23 24 34, 03 04 13 23 24 34, 04 14 24 34,
        02 04 12 14 23 34, 04 14 23 34, 03 04 12 23 24 34, 04 12 23 34, 01 05 12 23 34 45, 01 05 12 24 34 35 45,
        01 05 12 25 35 45, 01 05 12 25 34 45, 01 05 13 23 35 45, 01 05 14 23 24 35 45, 01 05 15 23 25 35 45,
        01 05 15 24 25 34 45, 01 05 13 23 25 34 35 45, 01 05 15 23 24 34 45, 02 05 12 23 35 45,
        03 05 13 15 23 25 34 45, 01 06 12 23 34 46 56, 01 06 12 23 36 45 46 56, 01 06 12 26 34 36 45 56,
        01 07 12 23 34 45 56 67"""
    ),
}
CONNECTED = _parse(
    """01, 02 12, 01 02 12, 03 13 23, 02 03 13, 02 03 13 23, 02 03 12 13, 02 03 12 13 23, 01 02 03 12 13 23,
    04 14 24 34, 03 04 14 24, 03 04 14 24 34, 03 04 13 14 24, 03 04 13 24 34, 03 04 13 14 24 34, 03 04 13 14 23 24,
    03 04 13 14 23 24 34, 02 04 13 14, 02 04 13 14 24, 02 04 13 14 24 34, 02 03 13 14 24, 02 03 04 13 14 24,
    02 03 04 13 14 24 34, 02 03 04 14 23 24, 02 03 04 14 23 24 34, 02 03 04 13 14 23 24 34, 02 03 04 12 13 14 24,
    02 03 04 12 13 14 24 34, 02 03 04 12 13 14 23 24 34, 01 02 03 04 12 13 14 23 24 34"""
)


@cache
def family_columns(family: str) -> tuple[Column, ...]:
    """Return what each column of one of :data:`FAMILIES` counts."""
    if family == "connected":
        return _plain(*CONNECTED)
    if family == "connected_c6":
        return _plain(*CONNECTED, SPASMS[6][-1])
    union = [*SPASMS[7], *(pattern for pattern in SPASMS[8] if _find_isomorphic(pattern, SPASMS[7]) is None)]
    if family == "spasm":
        return _plain(*union)
    with_cycle = [pattern for pattern in union if len(pattern) >= len({end for edge in pattern for end in edge})]
    return (*_plain(*with_cycle), *map(cycle_column, SPASMS))


def cycle_column(length: int) -> Column:
    """Return the coefficients with which the counts of a cycle's quotients add up to the number of such cycles.

    This is Möbius inversion over the partitions of the cycle's vertices, divided by its 2 × length symmetries.
    """
    weights: Counter[Pattern] = Counter()
    for blocks in _partitions(length):
        edges = {(min(pair), max(pair)) for pair in zip(blocks, blocks[1:] + blocks[:1], strict=True)}
        if all(a != b for a, b in edges):
            sizes = Counter(blocks).values()
            weights[tuple(sorted(edges))] += prod((-1) ** (size - 1) * factorial(size - 1) for size in sizes)
    column = dict.fromkeys(SPASMS[length], Fraction())
    for quotient, weight in weights.items():
        listed = _find_isomorphic(quotient, SPASMS[length])
        assert listed is not None
        column[listed] += Fraction(weight, 2 * length)
    return column


def _plain(*patterns: Pattern) -> tuple[Column, ...]:
    return tuple({pattern: Fraction(1)} for pattern in patterns)


def _partitions(size: int) -> Iterator[tuple[int, ...]]:
    """Yield every partition of ``size`` items once, as the block number of each item."""
    if size == 1:
        yield (0,)
        return
    for blocks in _partitions(size - 1):
        yield from ((*blocks, block) for block in range(max(blocks) + 2))


def _find_isomorphic(pattern: Pattern, candidates: tuple[Pattern, ...]) -> Pattern | None:
    import networkx as nx  # It would add to every command's start.

    graph = nx.Graph(pattern)
    same_size = (candidate for candidate in candidates if len(candidate) == len(pattern))
    return next((candidate for candidate in same_size if nx.is_isomorphic(graph, nx.Graph(candidate))), None)
