"""The whole GPU check: each kernel, encoding, back end, model and precision against the CPU, and then timings.

    python -m benchmarks.gpu_check

It needs neither Hydra, RDKit nor any data, and exits with status 1 if anything differs by more than its tolerance.
To rehearse it without a GPU, where the times mean nothing:

    TRITON_INTERPRET=1 python -m benchmarks.gpu_check --rehearse
"""

import argparse
import sys
from contextlib import nullcontext
from copy import deepcopy
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Batch, Data

import lpcaenc
from lpcaenc import LPCA, TSVD, LPCAFlow, LPCAInv, LPCASim, encode, models
from lpcaenc.core.devices import hardware
from lpcaenc.datasets import load_labelled
from lpcaenc.encodings import Encoding
from lpcaenc.factorize.backends.base import MOST_NODES_IN_ONE_PROGRAM
from lpcaenc.models.layers.dropout import Dropout
from lpcaenc.training import TrainingSettings
from lpcaenc.training.encoded import Encoder
from lpcaenc.training.experiment import Experiment
from lpcaenc.training.loop import make_fabric
from lpcaenc.training.tasks import Task
from lpcaenc.training.trainer import LEAST_STEPS_TO_REPLAY, Trainer

from . import RESULTS, parity
from .common import best_time, publish
from .simulated_gpu import simulated_gpu
from .workloads import WORKLOADS, load_graphs, molecule_like

CUDA = torch.device("cuda", 0)
KINDS_OF_STEP = [{"gamma": 0.0}, {"gamma": 0.4}, {"gamma": 0.0, "reach": 0.5}]
MODELS = {
    "gps": models.GPS,
    "gps_gatedgcn": partial(models.GPS, local="gatedgcn"),
    "gte": models.GTe,
    "grit": models.GRIT,
    "graphit": models.GraphiT,
    "transformer": models.Transformer,
    "neighbour_transformer": models.NeighbourTransformer,
    "wide_gcn": partial(models.MPNN, conv="gcn", residual=False, head="wide"),
} | {conv: partial(models.MPNN, conv=conv) for conv in ("gine", "gin", "gcn", "gat", "gatedgcn")}
# The type of each precision, and the tolerance of a model's outputs.
PRECISIONS = {"32-true": (None, 1e-3), "bf16-mixed": (torch.bfloat16, 0.1), "16-mixed": (torch.float16, 0.02)}


def molecules(sizes):
    rng = np.random.default_rng(0)
    pairs = [(torch.from_numpy(rng.integers(4, size=(n, 1))), torch.from_numpy(molecule_like(n, rng))) for n in sizes]
    return [Data(x, edge_index, y=x.float().mean(0, keepdim=True)) for x, edge_index in pairs]


def distance(found, expected):
    """The largest difference, relative to the largest value or 1."""
    found, expected = (torch.as_tensor(one).detach().cpu().double() for one in (found, expected))
    return float((found - expected).abs().max() / expected.abs().max().clamp(min=1)) if expected.numel() else 0.0


def check_kernels(ranks, sizes):
    for rank, step, size in product(ranks, KINDS_OF_STEP, (None, MOST_NODES_IN_ONE_PROGRAM + 1)):
        measure = partial(parity.deviation, "triton", CUDA, sizes, rank, steps=3, size=size, **step)
        seconds, deviation = best_time(measure, 1)
        yield f"kernel, k={rank}, {step}, {'split' if size else 'whole'}", deviation, parity.TOLERANCE, seconds


def all_encodings(graphs):
    kinds = [getattr(lpcaenc, name) for name in lpcaenc.encodings.__all__]
    encodings = [kind() for kind in kinds if issubclass(kind, Encoding) and not kind.__abstractmethods__]
    return [one.fit(graphs, device="cuda") if one.needs_fit else one for one in encodings]


def check_encodings(graphs, encodings, backend, repeats):
    for encoding in encodings:
        expected = encode(graphs, encoding, device="cpu")
        seconds, found = best_time(partial(encode, graphs, encoding, device=CUDA, backend=backend), repeats)
        if backend == "triton" and found.backend != backend:
            deviation, tolerance = np.inf, 0
        elif isinstance(encoding, LPCA):
            deviation, tolerance = found.stats["error"].max(), 0
        elif isinstance(encoding, LPCASim | TSVD):  # Their factors are only defined up to their quality.
            deviation, tolerance = distance(*(one.stats["objective"].sum() for one in (found, expected))), 3e-3
        else:
            parts = zip(*((one.features.nodes, one.features.pairs) for one in (found, expected)), strict=True)
            deviation = max(distance(*pair) for pair in parts if pair[1] is not None)
            tolerance = 0.05 if isinstance(encoding, LPCAInv | lpcaenc.LPCAKernel) else 2e-3
        yield f"{type(encoding).__name__} on {backend}", deviation, tolerance, seconds


def check_models(graphs, precisions):
    """Train each model for an epoch on the GPU, and compare its outputs with the CPU's for the same weights."""
    for (name, kind), precision in product(MODELS.items(), precisions):
        encoding, (dtype, tolerance) = lpcaenc.Diffusion() if name == "graphit" else LPCAFlow(), PRECISIONS[precision]
        settings = {"encoding": encoding, "model": partial(kind, num_layers=2), "precision": precision, "epochs": 1}
        seconds, trained = best_time(partial(lpcaenc.train, graphs, device="cuda", **settings), 1)
        batch = Batch.from_data_list(encode(graphs, encoding, device="cpu").attach(graphs, pairs=True))
        with torch.no_grad():
            expected = deepcopy(trained.model).cpu()(batch)
            with torch.autocast("cuda", dtype, enabled=dtype is not None):
                found = trained.model.to(CUDA)(batch.to(CUDA))
        yield f"{name} in {precision}", distance(found, expected), tolerance, seconds


