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

from .assembly import assemble
from .edge_list import read_edge_list
from .gexf import read_gexf
from .gml import read_gml
from .graph6 import read_graph6
from .graph_file import GraphFile
from .graphml import read_graphml
from .matrix_market import read_matrix_market
from .ogb import ogb_folder, read_ogb
from .options import FORMATS, SUFFIXES, TABLE_SUFFIXES, ReadOptions
from .pajek import read_pajek
from .part import Part
from .progress import progress_bar, showing_progress
from .sdf import read_sdf
from .smiles import holds_molecules, read_smiles
from .text import check_size, suffix_of
from .tu import read_tu, tu_edge_files

#: Part of the cache key. It goes up whenever a reader's output changes.
_READER_VERSION = 3
_READERS: dict[str, Callable[[Path, ReadOptions], Iterator[Part]]] = {
    "smiles": read_smiles,
    "sdf": read_sdf,
    "edges": read_edge_list,
    "graphml": read_graphml,
    "gml": read_gml,
    "gexf": read_gexf,
    "pajek": read_pajek,
    "graph6": read_graph6,
    "mtx": read_matrix_market,
    "tu": read_tu,
    "ogb": read_ogb,
}
_FORMAT_OF = {suffix: name for name, suffixes in SUFFIXES.items() for suffix in suffixes}
_NOT_A_GRAPH = re.compile(r"(?i)\.|readme|licen[cs]e|thumbs\.db|desktop\.ini|(labels|targets)\.(csv|tsv|txt|tab)")


def read_graphs(path: str | os.PathLike[str], *, progress: bool = True, **options: Any) -> GraphFile:
    """Read a file or a folder of files as a PyG dataset, in the order of the input.

    It reads SMILES (.smi, CSV, TSV), SDF, edge lists, GraphML, GML, GEXF, Pajek, graph6, Matrix Market, and TU and OGB
    folders. Files may be gzipped. Whatever cannot be read raises a ``ValueError`` that names its place.

    Args:
        path: The file or folder.
        progress: Whether to show a bar once reading has taken a second.
        options: See :class:`~lpcaenc.datasets.files.ReadOptions`.
    """
    with showing_progress(progress):
        return announced(_read(Path(path).expanduser(), ReadOptions(**options)))


def read_cached(path: Path, options: ReadOptions, cache_dir: Path | None, without: Path | None = None) -> GraphFile:
    """Read through a cache that parallel jobs share, and that is keyed by the files' content.

    ``without`` is a file of the folder that holds no graph.
    """
    if cache_dir is None or not path.exists():
        return announced(_read(path, options, without))
    key = xxhash.xxh3_128(f"{_READER_VERSION} {version('rdkit')} {version('torch-geometric')} {options}".encode())
    if _folder_format(path, options):
        key.update(os.fsencode(path.name))
        files = sorted(file for pattern in ("*.txt", "*.csv", "*.csv.gz") for file in path.rglob(pattern))
    else:
        files = _files(path, without)
    for file in files:
        check_size(file, file.stat().st_size)
        key.update(os.fsencode(f"{file.name}\0{xxhash.xxh3_128_hexdigest(file.read_bytes())}"))
    folder = cache_dir / f"graphs-{key.hexdigest()}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        for stored in folder.glob("*.safetensors"):
            if xxhash.xxh3_128_hexdigest(content := stored.read_bytes()) == stored.stem:
                return announced(GraphFile.restore(content))
        graphs = _read(path, options, without)
        graphs.store(folder)
    return announced(graphs)


def announced(graphs: GraphFile) -> GraphFile:
    if len(graphs.skipped):
        shown = "".join(
            f"\n  {file}, line {line}: {reason}" for file, line, reason in graphs.skipped.head(10).to_numpy()
        )
        warnings.warn(f"skipped {len(graphs.skipped)} that cannot be read:{shown}", stacklevel=3)
    return graphs


def checked_part(part: Part, file: object, options: ReadOptions) -> Part:
    if part.skipped and not options.skip_invalid:
        raise ValueError("{}, line {}: {}. skip_invalid would leave it out".format(file, *part.skipped[0]))
    return part


def _read(path: Path, options: ReadOptions, without: Path | None = None) -> GraphFile:
    if not path.exists():
        raise FileNotFoundError(f"there is no file or folder {path}")
    kind = _folder_format(path, options)
    return assemble(_parts(path, [path] if kind else _files(path, without), kind, options), path, kind or "", options)


def _parts(path: Path, files: list[Path], kind: str | None, options: ReadOptions) -> Iterator[tuple[str, Part]]:
    with progress_bar(len(files), "files") as bar:
        for file in files:
            try:
                for part in _READERS[kind or options.format or _format(file, options)](file, options):
                    yield file.name, checked_part(part, file, options)
            except ValueError as error:
                if file == path or not options.skip_invalid:
                    raise
                yield file.name, Part.failures([(1, str(error))])
            bar.update()


def _folder_format(path: Path, options: ReadOptions) -> str | None:
    """Return the format of a folder whose files belong together."""
    if options.format is not None or not path.is_dir():
        return options.format if options.format in ("tu", "ogb") else None
    return "tu" if tu_edge_files(path) else "ogb" if ogb_folder(path) else None


def _files(path: Path, without: Path | None) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = [file for file in path.iterdir() if not _NOT_A_GRAPH.match(file.name)]
    files = [file for file in files if not (without and file.name == without.name and file.samefile(without))]
    if folders := [file.name for file in files if file.is_dir()]:
        raise ValueError(f"{path} holds folders, such as {folders[0]}; name a folder that holds the files themselves")
    tables = [file.name for file in files if suffix_of(file) in TABLE_SUFFIXES]
    if tables and any(_FORMAT_OF.get(suffix_of(file)) not in (None, "edges", "smiles", "sdf") for file in files):
        raise ValueError(f"{path} holds the table {tables[0]} among graph files; move it out, or name it labels.csv")
    # So that g2 comes before g10.
    return sorted(files, key=lambda file: (re.sub(r"\d+", lambda number: number[0].zfill(20), file.name), file.name))


def _format(file: Path, options: ReadOptions) -> str:
    if suffix_of(file) in TABLE_SUFFIXES:
        return "smiles" if options.smiles_column or (options.source is None and holds_molecules(file)) else "edges"
    if suffix_of(file) not in _FORMAT_OF:
        raise ValueError(f"the name of {file} does not show its format; set format to one of {', '.join(FORMATS)}")
    return _FORMAT_OF[suffix_of(file)]
