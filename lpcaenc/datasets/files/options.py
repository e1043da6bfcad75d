"""How a file is to be read."""

from collections.abc import Sequence
from dataclasses import dataclass

#: The suffixes of each format. The last two are folders.
SUFFIXES = {
    "smiles": (".smi", ".smiles", ".cxsmiles"),
    "sdf": (".sdf", ".sd", ".mol"),
    "edges": (".edges", ".edgelist", ".el", ".edge"),
    "graphml": (".graphml",),
    "gml": (".gml",),
    "gexf": (".gexf",),
    "pajek": (".net", ".pajek"),
    "graph6": (".g6", ".graph6", ".s6"),
    "mtx": (".mtx", ".mm"),
    "tu": (),
    "ogb": (),
}
FORMATS = tuple(SUFFIXES)
#: These hold molecules or edges, as their columns show.
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".tab")
#: The most nodes that a file may claim without listing them.
MOST_NODES = 10**7


@dataclass(frozen=True)
class ReadOptions:
    """The keyword arguments of :func:`read_graphs`.

    Args:
        format: One of :data:`FORMATS`. Default: by the file's name.
        smiles_column: The column of the molecules. Default: the one whose name is or contains "smiles".
        skip_invalid: Leave out molecules, graph6 lines or a folder's files that cannot be read, and list them.
        directed: Whether the lines of an edge list or an OGB folder run one way only.
        header: Whether an edge list's first row names its columns. Default: decide, or stop if that is ambiguous.
        named_nodes: Take an edge list's nodes for names even where most are numbers, or where they start with ``#``.
        num_nodes: For an edge list with the nodes 0, 1, …: their number, so that isolated ones count.
        source: The column of an edge's first node: its name, or its number counted from 1.
        target: The column of its second node.
        weight: The column or attribute of the weights, or ``False`` to ignore them. Default: the one called "weight",
            or the third column of a list without a header.
        node_attributes: The attributes that make up ``x``. Default: all but names.
        edge_attributes: Those that make up ``edge_attr``. Default: all but names, and none of an edge list's columns.
    """

    format: str | None = None
    smiles_column: str | None = None
    skip_invalid: bool = False
    directed: bool = False
    header: bool | None = None
    named_nodes: bool = False
    num_nodes: int | None = None
    source: str | int | None = None
    target: str | int | None = None
    weight: str | int | None = None
    node_attributes: Sequence[str] | None = None
    edge_attributes: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise ValueError(f"format must be one of {', '.join(FORMATS)}; got {self.format!r}")
        for name in ("skip_invalid", "directed", "header", "named_nodes"):
            value = getattr(self, name)
            if not isinstance(value, bool) and (name, value) != ("header", None):
                raise ValueError(f"{name} must be true or false; got {value!r}")
        if self.num_nodes is not None and (type(self.num_nodes) is not int or not 0 < self.num_nodes <= MOST_NODES):
            raise ValueError(f"num_nodes must be an integer from 1 to {MOST_NODES:,}; got {self.num_nodes!r}")
        for name in ("source", "target", "weight"):
            value = getattr(self, name)
            is_column = isinstance(value, str) or (type(value) is int and value > 0)
            if not (is_column or value is None or (name == "weight" and value is False)):
                raise ValueError(f"{name} must be a column's name, or its number counted from 1; got {value!r}")
        if (self.source is None) != (self.target is None) or (self.source is not None and self.source == self.target):
            raise ValueError("source and target must be given together, and name two columns")
        for name in ("node_attributes", "edge_attributes"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, tuple(map(str, as_list(value))))


def as_list(value: object) -> list[object]:
    """A setting that takes several names also takes one."""
    return list(value) if isinstance(value, Sequence) and not isinstance(value, str) else [value]
