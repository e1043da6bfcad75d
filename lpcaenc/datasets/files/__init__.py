"""Reading users' own graph files."""

from .graph_file import GraphFile
from .options import ReadOptions
from .reading import read_cached, read_graphs

__all__ = ["GraphFile", "ReadOptions", "read_cached", "read_graphs"]
