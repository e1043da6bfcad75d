"""A training step as one CUDA graph. On small batches, a GPU otherwise waits for Python to launch each kernel."""

import warnings
from collections.abc import Callable, Iterator
from importlib.util import find_spec

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data import Data

from lpcaenc.core.transfers import side_streams, upload
from lpcaenc.factorize.backends.selection import BackendWarning
from lpcaenc.models import MPNN, NeighbourTransformer
from lpcaenc.models.inputs.encoders import NodeEncoder
from lpcaenc.models.layers.norms import RowNorm
from lpcaenc.training.filling import NO_GRAPH, Filling

# Larger batches keep a GPU busy by themselves, so filler would only add work.
_MOST_NODES, _MOST_PADDED_PAIRS = 50_000, 1_000_000

#: Adds a batch's gradient to that of the parameters, and returns the loss.
Differentiate = Callable[[Data], Tensor]


def record(work: Callable[[], Tensor], device: torch.device) -> Callable[[], Tensor]:
    """Return a function that launches the same kernels on the same memory."""
    (stream,), graph = side_streams(device, 1), torch.cuda.CUDAGraph()
    with torch.cuda.device(device):
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            work()  # Builds the kernels and the libraries' workspaces, which cannot be recorded.
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            result = work()

    def replay() -> Tensor:
        graph.replay()
        return result

    return replay


class Replay:
    """Gives the gradients of ``differentiate``, and leaves the model as it was until it is called."""

    def __init__(self, model: nn.Module, filling: Filling, differentiate: Differentiate) -> None:
        self._model, self._filling, self._differentiate = model, filling, differentiate
        (self._graphs,) = upload(filling.store.device, filling.example)
        buffers = [(buffer, buffer.clone()) for buffer in model.buffers()]
        try:
            self._replay = record(self._step, filling.store.device)
            self._gradients = [(parameter, parameter.grad) for parameter in model.parameters()]
        finally:
            model.zero_grad()
            for buffer, before in buffers:
                buffer.copy_(before)

    def __call__(self, groups: list[np.ndarray]) -> Iterator[Tensor]:
        """Yield each batch's loss, while the parameters hold its gradient."""
        table = np.full((len(groups), len(self._graphs)), NO_GRAPH)
        for row, group in zip(table, groups, strict=True):
            row[: len(group)] = group
        for parameter, gradient in self._gradients:
            parameter.grad = gradient
        for group, row in zip(groups, upload(self._graphs.device, table)[0], strict=True):
            if self._filling.fits(group):
                self._graphs.copy_(row)
                yield self._replay()
            else:
                self._model.zero_grad(set_to_none=False)
                yield self._differentiate(self._filling.store.batch(group))

    def _step(self) -> Tensor:
        self._model.zero_grad()
        batch = self._filling.batch(self._graphs)
        norms = [module for module in self._model.modules() if isinstance(module, RowNorm)]
        try:
            for norm in norms:
                norm.real_rows = batch.filler.real_rows
            return self._differentiate(batch)
        finally:
            for norm in norms:
                norm.real_rows = None


def replay_if_possible(model: nn.Module, filling: Filling, differentiate: Differentiate) -> Replay | None:
    store, is_sparse = filling.store, isinstance(model, MPNN | NeighbourTransformer)
    padded_pairs = 0 if is_sparse else filling.batch_size * filling.largest**2
    is_small = filling.totals[0] <= _MOST_NODES and padded_pairs <= _MOST_PADDED_PAIRS
    is_held = store.pairs is None and all(level.rows for level in store.levels)
    if not (is_small and is_held and _knows_filler(model) and find_spec("triton")):
        return None
    try:
        return Replay(model, filling, differentiate)
    except Exception as error:  # compilers and drivers fail in ways of their own
        message = f"the training step could not be recorded ({type(error).__name__}: {error}); it will be slower"
        warnings.warn(message, BackendWarning, stacklevel=2)
        return None


def _knows_filler(model: nn.Module) -> bool:
    """A user's own module, hook or norm would take the filler for a graph, and would not run again in a replay."""
    modules = list(model.modules())
    masked = {module.module for module in modules if isinstance(module, RowNorm) and module.training}

    def is_ours(module: nn.Module) -> bool:
        if isinstance(module, nn.modules.batchnorm._NormBase):
            return module in masked
        if isinstance(module, NodeEncoder):
            return not module.rotate  # Its QR factorisation waits for the GPU.
        homes = ("lpcaenc.", "torch.nn.", "torch_geometric.nn.conv", "torch_geometric.nn.dense")
        return type(module).__module__.startswith(homes)

    has_hooks = any(module._forward_hooks or module._forward_pre_hooks or module._backward_hooks for module in modules)
    is_single = all(parameter.dtype == torch.float32 for parameter in model.parameters())
    return type(model).__module__.startswith("lpcaenc.") and all(map(is_ours, modules)) and is_single and not has_hooks
