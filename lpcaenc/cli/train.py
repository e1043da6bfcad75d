"""``lpcaenc train``: encode a dataset or find it in the cache, and train a model on it."""

from dataclasses import asdict, replace
from typing import Any

import torch
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf

from lpcaenc.cli import data, job
from lpcaenc.cli.dispatch import is_first_rank
from lpcaenc.cli.summary import log_summary
from lpcaenc.models import Embedding, Inputs
from lpcaenc.training import TrainingSettings, fit, fit_and_retrain
from lpcaenc.training.checkpoint import CHECKPOINT_NAME

_PROTOCOLS = {"best_epoch": fit, "retrain": fit_and_retrain}


def run(cfg: DictConfig) -> float:
    """Train, write ``metrics.json``, and return the validation score, which is what a sweeper should optimise."""
    encodings = job.job_encodings(cfg)
    settings, embedding = TrainingSettings(**cfg.training), Embedding(**cfg.embedding)
    flags = {name: job.read_flag(cfg, name) for name in ("tensorboard", "compile")}
    if cfg.protocol not in _PROTOCOLS:
        raise ValueError(f"protocol must be best_epoch or retrain; got {cfg.protocol!r}")
    build_model = instantiate(cfg.model, _partial_=True)
    build_model(Inputs(encoding_channels=1), 1)  # A bad model setting should fail before the encoding is computed.

    dataset = data.labelled_dataset(cfg)
    encoded = job.encode_graphs(cfg, dataset.graphs, job.fitted(cfg, encodings, dataset))
    embedding = replace(embedding.sized_for(encoded.width), all_pairs=embedding.all_pairs and encoded.has_all_pairs)
    inputs = Inputs(dataset.node_features, dataset.edge_features, encoded.width, encoded.channels, embedding)
    torch.manual_seed(cfg.seed)
    model = build_model(inputs, dataset.num_outputs)
    if dataset.task == "regression" and cfg.dataset.name in ("file", "pyg"):
        model.readout.scale_like(dataset.graphs._data.y[dataset.splits["train"]])

    config: Any = OmegaConf.to_container(cfg, resolve=True)
    config["embedding"] = asdict(embedding)
    # Beside a checkpoint, the config belongs to that checkpoint.
    if is_first_rank() and not (job.output_dir() / CHECKPOINT_NAME).exists():
        OmegaConf.save(config, job.output_dir() / "config.yaml")

    result = _PROTOCOLS[cfg.protocol](
        model,
        replace(dataset, graphs=encoded.attach(dataset.graphs, pairs=model.reads_all_pairs)),
        settings,
        seed=cfg.seed,
        device=job.job_device(cfg),
        directory=job.output_dir(),
        resume=None if cfg.resume is None else job.read_path(cfg, "resume"),
        description={"model": config["model"], "inputs": asdict(inputs), "encoding": encoded.metadata},
        progress=job.run_settings(cfg)["progress"],
        **flags,
    )
    if is_first_rank():
        job.write_tables(data.origin_tables(dataset))
        summary = {name: value for name, value in vars(result).items() if name != "history"}
        job.write_metrics(summary | result.history[["seconds", "cpu_seconds"]].sum().to_dict())
        scores = {split: f"{summary[split]:.4f}" for split in ("train", "val", "test")}
        when = f"at epoch {result.best_epoch}" if cfg.protocol == "best_epoch" else "over the last epochs"
        log_summary(f"{result.metric} {when} on {dataset.name}", scores | {"parameters": f"{result.parameters:,}"})
    return result.val
