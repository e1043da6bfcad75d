"""The steps that the commands share: loading, encoding and writing a job's output."""

import json
import os
from collections.abc import Mapping, Sequence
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
from lpcaenc.datasets import GraphDataset
from lpcaenc.encodings import Encoding
from lpcaenc.results import EncodingResult


def output_dir() -> Path:
    """Return the folder that Hydra made for the running job."""
    return Path(HydraConfig.get().runtime.output_dir)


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
    if cache_dir(cfg) is None and int(os.environ.get("WORLD_SIZE", 1)) > 1:
        raise ValueError("the ranks of torchrun share their work through cache_dir, so it cannot be null")
    return encode(graphs, encodings, cache_dir=cache_dir(cfg), out=out, **run_settings(cfg) | settings)


def write_tables(tables: Mapping[str, pd.DataFrame]) -> None:
    for name, table in tables.items():
        write_csv(table, output_dir() / name)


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


def cache_dir(cfg: DictConfig) -> Path | None:
    return None if cfg.cache_dir is None else read_path(cfg, "cache_dir")
