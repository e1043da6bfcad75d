"""Graph transformers and message-passing networks: plain modules from a PyG batch to one prediction per graph."""

from lpcaenc.models.attention import attention_maps
from lpcaenc.models.embedding import Embedding
from lpcaenc.models.gps import GPS
from lpcaenc.models.graphit import GraphiT, NeighbourTransformer, Transformer
from lpcaenc.models.gte import GTe
from lpcaenc.models.inputs import Inputs
from lpcaenc.models.message_passing import MPNN

__all__ = [
    "GPS",
    "MPNN",
    "Embedding",
    "GTe",
    "GraphiT",
    "Inputs",
    "NeighbourTransformer",
    "Transformer",
    "attention_maps",
]