def replay_deviation(dataset, name, precision="32-true", batch_size=4):
    """Compare a recorded step with a plain one: on a whole batch, a short one, one that is too large, and the first."""
    encoding = lpcaenc.Diffusion() if name == "graphit" else LPCAFlow()
    settings = TrainingSettings(LEAST_STEPS_TO_REPLAY, batch_size, precision=precision)
    builder, embedding = partial(MODELS[name], num_layers=2), models.Embedding(batch_norm=True)
    experiment = Experiment(dataset, [encoding], builder, embedding, settings, Encoder(device="cpu"))
    for module in experiment.model.modules():
        if isinstance(module, Dropout):  # The two steps would draw different masks.
            module.p = 0
    fabric, task = make_fabric("cuda", precision), Task(experiment.dataset)
    plain, recorded = (
        Trainer(fabric, deepcopy(experiment.model), experiment.dataset, task, settings) for _ in range(2)
    )
    if recorded.replay is None:
        return np.inf
    graphs = plain.splits["train"]
    largest = np.full(batch_size, graphs[plain.store.node_counts[graphs].argmax()])
    groups, deviations = [graphs[:batch_size], graphs[-2:], largest, graphs[:batch_size]], []

    def flat(tensors):
        return torch.cat([tensor.flatten().float() for tensor in tensors])

    for found, expected in zip(recorded.replay(groups), plain.plain_gradients(groups), strict=True):
        gradients = (flat(weights.grad for weights in one.model.parameters()) for one in (recorded, plain))
        buffers = (flat(one.model.buffers()) for one in (recorded, plain))
        deviations += [distance(found, expected), distance(*gradients), distance(*buffers)]
    return np.max(deviations)


def check_replays(graphs, precisions):
    dataset = load_labelled(graphs)
    for name, precision in product(MODELS, precisions):
        seconds, deviation = best_time(partial(replay_deviation, dataset, name, precision), 1)
        yield f"recorded step of {name} in {precision}", deviation, PRECISIONS[precision][1], seconds


def time_datasets(most_graphs, backend, repeats):
    """Warm, from a loaded dataset to the host, on generated graphs of the real sizes."""
    for name, workload in WORKLOADS.items():
        graphs = load_graphs(name, None, most_graphs)
        for encoding in (LPCA(workload.rank), LPCASim(workload.rank, workload.gamma), LPCAFlow(all_pairs=False)):
            chosen = "auto" if isinstance(encoding, LPCAFlow) else backend
            seconds, result = best_time(partial(encode, graphs, encoding, device=CUDA, backend=chosen), repeats)
            missed = 1 - result.stats["converged"].mean()
            yield (
                f"{type(encoding).__name__}, {len(graphs):,} graphs like {name}: share not converged",
                missed,
                1e-3,
                seconds,
            )


def rehearsal():
    """The interpreter is slow, so Triton gets few and tiny graphs."""
    graphs = molecules(range(9, 21))
    yield from check_kernels([3], (1, 17))
    yield from check_encodings(graphs[:1], [LPCA(), LPCASim()], "triton", 1)
    yield from check_encodings(graphs[:4], all_encodings(graphs), "torch", 1)
    yield from check_models(graphs, ["32-true"])
    yield from check_replays(graphs, ["32-true"])
    yield from time_datasets(1, "torch", 1)


def whole_check(parts):
    graphs = molecules([*range(9, 69), 200])
    for part in parts:
        yield from PARTS[part](graphs)


PARTS = {
    "kernels": lambda graphs: check_kernels([8, 12, 32], parity.SIZES),
    "solver": lambda graphs: check_encodings(graphs, [LPCA(), LPCASim()], "triton", 2),
    "encodings": lambda graphs: check_encodings(graphs, all_encodings(graphs), "torch", 1),
    "models": lambda graphs: check_models(graphs, PRECISIONS),
    "replays": lambda graphs: check_replays(graphs, ["32-true", "bf16-mixed"]),
    "times": lambda graphs: time_datasets(None, "triton", 3),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rehearse", action="store_true", help="run small cases on a simulated GPU")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--out", type=Path, help="default: gpu.csv among the results, or for a rehearsal in outputs")
    options = parser.parse_args()
    if not options.rehearse and not torch.cuda.is_available():
        parser.error("PyTorch sees no GPU; --help shows how to rehearse without one")
    with simulated_gpu() if options.rehearse else nullcontext():
        rows, name = list(rehearsal() if options.rehearse else whole_check(options.parts)), hardware(CUDA)
    table = pd.DataFrame(rows, columns=["check", "deviation", "tolerance", "seconds"])
    table["passed"] = table["deviation"] <= table["tolerance"]
    publish(table, options.out or (Path("outputs") if options.rehearse else RESULTS) / "gpu.csv", hardware=name)
    sys.exit(int(not table["passed"].all()))


if __name__ == "__main__":
    main()
