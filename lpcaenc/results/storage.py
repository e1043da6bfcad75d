"""The stored form of a result: a folder with a JSON manifest and safetensors shards.

Shards are named after their content and the manifest is replaced last, so a reader finds either the
old result or the new one, whenever the writer stops.
"""

import hashlib
import json
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import xxhash

from lpcaenc.core.files import replacing
from lpcaenc.core.ragged import consecutive_ranges, offsets
from lpcaenc.encodings.base import ARRAYS, Features, joint_backend

FORMAT = "lpcaenc-encodings"
FORMAT_VERSION = 1
MANIFEST = "manifest.json"
# Small enough that the allocator reuses one buffer for all shards, and faults in no fresh pages.
SHARD_BYTES = 16 * 2**20

_SHARD_NAME = re.compile(r"[0-9a-f]{32}\.safetensors")
_STATS = "stats."

#: The shards that hold some consecutive graphs, and how to read them. A manifest is one, with a description added.
type Layout = dict[str, Any]


class DamagedResultError(ValueError):
    """A stored result is incomplete, or its files have changed since they were written."""


def write(folder: Path, parts: Sequence[Features], description: dict[str, Any]) -> None:
    current_shards(folder)
    commit(folder, [write_shards(folder, part) for part in parts], description)


def write_shards(folder: Path, features: Features, scratch: Path | None = None) -> Layout:
    arrays = {name: getattr(features, name) for name in ARRAYS if getattr(features, name) is not None}
    if features.factors is features.nodes:
        del arrays["factors"]
    arrays |= {_STATS + name: column for name, column in features.stats.items()}
    shards = []
    for count, part in _split(arrays, features):
        content = safetensors.numpy.save(part)
        name = f"{xxhash.xxh3_128_hexdigest(content)}.safetensors"
        shards.append({"file": name, "graphs": count})
        with replacing(folder / name, scratch) as file:
            file.write(content)
    return {
        "backend": features.backend,
        "stats": list(features.stats),
        "nodes_are_factors": features.factors is features.nodes,
        "shards": shards,
    }


def commit(folder: Path, layouts: Sequence[Layout], description: dict[str, Any], scratch: Path | None = None) -> None:
    """Make written shards the folder's result, and remove those of the result that it held before."""
    replaced = current_shards(folder)
    backend = joint_backend(layout["backend"] for layout in layouts)
    shards = [shard for layout in layouts for shard in layout["shards"]]
    manifest = description | layouts[0] | {"backend": backend, "shards": shards}
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "checksum": _checksum(manifest)}
    with replacing(folder / MANIFEST, scratch) as file:
        file.write(json.dumps(header | manifest, indent=2).encode())
    for name in replaced - {shard["file"] for shard in shards}:
        (folder / name).unlink(missing_ok=True)


def copy(source: Path, folder: Path) -> None:
    """Copy a stored result without loading it."""
    manifest = read_manifest(source)
    current_shards(folder)
    for shard in manifest["shards"]:
        original, path = source / shard["file"], folder / shard["file"]
        try:
            folder.mkdir(parents=True, exist_ok=True)
            path.hardlink_to(original)  # Shards never change, so both folders can share one.
        except OSError:
            with original.open("rb") as content, replacing(path) as file:
                shutil.copyfileobj(content, file)
    commit(folder, [manifest], {})


def read(folder: Path) -> tuple[list[Features], dict[str, Any]]:
    """Check every shard and map it into memory, so that its values are read when they are used."""
    manifest = read_manifest(folder)
    check_shards(folder, manifest)
    return [_map_shard(folder / shard["file"], manifest) for shard in manifest["shards"]], manifest


def check_shards(folder: Path, layout: Layout) -> None:
    for shard in layout["shards"]:
        path = folder / shard["file"]
        if not path.is_file():
            raise DamagedResultError(f"{folder} lacks its shard {path.name}")
        with path.open("rb") as file:
            if hashlib.file_digest(file, xxhash.xxh3_128).hexdigest() != path.stem:  # type: ignore[arg-type]
                raise DamagedResultError(f"{path} has changed since it was written")


def current_shards(folder: Path) -> set[str]:
    """Return the shards of the result in ``folder``. A manifest that is not ours to replace is refused."""
    if not (folder / MANIFEST).exists():
        return set()
    try:
        return {shard["file"] for shard in read_manifest(folder)["shards"]}
    except ValueError as error:
        raise FileExistsError(f"not saving over {folder / MANIFEST}: {error}") from None


def read_manifest(folder: Path) -> dict[str, Any]:
    if not (folder / MANIFEST).is_file():
        raise FileNotFoundError(f"{folder} is not a stored result: that is a folder which holds a {MANIFEST}")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except ValueError as error:
        raise DamagedResultError(f"{folder / MANIFEST} is not valid JSON ({error})") from None
    if not isinstance(manifest, dict) or manifest.pop("format", None) != FORMAT:
        raise DamagedResultError(f"{folder / MANIFEST} does not describe lpcaenc encodings")
    if (version := manifest.pop("format_version", None)) != FORMAT_VERSION:
        raise ValueError(f"{folder} has format version {version}, but this lpcaenc reads {FORMAT_VERSION}; upgrade it")
    recorded = manifest.pop("checksum", None)
    if recorded != _checksum(manifest) or not all(_SHARD_NAME.fullmatch(s["file"]) for s in manifest["shards"]):
        raise DamagedResultError(f"{folder / MANIFEST} has changed since it was written")
    return manifest


def _split(arrays: dict[str, np.ndarray], features: Features) -> Iterator[tuple[int, dict[str, np.ndarray]]]:
    """Yield the graph count and the arrays of each shard. A shard holds whole graphs, and there is at least one."""
    counts = {name: features.rows_per_graph(name) for name in arrays}
    pointers = {name: offsets(count) for name, count in counts.items()}
    loads = np.sum([counts[name] * array[:1].nbytes for name, array in arrays.items()], axis=0) / SHARD_BYTES
    for first, end in consecutive_ranges(loads):
        rows = {name: slice(pointer[first], pointer[end]) for name, pointer in pointers.items()}
        yield end - first, {name: np.ascontiguousarray(array[rows[name]]) for name, array in arrays.items()}


def _checksum(manifest: dict[str, Any]) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(manifest, sort_keys=True).encode())


def _map_shard(path: Path, layout: Layout) -> Features:
    # Only for torch does safetensors map the file. The mapping is private: writing to a tensor leaves the file alone.
    with safetensors.safe_open(path, framework="pt") as file:
        arrays = {name: file.get_tensor(name).numpy() for name in list(file.keys())}
    if layout["nodes_are_factors"]:
        arrays["factors"] = arrays["nodes"]
    stats = {name: arrays.pop(_STATS + name).copy() for name in layout["stats"]}
    return Features(**arrays, stats=stats, backend=layout["backend"])
