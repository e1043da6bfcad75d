"""A stand-in for a CUDA device, which computes on the CPU and counts what would cross the bus.

Inside ``simulated_gpu()``, a tensor that is sent to ``"cuda"`` gets a mark on its storage and says that it is there.
Operations pass the mark on, and raise where a GPU would refuse to mix devices. It shows which transfers, waits and
launches the code asks for. It says nothing about a GPU's speed or rounding.
"""

import time
from collections import Counter
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes
from torch.utils._pytree import tree_leaves

from lpcaenc.models.layers.norms import RowNorm

CUDA, CPU = torch.device("cuda", 0), torch.device("cpu")
H100_BYTES = 80 * 10**9
# A GPU must finish these before the host goes on, to learn a value, a shape or whether they failed.
_WAITING = {
    "_local_scalar_dense", "nonzero", "masked_select", "bincount", "_unique2", "unique_dim", "unique_consecutive",
    "equal", "_linalg_eigh", "_linalg_check_errors", "cholesky_inverse", "linalg_matrix_exp",
}  # fmt: skip
_INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}


def _has(mark, value):
    with torch._C.DisableTorchFunction():
        if not isinstance(value, Tensor):
            return False
        return hasattr((value._values() if value.is_sparse else value).untyped_storage(), mark)


def _marked(mark, result):
    with torch._C.DisableTorchFunction():
        for value in tree_leaves(result):
            if isinstance(value, Tensor):
                setattr((value._values() if value.is_sparse else value).untyped_storage(), mark, True)
    return result


def is_there(value):
    return _has("on_gpu", value)


class _Operations(TorchDispatchMode):
    """Sees each kernel, also those of the backward pass."""

    def __init__(self, counts):
        super().__init__()
        self.counts, self.is_copying = counts, False

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result, name = func(*args, **(kwargs or {})), func.overloadpacket.__name__
        tensors = [value for value in tree_leaves((args, kwargs)) if isinstance(value, Tensor)]
        if self.is_copying or not any(map(is_there, tensors)):
            return result
        indices = [index for index in args[1] if index is not None] if name in _INDEXING else []
        if indices and not is_there(args[0]):
            raise RuntimeError(f"{name}: a tensor on the CPU is indexed from the GPU")
        strays = [one for one in tensors if one.dim() and one.numel() and not is_there(one)]
        if any(one is index for one in strays for index in indices):
            self.counts.update(["uploads", "waits"])
        elif strays and torch._C._current_autograd_node() is None and not name.startswith("_foreach"):
            raise RuntimeError(f"{name}: expected all tensors to be on the same device")
        self.counts["launches"] += not func.is_view
        self.counts["waits"] += (
            name in _WAITING
            or any(index.dtype == torch.bool for index in indices)
            or (name == "repeat_interleave" and "output_size" not in (kwargs or {}))
        )
        return _marked("on_gpu", result)


class _Calls(TorchFunctionMode):
    """Sees each call from Python, before torch looks at the devices that it names."""

    def __init__(self, operations):
        super().__init__()
        self.operations, self.counts = operations, operations.counts

    def __torch_function__(self, func, types, args=(), kwargs=None):
        start = time.perf_counter()
        try:
            return self._call(func, args, dict(kwargs or {}))
        finally:
            self.counts["seconds_in_torch"] += time.perf_counter() - start

    def _call(self, func, args, kwargs):
        name, first = getattr(func, "__name__", ""), args[0] if args else None
        if name == "__get__" and is_there(first):
            answers = {"device": CUDA, "is_cpu": False, "is_cuda": True}
            return answers[wanted] if (wanted := getattr(func.__self__, "__name__", "")) in answers else func(*args)
        if name in ("to", "cpu", "cuda") and isinstance(first, Tensor):
            return self._move(name, args, kwargs)
        if name == "__deepcopy__" and is_there(first):
            return first.clone()
        if name == "copy_" and is_there(first) != is_there(args[1]):
            with self._crossing(args[1], kwargs.get("non_blocking")):
                return func(*args, **kwargs)
        if name in ("numpy", "tolist", "__array__") and is_there(first):
            if name != "tolist" and not kwargs.get("force"):
                raise TypeError("can't convert cuda:0 device type tensor to numpy")
            with self._crossing(first):
                return func(first.clone(), **kwargs)
        if kwargs.pop("pin_memory", False):
            return _marked("is_pinned", func(*args, **kwargs))
        if kwargs.get("device") is not None and name != "_parse_to" and torch.device(kwargs["device"]).type == "cuda":
            result = func(*args, **kwargs | {"device": CPU})
            if name in ("tensor", "as_tensor") and not is_there(result):
                return self._move("cuda", [result], {})
            self.counts["launches"] += 1
            return _marked("on_gpu", result)
        return func(*args, **kwargs)

    def _move(self, name, args, kwargs):
        tensor = args[0]
        if name != "to":
            device, dtype, non_blocking = torch.device(name), None, False
        elif len(args) > 1 and isinstance(args[1], Tensor):
            device, dtype, non_blocking = CUDA if is_there(args[1]) else CPU, args[1].dtype, False
        else:
            device, dtype, non_blocking, _ = torch._C._nn._parse_to(
                *args[1:], **{k: kwargs[k] for k in kwargs.keys() - {"copy"}}
            )
        if device is None or (device.type == "cuda") == is_there(tensor):
            return tensor.to(dtype=dtype, copy=kwargs.get("copy", False))
        with self._crossing(tensor, non_blocking):
            moved = tensor.to(dtype=dtype, copy=True)
        return moved if is_there(tensor) else _marked("on_gpu", moved)

    @contextmanager
    def _crossing(self, source, non_blocking=False):
        self.counts["downloads" if is_there(source) else "uploads"] += 1
        self.counts["waits"] += not (non_blocking and _has("is_pinned", source))
        self.operations.is_copying = True
        try:
            yield
        finally:
            self.operations.is_copying = False


