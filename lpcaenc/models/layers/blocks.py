"""Small networks that several models use."""

from torch import nn

from lpcaenc.models.layers.dropout import Dropout
from lpcaenc.models.layers.norms import RectifiedNorm


def mlp(in_width: int, hidden: int, out_width: int) -> nn.Sequential:
    # Checkpoints number the last map 3.
    return nn.Sequential(
        nn.Linear(in_width, hidden), RectifiedNorm(hidden), nn.Identity(), nn.Linear(hidden, out_width)
    )


def feed_forward(width: int, hidden: int, dropout: float = 0.0) -> nn.Sequential:
    return nn.Sequential(nn.Linear(width, hidden), nn.ReLU(inplace=True), Dropout(dropout), nn.Linear(hidden, width))
