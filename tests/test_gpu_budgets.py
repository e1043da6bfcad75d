"""What the CUDA path asks of a GPU, counted on a simulated one."""

import os
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch_geometric.data import Batch

import lpcaenc
from benchmarks.gpu_check import MODELS, molecules
from benchmarks.host_share import without_kernels
from benchmarks.simulated_gpu import CUDA, simulated_gpu
from benchmarks.workloads import load_graphs
from lpcaenc import LPCA, RRWP, TSVD, Diffusion, LPCAFlow, LPCASim, encode
from lpcaenc.core.transfers import download, upload
from lpcaenc.graphs import mapping
from lpcaenc.models import Inputs
from lpcaenc.training.trainer import Trainer


def traffic(counts):
    return counts["uploads"], counts["downloads"], counts["waits"]


@pytest.fixture
def gpu():
    with simulated_gpu() as counts:
        yield counts


@pytest.fixture
def triton_gpu(gpu):
    pytest.importorskip("triton")
    with without_kernels(gpu):
        yield gpu


@pytest.fixture(scope="module")
def peptides():
    return load_graphs("peptides_func", None)


def test_the_simulation_counts_and_refuses_what_a_gpu_would(gpu):
    there = torch.arange(4.0).to(CUDA)
    assert ((there * 2).device, traffic(gpu)) == (CUDA, (1, 0, 1))
    there[there > 1].sum().item()
    there.cpu()
    assert traffic(gpu) == (1, 1, 4)
    with pytest.raises(RuntimeError, match="same device"):
        there + torch.ones(4)
    with pytest.raises(TypeError, match="numpy"):
        there.numpy()


def test_arrays_of_any_type_cross_together(gpu):
    arrays = [np.arange(3, dtype=np.int8), np.eye(3)[:, 1], np.zeros((0, 2), np.float32), np.ones((1, 1), np.float16)]
    tensors = upload(CUDA, *arrays)
    assert all(tensor.data_ptr() % 16 == 0 for tensor in tensors)
    *found, strided = download(*tensors, tensors[1][::3])
    assert traffic(gpu) == (1, 1, 1)
    for one, expected in zip([*found, strided], [*arrays, arrays[1][::3]], strict=True):
        np.testing.assert_array_equal(one, expected, strict=True)


@pytest.mark.parametrize(("encoding", "most"), [(LPCASim(8, 0.1), 40), (LPCAFlow(), 100)])
def test_peptides_take_few_batches_with_a_cache(peptides, triton_gpu, tmp_path, encoding, most):
    class ComputedError(Exception):
        pass

    def compute_without_storing(folder, description, chunks, compute, count_found):
        for chunk in chunks:
            compute(*chunk)
        raise ComputedError

    with (
        patch.multiple(lpcaenc.api, find_or_compute=compute_without_storing, check_memory=lambda *_: None),
        patch.object(mapping, "_work_within_memory") as work,
        np.errstate(all="ignore"),
        pytest.raises(ComputedError),
    ):
        encode(peptides, encoding, cache_dir=tmp_path)
    assert sum(len(call.args[1]) for call in work.call_args_list) == len(peptides)
    assert work.call_count <= most


@pytest.mark.parametrize("encoding", [LPCA(), LPCASim(8, 0.1)])
def test_a_cycle_of_the_solver_is_one_launch_and_one_wait(triton_gpu, encoding):
    assert encode(molecules([29, 30, 32]), encoding).backend == "triton"
    # Up go the edges, the start and the cycle's settings. Down come its report, and in the end the factors.
    assert traffic(triton_gpu) == (3, 2, 2)
    assert triton_gpu["kernels"] == 2  # the cycle, and the measure of its outcome


@pytest.mark.parametrize("all_pairs", [True, False])
def test_a_batch_of_the_flow_has_one_upload_and_one_download(gpu, all_pairs):
    encode(molecules([145, 150, 160]), LPCAFlow(all_pairs=all_pairs))
    assert traffic(gpu) == (1, 1, 1)


def encoding_for(model):
    return Diffusion() if model == "graphit" else LPCAFlow()


@pytest.mark.parametrize("model", MODELS)
def test_a_training_step_has_at_most_one_upload_and_no_wait(gpu, model):
    train_epoch, epochs = Trainer.train_epoch, []

    def counted(trainer, *arguments):
        gpu.clear()
        loss = train_epoch(trainer, *arguments)
        epochs.append((trainer.steps_per_epoch, *traffic(gpu)))
        return loss

    settings = {"encoding": encoding_for(model), "model": partial(MODELS[model], num_layers=2), "batch_size": 4}
    with patch.object(Trainer, "train_epoch", counted):
        lpcaenc.train(molecules([21, 22, 24] * 5), epochs=1, **settings)
    # The order of the graphs goes up once, and the loss is read once.
    [(steps, uploads, downloads, waits)] = epochs
    assert (steps, downloads, waits) == (3, 0, 1)
    assert uploads <= steps + 1


@pytest.mark.parametrize("model", MODELS)
def test_sums_over_rows_are_in_float32_under_mixed_precision(model):
    types = set()

    class Sums(TorchDispatchMode):
        def __torch_dispatch__(self, func, _, args=(), kwargs=None):
            # A pair's slot gets one term, but for repeated edges.
            if func.overloadpacket is torch.ops.aten.scatter_add_ and args[0].dim() > 1:
                types.add(args[0].dtype)
            return func(*args, **kwargs or {})

    graphs = molecules([9, 12])
    result = encode(graphs, encoding_for(model), device="cpu")
    inputs = replace(Inputs(), encoding_width=result.width, encoding_channels=result.channels)
    module, batch = MODELS[model](inputs, 1, num_layers=2), Batch.from_data_list(result.attach(graphs, pairs=True))
    with torch.autocast("cpu", torch.bfloat16), Sums():
        module(batch)
    assert types == {torch.float32}


def test_the_gpu_check_passes_its_rehearsal_without_hydra_or_rdkit(tmp_path):
    pytest.importorskip("triton")
    code = "import sys; sys.modules.update(hydra=None, rdkit=None); from benchmarks.gpu_check import main; main()"
    command = [sys.executable, "-c", code, "--rehearse", "--out", tmp_path / "gpu.csv"]
    subprocess.run(command, env=os.environ | {"TRITON_INTERPRET": "1"}, cwd=Path(__file__).parents[1], check=True)
    assert all(name in (tmp_path / "gpu.csv").read_text() for name in ["LPCASim on triton", "GCKN", "grit in 32-true"])


@pytest.mark.parametrize("budget", [None, 20_000], ids=["kept on the device", "too large to keep"])
@pytest.mark.parametrize(
    "encoding", [LPCA(logits=True), LPCA(tie="signs", normalize=True, max_steps=9), TSVD(), RRWP(3)]
)
@pytest.mark.filterwarnings("ignore::lpcaenc.ConvergenceWarning")
def test_the_gpus_path_gives_the_values_of_the_cpus(gpu, encoding, budget):
    graphs = [*molecules([9, 11, 17]), np.zeros((0, 0)), np.zeros((2, 2))]
    found, expected = (
        encode(graphs, encoding, device=one, backend="torch", memory_budget=budget) for one in ("cuda", "cpu")
    )
    torch.testing.assert_close(found.nodes, expected.nodes)
    torch.testing.assert_close(found.features.pairs, expected.features.pairs)
