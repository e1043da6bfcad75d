"""A model with its optimiser and data: one epoch, one evaluation, and the state that a resume needs."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from lightning_fabric import Fabric
from torch import Tensor, nn
from tqdm import tqdm

from lpcaenc.datasets import GraphDataset
from lpcaenc.models.heads import Readout, spread_of
from lpcaenc.training.settings import TrainingSettings
from lpcaenc.training.store import GraphStore, PairSource
from lpcaenc.training.tasks import Task


class Trainer:
    """Runs ``model`` on a dataset, on the device and in the precision that ``fabric`` was given."""

    def __init__(
        self,
        fabric: Fabric,
        model: nn.Module,
        dataset: GraphDataset,
        task: Task,
        settings: TrainingSettings,
        pairs: PairSource | None = None,
        compile: bool = False,
    ) -> None:
        self.fabric, self.model, self.task, self.settings = fabric, model, task, settings
        self.store = GraphStore(dataset.graphs, fabric.device, pairs, {"y": task.training_targets()})
        self.dataset, self.splits = dataset, {name: indices.numpy() for name, indices in dataset.splits.items()}
        self._units = _units(model, task).to(fabric.device)
        self.steps_per_epoch = math.ceil(len(self.splits["train"]) / settings.batch_size)
        self._forward = fabric.setup_module(model)
        if compile:
            self._forward = torch.compile(self._forward, dynamic=True)  # type: ignore[assignment]
        self._parameters = list(model.parameters())
        # Fabric cannot clip the gradients of a fused optimiser while it scales the loss for float16.
        fused = settings.precision != "16-mixed"
        self._optimizer = torch.optim.AdamW(
            self._parameters, settings.learning_rate, weight_decay=settings.weight_decay, fused=fused
        )
        self._scheduler = settings.scheduler(self._optimizer, self.steps_per_epoch)
        self._stepper: Any = fabric.setup_optimizers(self._optimizer)

    @property
    def learning_rate(self) -> float:
        """The rate of the next step."""
        return float(self._scheduler.get_last_lr()[0])

    def train_epoch(self, seed: int, bar: tqdm | None = None) -> float:
        """Take one pass over the shuffled training graphs and return the mean loss per graph.

        ``seed`` decides the order, dropout and sign flips, so a resume needs no generator state.
        """
        device = self.fabric.device
        order = np.random.default_rng(seed).permutation(self.splits["train"])
        total_loss, seen = torch.zeros((), device=device), 0
        self.model.train()
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            # torch.manual_seed would also reach the GPUs that fork_rng does not restore.
            generator = (
                torch.cuda.default_generators[device.index] if device.type == "cuda" else torch.default_generator
            )
            generator.manual_seed(seed + self.fabric.global_rank)
            for batch in self.store.batches(list(self._own_shares(order))):
                loss = self.task.loss(self._forward(batch), batch.y, self._units)
                self.fabric.backward(loss)
                if self.settings.clip_norm is not None:
                    self.fabric.clip_gradients(
                        self.model, self._stepper, max_norm=self.settings.clip_norm, error_if_nonfinite=False
                    )
                self._stepper.step()
                self._stepper.zero_grad()
                self._scheduler.step()
                total_loss += loss.detach() * len(batch.node_counts)
                seen += len(batch.node_counts)
                if bar is not None:
                    bar.update()
        return float(self.fabric.all_reduce(total_loss / seen))  # type: ignore[arg-type]

    def _own_shares(self, order: np.ndarray) -> Iterator[np.ndarray]:
        """This rank's graphs of each batch. Every rank must take each step, so a short last batch repeats graphs."""
        rank, ranks = self.fabric.global_rank, self.fabric.world_size
        for start in range(0, len(order), self.settings.batch_size):
            batch = order[start : start + self.settings.batch_size]
            yield np.resize(batch, max(len(batch), ranks))[rank::ranks]

    def outputs(self, indices: np.ndarray) -> Tensor:
        """The model's outputs for some graphs, or for their nodes, in evaluation mode."""
        self.model.eval()
        if self.fabric.world_size > 1:  # Each rank has gathered batch-norm statistics of its own.
            for buffer in self.model.buffers():
                torch.distributed.broadcast(buffer, src=0)
        return self.store.apply(self._forward, indices, self.settings.batch_size, self.dataset.per_node)

    def validate(self) -> float:
        outputs = self.outputs(self.splits["val"])
        value = self.task.score(outputs[self.task.rows["val"]] if self.dataset.node_splits else outputs, "val")
        assert value is not None
        return value

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._stateful().items()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        # JSON has turned the optimiser's parameter numbers into strings.
        moments = {int(number): values for number, values in state["optimizer"]["state"].items()}
        state = {**state, "optimizer": {**state["optimizer"], "state": moments}}
        for name, part in self._stateful().items():
            part.load_state_dict(state[name])

    def _stateful(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "optimizer": self._optimizer,
            "scheduler": self._scheduler,
            "loss_scaler": self.fabric.strategy.precision,
        }


def _units(model: nn.Module, task: Task) -> Tensor:
    """What each target's error is divided by, so that the one in the largest units does not take over the loss."""
    if task.kind == "regression" and task.targets.size(1) > 1:
        return spread_of(task.targets[task.rows["train"]])
    readout = getattr(model, "readout", None)
    return readout.scale.clone() if isinstance(readout, Readout) else torch.ones(())
