"""The settings of a training run, and the learning-rate schedules that they choose between."""

import math
from dataclasses import dataclass

from torch import nn
from torch.optim import AdamW, Optimizer
from torch.optim.lr_scheduler import LambdaLR, LRScheduler, OneCycleLR

from lpcaenc.core.checks import check_choice, check_integers, check_numbers
from lpcaenc.training.metrics import METRICS
from lpcaenc.training.muon import Muon


@dataclass(frozen=True)
class TrainingSettings:
    """Everything about the optimisation that affects the trained weights.

    Args:
        epochs: Passes over the training graphs.
        batch_size: Graphs per step.
        learning_rate: The peak rate.
        weight_decay: The decoupled decay, on every parameter.
        schedule: ``"cosine"`` rises linearly and then follows half a cosine to zero, step by step.
            ``"cosine_by_epoch"`` is GraphGPS's form, constant within an epoch, whose first epoch learns next to
            nothing. ``"one_cycle"`` is torch's ``OneCycleLR``. GraphiT's are ``"halving"``, which halves the rate
            every 50 epochs, and ``"inverse_sqrt"``, which rises linearly and then falls as 1 / √step.
        warmup_epochs: The length of the rise.
        warmup_steps: The same for ``"inverse_sqrt"``.
        clip_norm: The largest norm of the whole gradient, or ``None`` for no clipping.
        precision: ``"32-true"``, ``"bf16-mixed"`` or ``"16-mixed"``.
        metric: What is reported, and picks the best epoch. ``None``: the task's usual one.
        patience: Stop after this many epochs without a better validation score. ``None``: never.
        optimizer: ``"adamw"``, or ``"muon"`` for Muon on the hidden linear maps and AdamW on the rest.
        averaged_epochs: Score and keep a moving average of the weights over about this many epochs. 0: no average.
    """

    epochs: int = 50
    batch_size: int = 64
    learning_rate: float = 1e-3
    weight_decay: float = 1e-5
    schedule: str = "cosine"
    warmup_epochs: float = 2
    warmup_steps: int = 2000
    clip_norm: float | None = 1.0
    precision: str = "32-true"
    metric: str | None = None
    patience: int | None = None
    optimizer: str = "adamw"
    averaged_epochs: float = 0

    def __post_init__(self) -> None:
        check_integers(1, epochs=self.epochs, batch_size=self.batch_size, warmup_steps=self.warmup_steps)
        rates = {"learning_rate": self.learning_rate, "weight_decay": self.weight_decay}
        check_numbers(0, math.inf, warmup_epochs=self.warmup_epochs, averaged_epochs=self.averaged_epochs, **rates)
        if self.clip_norm is not None:
            check_numbers(1e-12, math.inf, clip_norm=self.clip_norm)
        check_choice("schedule", self.schedule, ("cosine", "cosine_by_epoch", "one_cycle", "halving", "inverse_sqrt"))
        if self.metric is not None:
            check_choice("metric", self.metric, METRICS)
        if self.patience is not None:
            check_integers(1, patience=self.patience)
        check_choice("optimizer", self.optimizer, ("adamw", "muon"))
        check_choice("precision", self.precision, ("32-true", "bf16-mixed", "16-mixed"))
        if self.schedule == "one_cycle" and not 0 < self.warmup_epochs < self.epochs:
            raise ValueError(f"one_cycle needs 0 < warmup_epochs < epochs; got {self.warmup_epochs} and {self.epochs}")

    def make_optimizer(self, model: nn.Module) -> Optimizer:
        if self.optimizer == "muon":
            return Muon(model, self.learning_rate, self.weight_decay)
        # Fabric cannot clip the gradients of a fused optimiser while it scales the loss for float16.
        fused = self.precision != "16-mixed"
        return AdamW(model.parameters(), self.learning_rate, weight_decay=self.weight_decay, fused=fused)

    def scheduler(self, optimizer: Optimizer, steps_per_epoch: int) -> LRScheduler:
        """The schedule, to be stepped after every batch."""
        if self.schedule == "one_cycle":
            steps = self.epochs * steps_per_epoch
            return OneCycleLR(optimizer, self.learning_rate, steps, pct_start=self.warmup_epochs / self.epochs)
        if self.schedule == "halving":
            return LambdaLR(optimizer, lambda step: 0.5 ** (step // (50 * steps_per_epoch)))
        if self.schedule == "inverse_sqrt":
            rise = self.warmup_steps
            return LambdaLR(optimizer, lambda step: max(1e-3, step / rise) if step < rise else (rise / step) ** 0.5)
        if self.schedule == "cosine_by_epoch":
            return LambdaLR(optimizer, lambda step: self._cosine_factor(step // steps_per_epoch))
        return LambdaLR(optimizer, lambda step: self._cosine_factor(step / steps_per_epoch))

    def _cosine_factor(self, epoch: float) -> float:
        if epoch >= self.epochs:
            return 0.0
        if epoch < self.warmup_epochs:
            return max(1e-6, epoch / self.warmup_epochs)
        return (1 + math.cos(math.pi * (epoch - self.warmup_epochs) / (self.epochs - self.warmup_epochs))) / 2
