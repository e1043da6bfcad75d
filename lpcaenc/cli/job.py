"""The steps that the commands share: loading, encoding and writing a job's output."""

import json
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.utils import instantiate
from omegaconf import DictConfig

from lpcaenc.datasets import GraphDataset, load_dataset
from lpcaenc.encodings import Encoding, EncodingResult, encode
from lpcaenc.encodings.storage import replacing

# The jobs of a sweep run in one process, and only the latest dataset is worth its memory.
_load_once = lru_cache(maxsize=1)(load_dataset)


def output_dir() -> Path:
    """Return the folder that Hydra made for the running job."""
    return Path(HydraConfig.get().runtime.output_dir)


def job_dataset(cfg: DictConfig) -> GraphDataset:
    """Return the configured dataset. The jobs of a sweep share it, so it must not be changed."""
    return _load_once(cfg.dataset.name, read_path(cfg, "data_dir"))


def job_encoding(cfg: DictConfig) -> Encoding:
    """Build the configured encoding. Call it before loading the dataset, so that a bad setting fails at once."""
    return instantiate(cfg.encoding, _convert_="all")


def encode_dataset(cfg: DictConfig, dataset: GraphDataset, encoding: Encoding) -> EncodingResult:
    """Encode every graph of ``dataset``, or read the result from the cache."""
    return encode(
        dataset.graphs,
        encoding,
        device=cfg.device,
        backend=cfg.backend,
        seed=cfg.seed,
        cache_dir=None if cfg.cache_dir is None else read_path(cfg, "cache_dir"),
        progress=read_flag(cfg, "progress"),
    )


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
    if cfg[setting] is None:
        raise ValueError(f"{setting} must be a path; got null")
    # Hydra reads a folder named 2024 as a number, and a shell need not expand the ~ in KEY=~/folder.
    return Path(HydraConfig.get().runtime.cwd) / Path(str(cfg[setting])).expanduser()