class _InTurn:
    """A pool without threads, since a mode sees only the thread that entered it."""

    def __init__(self, workers, initializer):
        initializer()

    def __enter__(self):
        return SimpleNamespace(map=map, shutdown=lambda cancel_futures: None)

    def __exit__(self, *error):
        return False


def _grouped(lists, with_indices, group=torch._C._group_tensors_by_device_and_dtype):
    """The optimisers ask C++ where their tensors are."""
    groups = group(lists, with_indices).items()
    return {(CUDA if is_there(members[0][0][0]) else device, dtype): members for (device, dtype), members in groups}


def _recorded(counts, work, device):
    """A CUDA graph cannot hold what involves the host. Here, a replay runs the Python again."""
    before = counts.copy()
    work()
    if crossings := (counts - before).keys() & {"uploads", "downloads", "waits"}:
        raise RuntimeError(f"{' and '.join(crossings)} are not permitted when a stream is capturing")
    return work


def _norm_of_real_rows(module, x, forward=RowNorm.forward):
    """What the Triton kernel computes, which would take long in the interpreter."""
    if module.real_rows is None:
        return forward(module, x)
    with _disable_current_modes():
        real = int(module.real_rows[len(x)])
    return torch.nn.functional.pad(module.module(x[:real]), (0, 0, 0, len(x) - real))


@contextmanager
def simulated_gpu():
    """Yield a counter of ``uploads``, ``downloads``, ``waits``, ``launches`` and ``seconds_in_torch``."""
    generator = torch.default_generator
    stand_ins = {
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "current_device": lambda: 0,
        "get_device_name": lambda device=None: "simulated GPU",
        "get_device_properties": lambda device: SimpleNamespace(total_memory=H100_BYTES),
        "get_device_capability": lambda device=None: (9, 0),
        "is_bf16_supported": lambda *_, **__: True,
        "is_current_stream_capturing": lambda: False,
        "default_generators": [generator],
        "get_rng_state": lambda device: generator.get_state(),
        "set_rng_state": lambda state, device: None,
        "device_of": nullcontext,
    } | dict.fromkeys(["set_device", "set_stream", "synchronize", "Stream"], lambda *_: None)
    operations = _Operations(Counter())
    with ExitStack() as stack:
        stack.enter_context(patch.multiple(torch.cuda, **stand_ins))
        # A CUDA build of torch would ask the driver whether the optimiser's step is being recorded.
        stack.enter_context(patch("torch.accelerator.current_accelerator", lambda check_available=False: None))
        stack.enter_context(patch("lpcaenc.graphs.mapping.ThreadPoolExecutor", _InTurn))
        stack.enter_context(patch("torch._C._group_tensors_by_device_and_dtype", _grouped))
        stack.enter_context(patch("lpcaenc.training.replay.record", partial(_recorded, operations.counts)))
        stack.enter_context(patch.object(RowNorm, "forward", _norm_of_real_rows))
        stack.enter_context(operations)
        stack.enter_context(_Calls(operations))
        yield operations.counts
