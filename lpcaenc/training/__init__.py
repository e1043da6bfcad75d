"""One training loop for every model and task, with checkpoints and exact resume."""

from lpcaenc.training.checkpoint import load_checkpoint
from lpcaenc.training.experiment import train
from lpcaenc.training.loop import TrainingResult, fit
from lpcaenc.training.retraining import fit_and_retrain
from lpcaenc.training.settings import TrainingSettings
from lpcaenc.training.store import GraphStore
from lpcaenc.training.trained import TrainedModel, load_model

__all__ = [
    "GraphStore",
    "TrainedModel",
    "TrainingResult",
    "TrainingSettings",
    "fit",
    "fit_and_retrain",
    "load_checkpoint",
    "load_model",
    "train",
]
