"""Graph transformers and message-passing networks: plain modules from a PyG batch to predictions per graph or node."""

from lpcaenc.models.attention.self_attention import attention_maps
from lpcaenc.models.backbones.gps import GPS
from lpcaenc.models.backbones.graphit import GraphiT, NeighbourTransformer, Transformer
from lpcaenc.models.backbones.grit import GRIT
from lpcaenc.models.backbones.gte import GTe
from lpcaenc.models.backbones.message_passing import MPNN
from lpcaenc.models.heads import Readout
from lpcaenc.models.inputs.embedding import Embedding
from lpcaenc.models.inputs.encoders import Inputs

__all__ = [
    "GPS",
    "GRIT",
    "MPNN",
    "Embedding",
    "GTe",
    "GraphiT",
    "Inputs",
    "NeighbourTransformer",
    "Readout",
    "Transformer",
    "attention_maps",
]
