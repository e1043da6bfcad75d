"""A dataset's edges and splits in one file, which opens without the seconds that importing PyG takes."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy
import torch

from lpcaenc.core.files import replacing

from .storage import StoredGraphs

# It goes up when a loader changes the graphs that it makes from the same files.
_VERSION = 1


class Outline(NamedTuple):
    name: str
    graphs: StoredGraphs
    splits: dict[str, torch.Tensor]


def load_outline(name: str, data_dir: Path) -> Outline | None:
    """Return what :func:`save_outline` wrote, unless a file that it was made from has changed."""
    with suppress(OSError, safetensors.SafetensorError), safetensors.safe_open(_path(name, data_dir), "pt") as file:
        recorded = json.loads(file.metadata()["sources"])
        if recorded == _stamps(data_dir, recorded["files"]):
            tensors = {key: file.get_tensor(key) for key in list(file.keys())}
            edges, slices, sizes = (tensors.pop(key) for key in ("edge_index", "edge_ptr", "num_nodes"))
            graphs = StoredGraphs({"edge_index": edges}, {"edge_index": slices.numpy()}, sizes.numpy())
            return Outline(name, graphs, {split: tensors[split] for split in json.loads(file.metadata()["splits"])})
    return None


def save_outline(
    name: str, data_dir: Path, graphs: StoredGraphs, splits: Mapping[str, torch.Tensor], sources: Iterable[Path]
) -> None:
    kind = np.int16 if graphs.num_nodes.max(initial=0) < 2**15 else np.int32
    arrays = {"edge_index": graphs.gather("edge_index").numpy().astype(kind, order="C"), "num_nodes": graphs.num_nodes}
    arrays |= {"edge_ptr": graphs.slices["edge_index"]} | {split: rows.numpy() for split, rows in splits.items()}
    header = {
        "sources": json.dumps(_stamps(data_dir, [str(path.relative_to(data_dir)) for path in sources])),
        "splits": json.dumps(list(splits)),
    }
    # A read-only folder only costs time.
    with suppress(OSError), replacing(_path(name, data_dir)) as file:
        file.write(safetensors.numpy.save(arrays, header))


def _path(name: str, data_dir: Path) -> Path:
    return data_dir / "outlines" / f"{name}.safetensors"


def _stamps(data_dir: Path, files: Iterable[str]) -> dict[str, object]:
    statuses = {file: (data_dir / file).stat() for file in files}
    return {"version": _VERSION, "files": {file: [one.st_size, one.st_mtime_ns] for file, one in statuses.items()}}
