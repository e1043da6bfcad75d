"""``read_graphs``: pick the reader of each file, and gather what they find."""

import os
import re
import warnings
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import xxhash
from filelock import FileLock

from lpcaenc.datasets.storage import FlatStorage

from .edge_lists import read_edge_list
from .graph_file import GraphFile
from .graph_formats import read_graph6, read_graphml, read_matrix_market, read_tu, tu_edge_files
from .molecules import find_header, read_sdf, read_smiles
from .options import FORMATS, ReadOptions
from .records import Record, read_lines, suffix_of

#: Part of the cache key. It goes up whenever a reader's output changes.
_READER_VERSION = 2
_GRAPHS_PER_PART = 4096
_READERS: dict[str, Callable[[Path, ReadOptions], Iterator[Record]]] = dict(
    zip(
        FORMATS,
        (read_smiles, read_sdf, read_edge_list, read_graphml, read_graph6, read_matrix_market, read_tu),
        strict=True,
    )
)
_SUFFIXES = {
    "smiles": (".smi", ".smiles"),
    "sdf": (".sdf", ".sd", ".mol"),
    "edges": (".edges", ".edgelist", ".el", ".edge"),
    "graphml": (".graphml",),
    "graph6": (".g6", ".graph6", ".s6"),
    "mtx": (".mtx", ".mm"),
    "table": (".csv", ".tsv", ".txt", ".tab"),
}
_FORMAT_OF = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes}


def read_graphs(path: str | os.PathLike[str], **options: Any) -> GraphFile:
    """Read a file or a folder of files as a PyG dataset, in the order of the input.

    It reads SMILES (.smi, CSV, TSV), SDF, edge lists, GraphML, graph6, Matrix Market and TU folders. Single files may
    be gzipped. Whatever cannot be read raises a ``ValueError`` that names its line.

    Args:
        path: The file or folder.
        options: See :class:`~lpcaenc.datasets.files.ReadOptions`.
    """
    return _announced(_read(Path(path).expanduser(), ReadOptions(**options)))


def read_cached(path: Path, options: ReadOptions, cache_dir: Path | None) -> GraphFile:
    """Read through a cache that parallel jobs share, and that is keyed by the files' content."""
    if cache_dir is None or not path.exists():
        return _announced(_read(path, options))
    key = xxhash.xxh3_128(f"{_READER_VERSION} {version('rdkit')} {version('torch-geometric')} {options}".encode())
    for file in sorted(path.rglob("*.txt")) if _is_tu(path, options) else _files(path):
        key.update(f"{file.name}\0{xxhash.xxh3_128_hexdigest(file.read_bytes())}".encode())
    folder = cache_dir / f"graphs-{key.hexdigest()}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        for stored in folder.glob("*.safetensors"):
            if xxhash.xxh3_128_hexdigest(content := stored.read_bytes()) == stored.stem:
                return _announced(GraphFile.restore(content))
        graphs = _read(path, options)
        graphs.store(folder)
    return _announced(graphs)


def _read(path: Path, options: ReadOptions) -> GraphFile:
    if not path.exists():
        raise FileNotFoundError(f"there is no file or folder {path}")
    notes: dict[str, Any] = {"origins": [], "node_names": [], "skipped": []}
    parts, pending, kinds = [], [], set()
    for file, kind, record in _records(path, options):
        if isinstance(record.graph, str):
            if not options.skip_invalid:
                raise ValueError(f"{file}, line {record.line}: {record.graph}. skip_invalid would leave it out")
            notes["skipped"].append((file.name, record.line, record.graph))
            continue
        kinds.add(kind in ("smiles", "sdf"))
        if len(kinds) > 1:
            raise ValueError(f"{path} mixes molecules with other graphs, as at {file.name}")
        renamed = {
            f"{name}_" if name in ("file", "line", "graph") else name: text for name, text in record.columns.items()
        }
        notes["origins"].append({"file": file.name, "line": record.line} | renamed)
        notes["node_names"].append(record.node_names)
        pending.append(record.graph)
        if len(pending) == _GRAPHS_PER_PART:  # An object for each graph takes several times the room of its values.
            parts.append(FlatStorage.collate(pending))
            pending = []
    if not notes["origins"]:
        raise ValueError(f"{path} holds no graph that can be read")
    storage = FlatStorage.drain([*parts, *([FlatStorage.collate(pending)] if pending else [])])
    return GraphFile(storage, notes | {"are_molecules": kinds.pop()})


def _records(path: Path, options: ReadOptions) -> Iterator[tuple[Path, str, Record]]:
    for file in [path] if _is_tu(path, options) else _files(path):
        try:
            kind = "tu" if _is_tu(file, options) else options.format or _format(file, options)
            yield from ((file, kind, record) for record in _READERS[kind](file, options))
        except ValueError as error:
            if file == path or not options.skip_invalid:
                raise
            yield file, "", Record(1, str(error))


def _is_tu(path: Path, options: ReadOptions) -> bool:
    return options.format == "tu" or (options.format is None and path.is_dir() and bool(tu_edge_files(path)))


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = [
        file for file in path.iterdir() if not re.match(r"(?i)\.|readme|licen[cs]e|thumbs\.db|desktop\.ini", file.name)
    ]
    if folders := [file.name for file in files if file.is_dir()]:
        raise ValueError(f"{path} holds folders, such as {folders[0]}; name a folder that holds the files themselves")
    # So that g2 comes before g10.
    return sorted(files, key=lambda file: (re.sub(r"\d+", lambda number: number[0].zfill(20), file.name), file.name))


def _format(file: Path, options: ReadOptions) -> str:
    kind = _FORMAT_OF.get(suffix_of(file))
    if kind is None:
        raise ValueError(f"the name of {file} does not show its format; set format to one of {', '.join(FORMATS)}")
    if kind == "table":
        return "smiles" if options.smiles_column or find_header(read_lines(file), None, ",;\t| ") else "edges"
    return kind


def _announced(graphs: GraphFile) -> GraphFile:
    if len(graphs.skipped):
        shown = "".join(
            f"\n  {file}, line {line}: {reason}" for file, line, reason in graphs.skipped.head(10).to_numpy()
        )
        warnings.warn(f"skipped {len(graphs.skipped)} that cannot be read:{shown}", stacklevel=3)
    return graphs
