"""The recorded training step: its filler changes nothing, and a model that it could change is not recorded."""

from functools import partial
from unittest.mock import patch

import numpy as np
import pytest
import torch
from torch import nn

import lpcaenc
from benchmarks.gpu_check import MODELS, molecules, replay_deviation
from benchmarks.simulated_gpu import simulated_gpu
from lpcaenc import RWSE, models
from lpcaenc.datasets import load_labelled
from lpcaenc.factorize.backends.selection import BackendWarning
from lpcaenc.training import replay
from tests.factorize.test_parity import process_with
from tests.samples import needs_cuda

pytest.importorskip("triton")
SIZES = [5, 9, 12, 8, 7, 14, 9, 11, 6, 10, 13, 8]


@pytest.fixture(params=["simulated", pytest.param("cuda", marks=needs_cuda)])
def gpu(request):
    if request.param == "cuda":
        yield
    else:
        with simulated_gpu():
            yield


def labelled(kind):
    graphs, generator = molecules(SIZES), torch.Generator().manual_seed(0)
    for position, graph in enumerate(graphs):
        if kind == "classes":
            graph.y = torch.tensor([position % 2])
        elif kind == "classes of nodes":
            graph.y = torch.randint(3, (graph.num_nodes,), generator=generator)
        elif kind == "as many edges as nodes":
            graph.edge_index = torch.stack([torch.arange(graph.num_nodes), torch.arange(graph.num_nodes).roll(1)])
        elif kind == "some without edges" and position % 3:
            graph.edge_index = graph.edge_index[:, :0]
    return load_labelled(graphs)


@pytest.mark.parametrize("model", MODELS)
def test_a_recorded_step_gives_the_loss_gradient_and_statistics_of_a_plain_one(gpu, model):
    assert replay_deviation(labelled("values"), model) < 1e-3


@pytest.mark.parametrize("kind", ["classes", "classes of nodes", "as many edges as nodes", "some without edges"])
def test_filler_changes_nothing_in_other_datasets(gpu, kind):
    assert replay_deviation(labelled(kind), "gte") < 1e-3


def norm_deviation(device, height, real, width):
    from lpcaenc.models.layers.masked_norm import masked_batch_norm

    torch.manual_seed(0)
    x, dy = 100 + torch.randn(height, width), torch.randn(height, width)
    x[:, 0], x[real:] = 3, torch.nan
    norms = [nn.BatchNorm1d(width).to(device), nn.BatchNorm1d(width).double()]
    for values in zip(*(norm.parameters() for norm in norms), strict=True):
        values[1].data.copy_(values[0].data.normal_())
    inputs = [x.to(device, copy=True).requires_grad_(), x.double().requires_grad_()]
    found = masked_batch_norm(inputs[0], norms[0], torch.tensor(real, device=device))
    expected = nn.functional.pad(norms[1](inputs[1][:real]), (0, 0, 0, height - real))
    outcomes = []
    for y, rows, norm in zip([found, expected], inputs, norms, strict=True):
        y.backward(dy.to(y))
        outcomes.append([y.detach(), rows.grad, norm.weight.grad, norm.bias.grad, *norm.buffers()])
    return np.max([float((a.cpu() - b).abs().max() / b.abs().max()) for a, b in zip(*outcomes, strict=True)])


SHAPES = [(5, 3, 3), (70, 64, 45), (2200, 2100, 4)]


def test_the_interpreted_norm_is_torchs_on_the_real_rows():
    with process_with(TRITON_INTERPRET="1") as call:
        assert all(call(norm_deviation, "cpu", *shape) < 1e-4 for shape in SHAPES)


@needs_cuda
@pytest.mark.parametrize("shape", [*SHAPES, (30_000, 25_001, 200)])
def test_the_norm_is_torchs_on_the_real_rows_on_cuda(shape):
    assert norm_deviation("cuda", *shape) < 1e-4


def train(model=None, **options):
    model = model or partial(models.MPNN, num_layers=1, width=24)
    with patch("lpcaenc.training.trainer.LEAST_STEPS_TO_REPLAY", 0):
        options = {"epochs": 2, "batch_size": 4, "device": "cuda"} | options
        return lpcaenc.train(molecules(SIZES), encoding=RWSE(3), model=model, **options)


def with_own_norm(inputs, outputs):
    model = models.MPNN(inputs, outputs, num_layers=1)
    model.layers[0].norm = nn.BatchNorm1d(64)
    return model


def with_hook(inputs, outputs):
    model = models.MPNN(inputs, outputs, num_layers=1)
    model.readout.register_forward_hook(lambda *_: None)
    return model


class Subclass(models.MPNN):
    pass


@pytest.mark.parametrize(
    ("model", "records"), [(None, 1), (with_own_norm, 0), (with_hook, 0), (partial(Subclass, num_layers=1), 0)]
)
def test_only_our_own_modules_are_recorded(gpu, model, records):
    with patch.object(replay, "record", wraps=replay.record) as record:
        train(model)
    assert record.call_count == records


def test_a_step_that_cannot_be_recorded_gives_a_warning_and_the_same_training(gpu):
    def fail_after_a_step(work, device):
        work()
        raise RuntimeError("no compiler")

    options = {"weight_decay": 0.0, "learning_rate": 1e-4}
    with patch.object(replay, "record", fail_after_a_step), pytest.warns(BackendWarning, match="no compiler"):
        plain = train(**options).result.history
    columns = ["train_loss", "val"]
    np.testing.assert_allclose(train(**options).result.history[columns], plain[columns], rtol=5e-3)
