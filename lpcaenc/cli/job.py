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
from torch_geometric.data import InMemoryDataset

from lpcaenc.api import encode, fit_encodings
from lpcaenc.cli.settings import is_first_rank, read_flag, read_path
from lpcaenc.datasets import GraphDataset
from lpcaenc.encodings import Encoding
from lpcaenc.results import EncodingResult


def job_encodings(cfg: DictConfig) -> list[Encoding]:
    """Build the configured encodings. Call it before loading the dataset, so that a bad setting fails at once."""
    return [instantiate(cfg[name], _convert_="all") for name in ("encoding", "extra") if name in cfg]


def fitted(cfg: DictConfig, encodings: Sequence[Encoding], dataset: GraphDataset) -> list[Encoding]:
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
    cfg: DictConfig, graphs: InMemoryDataset, encodings: Sequence[Encoding], out: Path | None = None
) -> EncodingResult:
    """Encode the graphs, or read the result from the cache."""
    return encode(graphs, encodings, cache_dir=cache_dir(cfg), out=out, **run_settings(cfg))


def cache_dir(cfg: DictConfig) -> Path | None:
    if cfg.cache_dir is None and int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise ValueError("the ranks of torchrun share their work through cache_dir, so it cannot be null")
    return None if cfg.cache_dir is None else read_path(cfg, "cache_dir")
