"""``lpcaenc train``: encode a dataset or find it in the cache, and train a model on it."""

from dataclasses import asdict
from textwrap import shorten
from typing import Any

from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf

from lpcaenc.cli import data, job
from lpcaenc.cli.output import Output
from lpcaenc.cli.settings import is_first_rank, read_flag, read_path
from lpcaenc.cli.summary import log_summary
from lpcaenc.core.checks import check_choice
from lpcaenc.datasets import GraphDataset
from lpcaenc.datasets.splits import SPLITS
from lpcaenc.models import Embedding
from lpcaenc.training import TrainingResult
from lpcaenc.training.checkpoint import CHECKPOINT_NAME
from lpcaenc.training.encoded import Encoder
from lpcaenc.training.experiment import PROTOCOLS, Experiment, reads_pairs, settings_for

# The training loop guards its own files.
OUTPUTS = ("config.yaml", "predictions.csv")


def run(cfg: DictConfig, output: Output) -> float:
    """Train, write ``metrics.json``, and return the validation score, which is what a sweeper should optimise."""
    encodings = job.job_encodings(cfg)
    embedding = Embedding(**cfg.embedding)
    encoder = Encoder(cache_dir=job.cache_dir(cfg), memory_budget=cfg.memory_budget, **job.run_settings(cfg))
    options: dict[str, Any] = {name: read_flag(cfg, name) for name in ("tensorboard", "compile")}
    options["resume"] = None if cfg.resume is None else read_path(cfg, "resume")
    check_choice("protocol", cfg.protocol, PROTOCOLS)
    build_model = instantiate(cfg.model, _partial_=True)
    # A bad setting should fail before the dataset is loaded.
    reads_pairs(build_model, embedding)
    settings_for(None, cfg.training)

    dataset = data.labelled_dataset(cfg)
    settings = settings_for(dataset, cfg.training)
    experiment = Experiment(dataset, encodings, build_model, embedding, settings, encoder)
    config: Any = OmegaConf.to_container(cfg, resolve=True)
    config["embedding"], config["training"]["epochs"] = asdict(experiment.inputs.embedding), settings.epochs
    if dataset.per_node:
        config["model"]["pooling"] = "none"
    # Beside a checkpoint, the config belongs to that checkpoint.
    if is_first_rank() and not (output.path / CHECKPOINT_NAME).exists():
        output.write_yaml("config.yaml", config)

    result = experiment.run(cfg.protocol, directory=output.path, **options).result
    assert result is not None
    if is_first_rank():
        output.write_yaml("config.yaml", config)
        _report(cfg, output, dataset, result)
    return result.val


def _report(cfg: DictConfig, output: Output, dataset: GraphDataset, result: TrainingResult) -> None:
    output.write_tables({"predictions.csv": data.beside_origins(dataset, result.predictions)})
    output.write_tables(data.origin_tables(dataset))
    summary = {name: value for name, value in vars(result).items() if name not in ("history", "predictions")}
    summary |= {"task": dataset.task, "targets": dataset.output_names}
    output.finish(summary | result.history[["seconds", "cpu_seconds"]].sum().to_dict())

    rows = {}
    if dataset.output_names:
        rows["classes" if dataset.task == "multiclass" else "targets"] = shorten(", ".join(dataset.output_names), 200)
    rows |= {split: f"{summary[split]:.4f}" for split in SPLITS}
    others = {
        name: of["test"] for name, of in result.scores.items() if name != result.metric and of["test"] is not None
    }
    rows["test, also"] = ", ".join(f"{name} {value:.4f}" for name, value in others.items())
    when = f"at epoch {result.best_epoch}" if cfg.protocol == "best_epoch" else "over the last epochs"
    log_summary(
        f"{result.metric} {when} on {dataset.name}", rows | {"parameters": f"{result.parameters:,}"}, output.path
    )
