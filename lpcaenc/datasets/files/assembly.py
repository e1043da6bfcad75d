"""Joining the parts that readers return into one dataset."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any

import numpy as np
import torch

from lpcaenc.core.ragged import offsets
from lpcaenc.datasets.storage import FlatStorage

from .attributes import KINDS, to_features
from .graph_file import GraphFile
from .options import ReadOptions
from .part import Part

_OWN_COLUMNS = ("file", "line", "graph")


def assemble(found: Iterable[tuple[str, Part]], source: object, kind: str, options: ReadOptions) -> GraphFile:
    """Join parts, each with the name of its file. ``source`` is what messages call the whole."""
    parts: list[Part] = []
    files, skipped = [], []
    for file, part in found:
        skipped += [(file, line, reason) for line, reason in part.skipped]
        if len(part.num_nodes):
            if parts and (part.smiles_column is None) != (parts[0].smiles_column is None):
                raise ValueError(f"{source} mixes molecules with other graphs, as at {file}")
            files.append(file)
            parts.append(part)
    if not parts:
        raise ValueError(f"{source} holds no graph that can be read" + "".join(f": {one[2]}" for one in skipped[:1]))

    sizes = [len(part.num_nodes) for part in parts]
    origins = {
        "file": [file for file, size in zip(files, sizes, strict=True) for _ in range(size)],
        "line": [int(line) for part in parts for line in part.lines],
    }
    for name, values in _joined([part.columns for part in parts], sizes).items():
        origins[f"{name}_" if name in _OWN_COLUMNS else name] = list(values)
    try:
        storage, codes = _storage(parts, options)
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from None
    notes = {
        "origins": origins,
        "node_names": [names for part in parts for names in part.node_names or repeat(None, len(part.num_nodes))],
        "skipped": sorted(skipped, key=lambda one: one[1]) if len({one[0] for one in skipped}) == 1 else skipped,
        "smiles_column": parts[0].smiles_column,
        "format": kind,
        "codes": codes | {"directed": options.directed},
    }
    return GraphFile(storage, notes)


def _joined(columns: Sequence[Mapping[str, Any]], sizes: Sequence[int]) -> dict[str, Any]:
    """Join named columns. A part that lacks one gets ``None``."""
    if len(columns) == 1:
        return dict(columns[0])
    starts = offsets(np.array(sizes))
    joined = {name: np.full(starts[-1], None) for name in dict.fromkeys(name for part in columns for name in part)}
    for part, start in zip(columns, starts, strict=False):
        for name, values in part.items():
            joined[name][start : start + len(values)] = values
    return joined


def _storage(parts: Sequence[Part], options: ReadOptions) -> tuple[FlatStorage, dict[str, Any]]:
    num_nodes = np.concatenate([part.num_nodes for part in parts])
    node_ptr = offsets(num_nodes)
    rows = {"x": [int(part.num_nodes.sum()) for part in parts], "edge_attr": [part.edges.shape[1] for part in parts]}
    values, codes = {}, {}
    for key, chosen in zip(KINDS, (options.node_attributes, options.edge_attributes), strict=True):
        if key in parts[0].features:
            values[key] = np.concatenate([part.features[key] for part in parts])
            continue
        attributes = _joined([part.attributes.get(key, {}) for part in parts], rows[key])
        values[key], codes[key] = to_features(attributes, np.array(rows[key]), KINDS[key], chosen)
    if not values["edge_attr"].shape[1]:
        del values["edge_attr"]
    if any(part.weights is not None for part in parts):
        weights = [np.ones(part.edges.shape[1]) if part.weights is None else part.weights for part in parts]
        values["edge_weight"] = np.concatenate(weights)

    # One integer holds both ends of an edge, numbered among all nodes, so that one sort orders the edges.
    bits = int(node_ptr[-1]).bit_length()
    starts = offsets(np.array(rows["x"]))
    keys = np.concatenate([((p.edges[0] + s) << bits) | (p.edges[1] + s) for p, s in zip(parts, starts, strict=False)])
    keys = _merge_repeats(keys, values, is_summed="edge_attr" in codes)
    edge_ptr = keys.searchsorted(node_ptr << bits)
    values["edge_index"] = np.stack([keys >> bits, keys & ((1 << bits) - 1)])
    if len(num_nodes) > 1:
        values["edge_index"] -= np.repeat(node_ptr[:-1], np.diff(edge_ptr))

    if "edge_weight" in values and values["edge_weight"].max(initial=0) > np.finfo(np.float32).max:
        raise ValueError("the weights of a repeated edge add up to more than float32 holds")
    tensors = {
        key: torch.from_numpy(value.astype(np.float32 if value.dtype.kind == "f" else np.int64, copy=False))
        for key, value in values.items()
    }
    slices = {key: torch.from_numpy(node_ptr if key == "x" else edge_ptr) for key in tensors}
    return FlatStorage(tensors, slices), codes


def _merge_repeats(keys: np.ndarray, values: dict[str, np.ndarray], is_summed: bool) -> np.ndarray:
    """Sort the edges and keep each once. Weights add up, and so do coded attributes, as in PyG's ``coalesce``."""
    carried = [key for key in values if key != "x"]
    order = keys.argsort(kind="stable" if "edge_attr" in values else None) if carried else None
    keys = np.sort(keys) if order is None else keys[order]
    is_first = np.ones(len(keys), dtype=bool)
    np.not_equal(keys[1:], keys[:-1], out=is_first[1:])
    for key in carried:
        ordered = values[key][order]
        adds = (key == "edge_weight" or is_summed) and not is_first.all()
        values[key] = np.add.reduceat(ordered, np.flatnonzero(is_first)) if adds else ordered[is_first]
    return keys[is_first]
