"""``encode`` as a PyG transform. It stands apart from the API, which works without importing PyG."""

from collections.abc import Sequence

import torch
from torch_geometric.data import Batch, Data
from torch_geometric.transforms import BaseTransform

from lpcaenc.api import as_encodings, encode_source, needs_of, plan_run
from lpcaenc.encodings.base import Encoding
from lpcaenc.graphs import read_edges, source_of
from lpcaenc.results.attachment import check_attr_name, with_encoding


class AddEncoding(BaseTransform):
    """Add an encoding to each graph, as a ``transform`` or ``pre_transform``.

    A graph gets the same values as from :func:`encode`, which is faster on a whole dataset.

    Args:
        encoding: An encoding, or a list of them.
        attr_name: Where the node features go. ``None`` appends them to ``x``. Default ``"pe"``.
        pairs: Also add a pair encoding's values on all pairs. Default false.
        device: Default ``"cpu"``: one small graph gains nothing from a GPU, and loader workers cannot use it.
        backend: As in :func:`encode`.
        seed: As in :func:`encode`.
    """

    def __init__(
        self,
        encoding: Encoding | Sequence[Encoding],
        attr_name: str | None = "pe",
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
        source = source_of(edges, data, needs_of(self.encodings))
        result = encode_source(source, self.encodings, self.run)
        if isinstance(data, Batch):
            return with_encoding(result, data, edges, source.read(), self.attr_name, self.pairs)
        return with_encoding(result, [data], edges, source.read(), self.attr_name, self.pairs)[0]

    def __repr__(self) -> str:
        # PyG spots stale processed files by this string, so it shows all that affects the output.
        versions = [encoding.version for encoding in self.encodings]
        return (
            f"AddEncoding({self.encodings}, attr_name={self.attr_name!r}, pairs={self.pairs}, "
            f"seed={self.run.seed}, versions={versions})"
        )
