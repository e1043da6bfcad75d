"""``lpcaenc train``: encode a dataset or find it in the cache, and train a model on it."""

import logging
from dataclasses import asdict, replace
from typing import Any

import torch
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf

from lpcaenc.cli.job import encode_dataset, job_dataset, job_encoding, output_dir, read_flag, read_path, write_metrics
from lpcaenc.models import Embedding, Inputs
from lpcaenc.training import TrainingSettings, fit
from lpcaenc.training.checkpoint import CHECKPOINT_NAME

logger = logging.getLogger(__name__)


def run(cfg: DictConfig) -> float:
    """Train, write ``metrics.json``, and return the validation score, which is what a sweeper should optimise."""
    encoding = job_encoding(cfg)
    settings, embedding = TrainingSettings(**cfg.training), Embedding(**cfg.embedding)
    flags = {name: read_flag(cfg, name) for name in ("tensorboard", "compile", "progress")}
    build_model = instantiate(cfg.model, _partial_=True)
    build_model(Inputs(), 1)  # A bad model setting should fail before the encoding is computed.

    dataset = job_dataset(cfg)
    encoded = encode_dataset(cfg, dataset, encoding)
    embedding = embedding.sized_for(encoded.width)
    inputs = Inputs(dataset.node_features, dataset.edge_features, encoded.width, encoded.channels, embedding)
    torch.manual_seed(cfg.seed)
    model = build_model(inputs, dataset.num_outputs)

    config: Any = OmegaConf.to_container(cfg, resolve=True)
    config["embedding"] = asdict(embedding)
    if not (output_dir() / CHECKPOINT_NAME).exists():  # Otherwise the config there belongs to that checkpoint.
        OmegaConf.save(config, output_dir() / "config.yaml")

    result = fit(
        model,
        replace(dataset, graphs=encoded.attach(dataset.graphs, pairs=model.reads_all_pairs)),
        settings,
        seed=cfg.seed,
        device=cfg.device,
        directory=output_dir(),
        resume=None if cfg.resume is None else read_path(cfg, "resume"),
        description={
            "model": config["model"],
            "inputs": asdict(inputs),
            "num_outputs": dataset.num_outputs,
            "encoding": encoded.metadata,
        },
        **flags,
    )
    summary = {name: value for name, value in vars(result).items() if name != "history"}
    write_metrics(summary | result.history[["seconds", "cpu_seconds"]].sum().to_dict())
    logger.info(
        "%(metric)s at epoch %(best_epoch)d: train %(train).4f, val %(val).4f, test %(test).4f "
        "(%(parameters)d parameters)",
        summary,
    )
    logger.info("Saved in %s", output_dir())
    return result.val
