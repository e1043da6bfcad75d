"""The training loop: epochs, selection on the validation score, logs and checkpoints."""

import math
import os
import time
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xxhash
from lightning_fabric import Fabric
from lightning_fabric.loggers import TensorBoardLogger
from lightning_fabric.plugins.environments import LightningEnvironment, TorchElasticEnvironment
from torch import nn
from tqdm import tqdm

from lpcaenc.core.checks import check_integers
from lpcaenc.core.devices import find_device
from lpcaenc.core.files import replacing
from lpcaenc.datasets import GraphDataset
from lpcaenc.datasets.splits import SPLITS
from lpcaenc.graphs.pyg import stored_graphs
from lpcaenc.training.checkpoint import CHECKPOINT_NAME, check_same_run, load_checkpoint, save_checkpoint
from lpcaenc.training.metrics import METRICS_OF_TASK
from lpcaenc.training.settings import TrainingSettings
from lpcaenc.training.store import PairSource
from lpcaenc.training.tasks import Task, number_nodes
from lpcaenc.training.trainer import Trainer


@dataclass(frozen=True)
class TrainingResult:
    """Scores in evaluation mode at ``best_epoch`` (counted from 1), and in ``history`` a row for every epoch.

    ``scores`` has every metric of the task on each split, and ``predictions`` each graph's or node's split, truth and
    prediction.
    """

    metric: str
    train: float
    val: float
    test: float
    best_epoch: int
    parameters: int
    history: pd.DataFrame
    scores: dict[str, dict[str, float | None]]
    predictions: pd.DataFrame


def fit(
    model: nn.Module,
    dataset: GraphDataset,
    settings: TrainingSettings,
    *,
    seed: int = 0,
    device: str = "auto",
    directory: Path | str | None = None,
    resume: Path | str | None = None,
    description: Mapping[str, Any] | None = None,
    tensorboard: bool = False,
    compile: bool = False,
    progress: bool = False,
    on_epoch: Callable[[dict[str, float]], object] | None = None,
    pairs: PairSource | None = None,
) -> TrainingResult:
    """Train ``model`` and leave it with the weights of the first epoch that has the best validation score.

    Args:
        model: A module from a batch to [graphs, outputs].
        dataset: The graphs, with any encoding attached, and their splits and task.
        settings: The optimisation.
        seed: Decides the order of the graphs, dropout and sign flips. The initial weights are the caller's.
        device: ``"auto"``, ``"cpu"``, ``"cuda"`` or ``"cuda:N"``.
        directory: Gets ``history.csv`` and a checkpoint after every epoch. If it has one, the run continues from it.
        resume: A checkpoint or run folder to continue from when ``directory`` has no checkpoint.
        description: JSON values that identify the model and the encoding. Checkpoints record them, and a run
            continues only if they, ``settings`` and ``seed`` are unchanged.
        tensorboard: Whether to log to ``directory/tensorboard`` too.
        compile: Whether to use ``torch.compile``.
        progress: Whether to show a progress bar.
        on_epoch: Is called after each epoch with its row of the history.
        pairs: Supplies ``pe_pair`` for each batch, if the graphs do not carry it.
    """
    check_integers(0, seed=seed)
    task = Task(dataset, settings.metric)
    if tensorboard and directory is None:
        raise ValueError("tensorboard needs a directory")
    folder = None if directory is None else Path(directory)
    if folder and (folder / "history.csv").exists() and not (folder / CHECKPOINT_NAME).exists():
        raise FileExistsError(f"{folder / 'history.csv'} is not from a training run; choose another folder")
    training = asdict(settings) | {"metric": task.metric}
    run = {**describe(dataset), "training": training, "seed": seed, **(description or {})}
    fabric = make_fabric(device, settings.precision, folder if tensorboard else None)
    trainer = Trainer(fabric, model, dataset, task, settings, pairs, compile)

    state: dict[str, Any] = {"run": run, "history": [], "best_epoch": 0, "best_model": None}
    if not fabric.is_global_zero:
        folder = resume = None
    if (checkpoint := fabric.broadcast(find_checkpoint(run, folder, resume))) is not None:
        trainer.load_state_dict(checkpoint)
        state = {name: checkpoint[name] for name in state}
    history = state["history"]

    steps = trainer.steps_per_epoch
    with tqdm(total=settings.epochs * steps, initial=len(history) * steps, unit="step", disable=not progress) as bar:
        for epoch in range(len(history) + 1, settings.epochs + 1):
            if settings.patience and len(history) - state["best_epoch"] >= settings.patience:
                break
            row = _run_epoch(trainer, epoch, seed, bar)
            if not history or task.improves(row["val"], history[state["best_epoch"] - 1]["val"]):
                with trainer.averaged():
                    state.update(best_epoch=epoch, best_model=deepcopy(model.state_dict()))
            history.append(row)
            bar.set_postfix({"epoch": epoch, "loss": row["train_loss"], f"val {task.metric}": row["val"]})
            fabric.log_dict(row, step=epoch)
            _save(folder, state | trainer.state_dict())
            if on_epoch is not None:
                on_epoch(dict(row))
    if checkpoint is not None:  # A finished run that is resumed in a new folder has written nothing yet.
        _save(folder, state | trainer.state_dict())
    for logger in fabric.loggers:
        logger.finalize("success")

    model.load_state_dict(state["best_model"])
    outputs = trainer.outputs(np.arange(len(dataset.graphs)))
    scores: dict[str, Any] = {
        metric: {split: task.score(outputs[task.rows[split]], split, metric) for split in SPLITS}
        for metric in METRICS_OF_TASK[task.kind]
    }
    predictions = task.table(outputs, dataset.output_names)
    return TrainingResult(
        metric=task.metric,
        **scores[task.metric],
        scores=scores,
        predictions=number_nodes(predictions, trainer.store.node_counts) if dataset.per_node else predictions,
        best_epoch=state["best_epoch"],
        parameters=sum(parameter.numel() for parameter in model.parameters()),
        history=pd.DataFrame(history),
    )


