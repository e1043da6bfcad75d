"""The steps that the commands share: loading, encoding and writing a job's output."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf
from torch_geometric.data import InMemoryDataset

from lpcaenc.analysis import write_csv
from lpcaenc.api import encode
from lpcaenc.cli.dispatch import is_first_rank
from lpcaenc.core.files import replacing
from lpcaenc.datasets import GraphDataset, from_file, from_pyg, load_dataset
from lpcaenc.datasets.files import ReadOptions, read_cached
from lpcaenc.encodings import Encoding
from lpcaenc.results import EncodingResult

# The jobs of a sweep run in one process, and only the latest dataset is worth its memory.
_load_once = lru_cache(maxsize=1)(load_dataset)


def output_dir() -> Path:
    """Return the folder that Hydra made for the running job."""
    return Path(HydraConfig.get().runtime.output_dir)


def job_dataset(cfg: DictConfig) -> GraphDataset:
    """Return the configured dataset. The jobs of a sweep share it, so it must not be changed."""
    settings = cfg.dataset
    if settings.name == "file":
        options = ReadOptions(**{option.name: settings[option.name] for option in fields(ReadOptions)})
        path = read_path(cfg, "dataset.path")
        return from_file(path.name, read_cached(path, options, _cache_dir(cfg)))
    if settings.name == "pyg":
        name = settings.source.get("name") or settings.source._target_.rpartition(".")[2]
        return from_pyg(str(name), instantiate(settings.source, _convert_="all"), settings.task, settings.split_seed)
    return _load_once(settings.name, read_path(cfg, "data_dir"))


def chosen_graphs(cfg: DictConfig, dataset: GraphDataset) -> InMemoryDataset:
    """Return the graphs that the settings ``split`` and ``max_graphs`` ask for."""
    if cfg.split not in ("all", *dataset.splits):
        raise ValueError(f"split must be one of {', '.join(['all', *dataset.splits])}; got {cfg.split!r}")
    if cfg.max_graphs is not None and (type(cfg.max_graphs) is not int or cfg.max_graphs < 1):
        raise ValueError(f"max_graphs must be a positive integer or null; got {cfg.max_graphs!r}")
    graphs = dataset.graphs if cfg.split == "all" else dataset.graphs[dataset.splits[cfg.split]]
    return graphs if cfg.max_graphs is None else graphs[: cfg.max_graphs]


def job_encodings(cfg: DictConfig) -> list[Encoding]:
    """Build the configured encodings. Call it before loading the dataset, so that a bad setting fails at once."""
    return [instantiate(cfg[name], _convert_="all") for name in ("encoding", "extra") if name in cfg]


def fitted(cfg: DictConfig, encodings: Sequence[Encoding], dataset: GraphDataset) -> list[Encoding]:
    """Fit the encodings that learn from data, on the training graphs, or on all graphs where there are no splits."""
    if not any(encoding.needs_fit for encoding in encodings):
        return list(encodings)
    graphs = dataset.graphs[dataset.splits["train"]] if dataset.splits else dataset.graphs
    return [one.fit(graphs, seed=cfg.seed, device=job_device(cfg)) if one.needs_fit else one for one in encodings]  # type: ignore[attr-defined]


def name_of(encodings: Sequence[Encoding]) -> str:
    return " + ".join(map(repr, encodings))


def job_device(cfg: DictConfig) -> str:
    """Return the device, where ``auto`` shares this machine's GPUs among ranks or the jobs of a parallel sweep."""
    if cfg.device != "auto" or cfg.backend == "numba" or torch.cuda.device_count() < 2:
        return cfg.device
    hydra = HydraConfig.get()
    is_parallel = hydra.mode == RunMode.MULTIRUN and hydra.runtime.choices["hydra/launcher"] != "basic"
    number = int(os.environ.get("LOCAL_RANK", hydra.job.num if is_parallel else 0))
    return f"cuda:{number % torch.cuda.device_count()}"


def run_settings(cfg: DictConfig) -> dict[str, Any]:
    progress = read_flag(cfg, "progress") and is_first_rank()
    return {"device": job_device(cfg), "backend": cfg.backend, "seed": cfg.seed, "progress": progress}


def encode_graphs(
    cfg: DictConfig, graphs: InMemoryDataset, encodings: Sequence[Encoding], out: Path | None = None, **settings: Any
) -> EncodingResult:
    """Encode the graphs, or read the result from the cache."""
    if _cache_dir(cfg) is None and int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise ValueError("the ranks of torchrun share their work through cache_dir, so it cannot be null")
    return encode(graphs, encodings, cache_dir=_cache_dir(cfg), out=out, **run_settings(cfg) | settings)


def write_origins(dataset: GraphDataset) -> None:
    """For a user's file, write which line and node each graph and row of the output came from."""
    if dataset.file is None:
        return
    write_csv(dataset.file.origins.reset_index(names="graph"), output_dir() / "graphs.csv")
    named = [(graph, *node) for graph, names in enumerate(dataset.file.node_names) for node in enumerate(names or ())]
    for name, table in (
        ("nodes", pd.DataFrame(named, columns=["graph", "row", "name"])),
        ("skipped", dataset.file.skipped),
    ):
        if len(table):
            write_csv(table, output_dir() / f"{name}.csv")


def write_metrics(metrics: Mapping[str, object]) -> None:
    """Write ``metrics.json``. It appears whole or not at all, so its presence marks a finished job."""
    with replacing(output_dir() / "metrics.json") as file:
        file.write(f"{json.dumps(metrics, indent=2)}\n".encode())


def read_flag(cfg: DictConfig, setting: str) -> bool:
    """Return a true-or-false setting. On the command line, "no" is a string, which would count as true."""
    if not isinstance(cfg[setting], bool):
        raise ValueError(f"{setting} must be true or false; got {cfg[setting]!r}")
    return cfg[setting]


def read_path(cfg: DictConfig, setting: str) -> Path:
    """Return a setting that names a file or folder, as an absolute path."""
    if (value := OmegaConf.select(cfg, setting)) is None:
        raise ValueError(f"{setting} must be a path; set it with {setting}=PATH")
    # Hydra reads a folder named 2024 as a number, and a shell need not expand the ~ in KEY=~/folder.
    return Path(HydraConfig.get().runtime.cwd) / Path(str(value)).expanduser()


def _cache_dir(cfg: DictConfig) -> Path | None:
    return None if cfg.cache_dir is None else read_path(cfg, "cache_dir")
