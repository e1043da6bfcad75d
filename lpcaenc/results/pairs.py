"""Reading the pair features that :meth:`EncodingResult.attach` put on a batch."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from lpcaenc.core.ragged import ranges


def to_dense_pairs(batch: Any, attr_name: str = "pe") -> tuple[Tensor, Tensor]:
    """Return the pair features of a batch or a lone graph, zero-padded, for an attention layer of your own.

    Returns:
        The features ``[graphs, n, n, channels]``, and a mask ``[graphs, n]`` that is true at real nodes. The nodes lie
        as PyG's ``to_dense_batch`` lays them.
    """
    if batch.batch is None:
        sizes = np.array([batch.num_nodes])
    else:
        sizes = batch.batch.bincount(minlength=len(batch.ptr) - 1).numpy(force=True)
    values = checked_pairs(batch, sizes, attr_name)
    mask = torch.from_numpy(np.arange(sizes.max(initial=0)) < sizes[:, None]).to(values.device)
    dense = values.new_zeros(*mask.shape, mask.size(1), values.size(1))
    dense[mask[:, :, None] & mask[:, None]] = values
    return dense, mask


def checked_pairs(attributes: Any, sizes: np.ndarray, attr_name: str = "pe") -> Tensor:
    """Return ``[Σ n², channels]``, unless a transform has added, dropped or moved nodes since it was attached."""
    name = f"{attr_name}_pair"
    if name not in attributes:
        raise ValueError(f"the batch lacks {name!r}; attach the encoding first, with pairs=True")
    values, is_in_order = attributes[name], True
    if f"{name}_order" in attributes:
        is_in_order = np.array_equal(attributes[f"{name}_order"].numpy(force=True), ranges(0 * sizes, sizes))
    if len(values) != sizes @ sizes or not is_in_order:
        raise ValueError(
            f"{name} no longer matches the nodes, as happens after VirtualNode or a subgraph; "
            "change the graphs first, and add the encoding last"
        )
    return values.unsqueeze(1) if values.dim() == 1 else values