def make_fabric(device: str, precision: Any, tensorboard_in: Path | None = None) -> Fabric:
    """A Fabric for this process: alone on one device, or as one rank of ``torchrun``."""
    place = find_device(device)
    accelerator = place.type
    if precision == "16-mixed" and accelerator == "cpu":
        raise ValueError("precision=16-mixed needs a GPU; on a CPU use bf16-mixed or 32-true")
    try:
        logger = None if tensorboard_in is None else TensorBoardLogger(tensorboard_in, "tensorboard", version="")
    except ModuleNotFoundError as error:
        raise ValueError("tensorboard is not installed: pip install 'lpcaenc[tensorboard]'") from error
    # Left to detect its surroundings, Fabric takes the tasks of a SLURM job for the ranks of one run.
    placement: dict[str, Any] = {
        "devices": 1 if place.index is None else [place.index],
        "plugins": LightningEnvironment(),
    }
    if TorchElasticEnvironment.detect() and (ranks := int(os.environ["WORLD_SIZE"])) > 1:
        devices = int(os.environ["LOCAL_WORLD_SIZE"])
        placement = {
            "strategy": "ddp",
            "devices": devices,
            "num_nodes": ranks // devices,
            "plugins": TorchElasticEnvironment(),
        }
    fabric = Fabric(accelerator=accelerator, precision=precision, loggers=logger, **placement)
    if "strategy" in placement:
        fabric.launch()
    return fabric


def find_checkpoint(run: Mapping[str, Any], folder: Path | None, resume: Path | str | None) -> dict[str, Any] | None:
    """The checkpoint to continue from, if any. One of another run is refused, so that it is never overwritten."""
    source = folder if folder is not None and (folder / CHECKPOINT_NAME).exists() else resume
    if source is None:
        return None
    checkpoint = load_checkpoint(source)
    check_same_run(checkpoint["run"], run, Path(source))
    return checkpoint


def describe(dataset: GraphDataset) -> dict[str, Any]:
    """The digests keep a resume from going on with other graphs, features, targets or splits."""
    stored, splits = stored_graphs(dataset.graphs), dataset.node_splits or dataset.splits
    groups = {
        "targets_and_splits": [stored.gather("y"), *(splits[split] for split in SPLITS)],
        "edges_and_features": [stored.gather(key) for key in ("edge_index", "x", "edge_attr") if key in stored.values],
    }
    digests = {
        name: xxhash.xxh3_64_hexdigest(b"|".join(array.numpy(force=True).tobytes() for array in arrays))
        for name, arrays in groups.items()
    }
    names = ("task", "num_outputs", "output_names", "codes", "per_node")
    return {"dataset": dataset.name} | digests | {name: getattr(dataset, name) for name in names}


def _run_epoch(trainer: Trainer, epoch: int, seed: int, bar: tqdm) -> dict[str, float]:
    start, cpu_start, learning_rate = time.perf_counter(), time.process_time(), trainer.learning_rate
    loss = trainer.train_epoch(int(np.random.SeedSequence([seed, epoch]).generate_state(1)[0]), bar)
    if not math.isfinite(loss):
        raise ValueError(f"the loss is {loss} in epoch {epoch}; lower learning_rate, or look for NaN in the data")
    row = {"epoch": epoch, "learning_rate": learning_rate, "train_loss": loss, "val": trainer.validate()}
    return row | {"seconds": time.perf_counter() - start, "cpu_seconds": time.process_time() - cpu_start}


def _save(folder: Path | None, state: Mapping[str, Any]) -> None:
    if folder is not None:
        save_checkpoint(state, folder / CHECKPOINT_NAME)
        with replacing(folder / "history.csv") as file:
            pd.DataFrame(state["history"]).to_csv(file, index=False)
