"""How a file is to be read."""

from dataclasses import dataclass

FORMATS = ("smiles", "sdf", "edges", "graphml", "graph6", "mtx", "tu")


@dataclass(frozen=True)
class ReadOptions:
    """The keyword arguments of :func:`read_graphs`.

    Args:
        format: ``smiles``, ``sdf``, ``edges``, ``graphml``, ``graph6``, ``mtx`` or ``tu``. Default: by the file's name.
        smiles_column: The column of the molecules. Default: the one whose name is or contains "smiles".
        skip_invalid: Leave out molecules, graph6 lines or a folder's files that cannot be read, and list them.
        directed: Whether an edge list's lines run one way only.
        header: Whether an edge list's first row names its columns. Default: decide, or stop if that is ambiguous.
        named_nodes: Take an edge list's nodes for names even where most are numbers.
        num_nodes: For an edge list with the nodes 0, 1, …: their number, so that isolated ones count.
    """

    format: str | None = None
    smiles_column: str | None = None
    skip_invalid: bool = False
    directed: bool = False
    header: bool | None = None
    named_nodes: bool = False
    num_nodes: int | None = None

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise ValueError(f"format must be one of {', '.join(FORMATS)}; got {self.format!r}")
        for name in ("skip_invalid", "directed", "header", "named_nodes"):
            value = getattr(self, name)
            if not isinstance(value, bool) and (name, value) != ("header", None):
                raise ValueError(f"{name} must be true or false; got {value!r}")
        if self.num_nodes is not None and (type(self.num_nodes) is not int or not 0 < self.num_nodes <= 10**7):
            raise ValueError(f"num_nodes must be an integer from 1 to 10,000,000; got {self.num_nodes!r}")
