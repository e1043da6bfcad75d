"""One training loop for every model and task, with checkpoints and exact resume."""

from lpcaenc.training.checkpoint import load_checkpoint
from lpcaenc.training.loop import TrainingResult, fit
from lpcaenc.training.settings import TrainingSettings
from lpcaenc.training.store import GraphStore

__all__ = ["GraphStore", "TrainingResult", "TrainingSettings", "fit", "load_checkpoint"]
