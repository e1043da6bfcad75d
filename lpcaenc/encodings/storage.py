"""The stored form of a result: a folder with a JSON manifest and safetensors shards.

Shards are named after their content and the manifest is replaced last, so a reader finds either the
old result or the new one, whenever the writer stops.
"""

import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import safetensors.numpy
import xxhash

from lpcaenc.graphs import offsets

from .base import Features

FORMAT = "lpcaenc-encodings"
FORMAT_VERSION = 1
MANIFEST = "manifest.json"
SHARD_BYTES = 64 * 2**20

_SHARD_NAME = re.compile(r"[0-9a-f]{32}\.safetensors")
_STATS = "stats."


class DamagedResultError(ValueError):
    """A stored result is incomplete, or its files have changed since they were written."""


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of ``path`` once it is wholly on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write(folder: Path, features: Features, description: dict[str, Any]) -> None:
    replaced = _shards_to_replace(folder)
    arrays = {"nodes": features.nodes} | {_STATS + name: column for name, column in features.stats.items()}
    if features.pairs is not None:
        arrays["pairs"] = features.pairs
    if features.factors is not None and features.factors is not features.nodes:
        arrays["factors"] = features.factors

    shards = []
    for count, part in _split(arrays, features.stats["num_nodes"]):
        content = safetensors.numpy.save(part)
        shards.append({"file": _shard_name(content), "graphs": count})
        with replacing(folder / _shard_name(content)) as file:
            file.write(content)
    manifest = description | {
        "backend": features.backend,
        "stats": list(features.stats),
        "nodes_are_factors": features.factors is features.nodes,
        "shards": shards,
    }
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "checksum": _checksum(manifest)}
    with replacing(folder / MANIFEST) as file:
        file.write(json.dumps(header | manifest, indent=2).encode())
    for name in replaced - {shard["file"] for shard in shards}:
        (folder / name).unlink(missing_ok=True)


def read(folder: Path) -> tuple[Features, dict[str, Any]]:
    manifest = _read_manifest(folder)
    shards = [_read_shard(folder, shard["file"]) for shard in manifest["shards"]]
    arrays = {name: np.concatenate([shard.pop(name) for shard in shards]) for name in list(shards[0])}
    features = Features(
        nodes=arrays["nodes"],
        pairs=arrays.get("pairs"),
        factors=arrays["nodes"] if manifest["nodes_are_factors"] else arrays.get("factors"),
        stats={name: arrays[_STATS + name] for name in manifest["stats"]},
        backend=manifest["backend"],
    )
    return features, manifest


def _split(arrays: dict[str, np.ndarray], num_nodes: np.ndarray) -> Iterator[tuple[int, dict[str, np.ndarray]]]:
    """Yield the graph count and the arrays of each shard. A shard holds whole graphs, and there is at least one."""
    node_ptr = offsets(num_nodes)
    by_kind = {"nodes": node_ptr, "factors": node_ptr, "pairs": offsets(num_nodes**2)}
    pointers = {name: by_kind.get(name, np.arange(len(node_ptr))) for name in arrays}
    bytes_before = sum(pointers[name] * array[:1].nbytes for name, array in arrays.items())
    cuts = np.flatnonzero(np.diff(np.asarray(bytes_before)[:-1] // SHARD_BYTES)) + 1
    for first, end in pairwise([0, *cuts.tolist(), len(num_nodes)]):
        rows = {name: slice(pointer[first], pointer[end]) for name, pointer in pointers.items()}
        yield end - first, {name: np.ascontiguousarray(array[rows[name]]) for name, array in arrays.items()}


def _shard_name(content: bytes) -> str:
    return f"{xxhash.xxh3_128_hexdigest(content)}.safetensors"


def _checksum(manifest: dict[str, Any]) -> str:
    return xxhash.xxh3_64_hexdigest(json.dumps(manifest, sort_keys=True).encode())


def _shards_to_replace(folder: Path) -> set[str]:
    if not (folder / MANIFEST).exists():
        return set()
    try:
        return {shard["file"] for shard in _read_manifest(folder)["shards"]}
    except ValueError as error:
        raise FileExistsError(f"not saving over {folder / MANIFEST}: {error}") from None


def _read_manifest(folder: Path) -> dict[str, Any]:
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


def _read_shard(folder: Path, name: str) -> dict[str, np.ndarray]:
    if not (folder / name).is_file():
        raise DamagedResultError(f"{folder} lacks its shard {name}")
    content = (folder / name).read_bytes()
    if _shard_name(content) != name:
        raise DamagedResultError(f"{folder / name} has changed since it was written")
    return safetensors.numpy.load(content)
