"""The steps that the commands share: building encodings, and choosing where they are computed."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from hydra.utils import instantiate
from omegaconf import DictConfig

from lpcaenc.api import encode, fit_encodings
from lpcaenc.cli.settings import is_first_rank, read_flag, read_path
from lpcaenc.encodings import Encoding
from lpcaenc.graphs import Graphs
from lpcaenc.graphs.outline import load_outline
from lpcaenc.results import EncodingResult


def graphs_to_encode(cfg: DictConfig, encodings: Sequence[Encoding] = ()) -> Any:
    """Return the configured dataset, or where its edges and splits are enough, its outline."""
    needs_edges_only = not any(one.reads_features for one in encodings)
    if needs_edges_only and (outline := load_outline(cfg.dataset.name, read_path(cfg, "data_dir"))):
        return outline
    from lpcaenc.cli.data import job_dataset  # It imports PyG.

    return job_dataset(cfg)


def chosen_graphs(cfg: DictConfig, dataset: Any) -> Graphs:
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


def fitted(cfg: DictConfig, encodings: Sequence[Encoding], dataset: Any) -> list[Encoding]:
    """Fit the encodings that learn from data, on the training graphs, or on all graphs where there are no splits."""
    if not any(encoding.needs_fit for encoding in encodings):
        return list(encodings)
    graphs = dataset.graphs[dataset.splits["train"]] if dataset.splits else dataset.graphs
    return fit_encodings(encodings, graphs, cfg.seed, job_device(cfg))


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
    cfg: DictConfig, graphs: Graphs, encodings: Sequence[Encoding], out: Path | None = None
) -> EncodingResult:
    """Encode the graphs, or read the result from the cache."""
    return encode(graphs, encodings, cache_dir=cache_dir(cfg), out=out, **run_settings(cfg))


def cache_dir(cfg: DictConfig) -> Path | None:
    if cfg.cache_dir is None and int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise ValueError("the ranks of torchrun share their work through cache_dir, so it cannot be null")
    return None if cfg.cache_dir is None else read_path(cfg, "cache_dir")
