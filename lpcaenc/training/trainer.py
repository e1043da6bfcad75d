"""A model with its optimiser and data: one epoch, one evaluation, and the state that a resume needs."""

import math
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import Any

import numpy as np
import torch
from lightning_fabric import Fabric
from torch import Tensor, nn
from torch_geometric.data import Data
from tqdm import tqdm

from lpcaenc.datasets import GraphDataset
from lpcaenc.models.heads import Readout, spread_of
from lpcaenc.training.average import Average
from lpcaenc.training.filling import Filling
from lpcaenc.training.replay import Replay, replay_if_possible
from lpcaenc.training.settings import TrainingSettings
from lpcaenc.training.store import GraphStore, PairSource
from lpcaenc.training.tasks import Task

# A shorter run would not win back the time of recording its step.
LEAST_STEPS_TO_REPLAY = 100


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
        self._optimizer = settings.make_optimizer(model)
        self._scheduler = settings.scheduler(self._optimizer, self.steps_per_epoch)
        self._stepper: Any = fabric.setup_optimizers(self._optimizer)
        steps = settings.averaged_epochs * self.steps_per_epoch
        self._average = Average(model, steps) if steps else None
        # Other ranks, the compiler and float16's loss scaler all need Python in each step.
        is_plain = fabric.world_size == 1 and not compile and settings.precision != "16-mixed"
        is_long = settings.epochs * self.steps_per_epoch >= LEAST_STEPS_TO_REPLAY
        self._may_replay = fabric.device.type == "cuda" and is_plain and is_long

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
            replay = self.replay  # Recording draws random numbers.
            generator.manual_seed(seed + self.fabric.global_rank)
            groups = list(self._own_shares(order))
            for group, loss in zip(groups, (replay or self.plain_gradients)(groups), strict=True):
                self._stepper.step()
                self._scheduler.step()
                if self._average:
                    self._average.update()
                total_loss.add_(loss, alpha=len(group))
                seen += len(group)
                if bar is not None:
                    bar.update()
        self._stepper.zero_grad()
        return float(self.fabric.all_reduce(total_loss / seen))  # type: ignore[arg-type]

    @cached_property
    def replay(self) -> Replay | None:
        """The recorded step, where there is a GPU that gains from one. The model must be in training mode."""
        if not self._may_replay:
            return None
        filling = Filling(self.store, self.splits["train"], self.settings.batch_size, self.task.missing)
        return replay_if_possible(self.model, filling, self._differentiate)

    def plain_gradients(self, groups: list[np.ndarray]) -> Iterator[Tensor]:
        """Yield each batch's loss, while the parameters hold its gradient."""
        for batch in self.store.batches(groups):
            self._stepper.zero_grad()
            yield self._differentiate(batch)

    def _differentiate(self, batch: Data) -> Tensor:
        loss = self.task.loss(self._forward(batch), batch.y, self._units)
        self.fabric.backward(loss)
        if (most := self.settings.clip_norm) is not None:
            self.fabric.clip_gradients(self.model, self._stepper, max_norm=most, error_if_nonfinite=False)
        return loss.detach()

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
        # Batches that are small enough to replay would take longer to evaluate than to train on.
        batch_size = self.settings.batch_size * (4 if vars(self).get("replay") else 1)
        return self.store.apply(self._forward, indices, batch_size, self.dataset.per_node)

    def averaged(self) -> AbstractContextManager[None]:
        """A context in which the model has the weights that are scored and kept."""
        return self._average.swapped_in() if self._average else nullcontext()

    def validate(self) -> float:
        with self.averaged():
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
        } | ({"average": self._average} if self._average else {})


def _units(model: nn.Module, task: Task) -> Tensor:
    """What each target's error is divided by, so that the one in the largest units does not take over the loss."""
    if task.kind == "regression" and task.targets.size(1) > 1:
        return spread_of(task.targets[task.rows["train"]])
    readout = getattr(model, "readout", None)
    return readout.scale.clone() if isinstance(readout, Readout) else torch.ones(())
