"""What the readers of all formats share."""

import gzip
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import Data


@dataclass
class Record:
    """One graph of a file, or why it could not be read.

    Attributes:
        line: Where it starts in the file, counted from 1.
        columns: The text that came with it, such as the other cells of its row.
    """

    line: int
    graph: Data | str
    columns: Mapping[str, str] = field(default_factory=dict)
    node_names: Sequence[str] | None = None


def is_comment(line: str) -> bool:
    """Tell a comment from a row that starts with a spreadsheet's error value, such as #N/A or #DIV/0!."""
    return bool(re.match(r"#(?!N/A\b|[A-Z/0]+[!?])", line))


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_bytes(path: Path) -> bytes:
    content = path.read_bytes()
    try:
        return gzip.decompress(content) if path.suffix.lower() == ".gz" else content
    except (OSError, EOFError) as error:
        raise ValueError(f"{path} is not a whole gzip file: {error}") from None


def read_lines(path: Path) -> list[str]:
    """Return the lines with their ends, which a quoted cell may contain."""
    try:
        return [line.decode("utf-8-sig") for line in read_bytes(path).splitlines(keepends=True)]
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text ({error.reason}); save it as UTF-8") from None


def plain_graph(num_nodes: int, edges: np.ndarray, directed: bool) -> Data:
    """Return a graph without features, given ``[2, edges]``."""
    edges = edges.astype(np.int64).reshape(2, -1)
    source, target = edges if directed else np.hstack([edges, edges[::-1]])
    edge_index = np.stack(np.divmod(np.unique(source * num_nodes + target), max(num_nodes, 1)))
    return Data(x=torch.empty(num_nodes, 0), edge_index=torch.from_numpy(edge_index))
