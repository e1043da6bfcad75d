"""Encodings as a PyG transform."""

from collections.abc import Sequence
from functools import partial

import torch
from torch_geometric.data import Batch, Data
from torch_geometric.transforms import BaseTransform

from lpcaenc.graphs import read_edges, source_of

from .api import as_encodings, check_sizes, encode_source, plan_run
from .attachment import check_attr_name, new_attributes, on_batch, on_data
from .base import Encoding


class AddEncoding(BaseTransform):
    """Add an encoding to each graph, as a ``transform`` or ``pre_transform``.

    A graph gets the same values as from :func:`encode`, which is faster on a whole dataset.

    Args:
        encoding: An encoding, or a list of them.
        attr_name: Where the node features go. Default ``"pe"``.
        pairs: Also add a pair encoding's values on all pairs. Default false.
        device: Default ``"cpu"``: one small graph gains nothing from a GPU, and loader workers cannot use it.
        backend: As in :func:`encode`.
        seed: As in :func:`encode`.
    """

    def __init__(
        self,
        encoding: Encoding | Sequence[Encoding],
        attr_name: str = "pe",
        *,
        pairs: bool = False,
        device: str | torch.device = "cpu",
        backend: str = "auto",
        seed: int = 0,
    ) -> None:
        check_attr_name(attr_name)
        self.encodings = as_encodings(encoding)
        self.attr_name = attr_name
        self.pairs = pairs
        self.run = plan_run(device, backend, seed, None)

    def forward(self, data: Data) -> Data:
        edges = read_edges(data)
        with_x_of = data if any(encoding.reads_features for encoding in self.encodings) else None
        source = source_of(edges, with_x_of, partial(check_sizes, self.encodings))
        result = encode_source(source, self.encodings, self.run)
        attributes = new_attributes(result.features, edges, self.attr_name, self.pairs)
        return on_batch(data, attributes) if isinstance(data, Batch) else on_data(data, attributes, 0)

    def __repr__(self) -> str:
        # PyG spots stale processed files by this string, so it shows all that affects the output.
        versions = [encoding.version for encoding in self.encodings]
        return (
            f"AddEncoding({self.encodings}, attr_name={self.attr_name!r}, pairs={self.pairs}, "
            f"seed={self.run.seed}, versions={versions})"
        )
