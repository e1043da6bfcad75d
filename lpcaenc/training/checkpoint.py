"""Checkpoints: one safetensors file whose header holds everything that is not a tensor, as JSON."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from lpcaenc.core.files import replacing
from lpcaenc.training.metrics import METRICS_OF_TASK

FORMAT_VERSION = 1
CHECKPOINT_NAME = "checkpoint.safetensors"
_UNWEIGHTED_IN_0_2 = ("RWSE", "RRWP", "LapPE", "Diffusion", "PStep", "Adjacency")
_UNRECORDED_IN_0_2 = ("edges_and_features", "codes", "per_node")


def save_checkpoint(state: Mapping[str, Any], path: Path) -> None:
    """Write nested tensors and JSON values. A kill at any moment leaves the old file or the new one."""
    tensors: dict[str, Tensor] = {}

    def set_aside(tensor: Tensor) -> dict[str, str]:
        name = str(len(tensors))
        tensors[name] = tensor.detach().cpu().contiguous()
        return {"__tensor__": name}

    header = {"format_version": str(FORMAT_VERSION), "state": json.dumps(state, default=set_aside)}
    with replacing(path) as file:
        file.write(save(tensors, header))


def load_checkpoint(path: Path | str) -> dict[str, Any]:
    """Read a checkpoint, given its file or the folder of its run. No code from the file is run.

    ``best_model`` is the ``state_dict`` at the best validation epoch, and ``run`` says what was trained on what.
    """
    path = Path(path) / CHECKPOINT_NAME if Path(path).is_dir() else Path(path)
    if not path.is_file():
        raise ValueError(f"there is no checkpoint at {path}")
    try:
        with safe_open(path, framework="pt") as file:
            header = file.metadata() or {}
            if (version := header.get("format_version")) != str(FORMAT_VERSION):
                raise ValueError(f"{path} has checkpoint format {version}; this version reads {FORMAT_VERSION}")
            state = json.loads(
                header["state"],
                object_hook=lambda node: file.get_tensor(node["__tensor__"]).clone() if "__tensor__" in node else node,
            )
    except SafetensorError as error:
        raise ValueError(f"{path} is damaged or is not a checkpoint: {error}") from error
    for described in state.get("run", {}).get("encoding", {}).get("encodings", []):
        _migrate_encoding(described)
    if "training" in (run := state.get("run", {})):
        unrecorded = {"metric": METRICS_OF_TASK[run["task"]][0], "optimizer": "adamw", "averaged_epochs": 0}
        run["training"] = unrecorded | run["training"]
    return state


def _migrate_encoding(described: dict[str, Any]) -> None:
    """Name the present encoding that gives a model of version 0.2 the inputs it was trained on."""
    name, settings = described["name"], described["settings"]
    if name in _UNWEIGHTED_IN_0_2:
        settings.setdefault("weighted", False)
    if name in ("LPCA", "LPCASim", "LPCAInv", "LPCAKernel") and described["version"] == 2:
        described["version"] = 3
        converges_without_gamma = name in ("LPCA", "LPCASim") and not (settings.get("margin") or settings.get("gamma"))
        if converges_without_gamma or (name == "LPCASim" and settings["start"] == "graph"):
            settings["start"] = "graph_0.2"


def check_same_run(stored: Mapping[str, Any], current: Mapping[str, Any], path: Path) -> None:
    """Refuse to continue a checkpoint under other settings, naming those that differ."""
    before, now = _flatten(stored), _flatten(json.loads(json.dumps(current)))
    changes = [
        f"{name} was {before.get(name)!r} and is now {now.get(name)!r}"
        for name in before | now
        if before.get(name) != now.get(name) and not _is_moot(name, before)
    ]
    if changes:
        raise ValueError(f"the checkpoint in {path} belongs to another run: {'; '.join(changes)}")


def _is_moot(name: str, stored: Mapping[str, Any]) -> bool:
    # Where an encoding read weights, their digest is compared.
    return name.endswith(".weighted") or (name.split(".")[0] in _UNRECORDED_IN_0_2 and name not in stored)


def _flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for name, value in tree.items():
        if isinstance(value, list) and value and isinstance(value[0], Mapping):
            value = {str(position): item for position, item in enumerate(value)}
        flat.update(_flatten(value, f"{prefix}{name}.") if isinstance(value, Mapping) else {prefix + name: value})
    return flat
