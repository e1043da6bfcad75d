import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Batch

from lpcaenc.training import GraphStore, TrainingSettings, fit, load_checkpoint
from tests.samples import as_data, as_dataset, matrices, needs_cuda, quick

SHORT = TrainingSettings(epochs=8, batch_size=16, learning_rate=1e-2, warmup_epochs=1)


@pytest.mark.parametrize(
    ("task", "low", "high"), [("regression", 0, 0.12), ("multiclass", 0.8, 1), ("multilabel", 0.85, 1)]
)
@pytest.mark.parametrize(
    ("device", "precision"),
    [("cpu", "32-true"), *(pytest.param("cuda", p, marks=needs_cuda) for p in ("32-true", "bf16-mixed", "16-mixed"))],
)
def test_each_task_is_learnt(task, low, high, device, precision, make_dataset, make_model):
    dataset = make_dataset(task)
    assert low <= fit(make_model(dataset), dataset, replace(SHORT, precision=precision), device=device).test <= high


def test_scores_are_those_of_the_best_validation_epoch_over_whole_splits(make_dataset, make_model, tmp_path):
    dataset = make_dataset()
    model = make_model(dataset)
    # Rising to the end, the rate makes the last epoch a poor one.
    settings = replace(SHORT, learning_rate=0.3, warmup_epochs=8)
    result = fit(model, dataset, settings, device="cpu", directory=tmp_path, tensorboard=True)
    history = pd.read_csv(tmp_path / "history.csv")
    assert result.best_epoch == history["val"].idxmin() + 1 < 8
    assert result.val == pytest.approx(history["val"].min())
    for split, positions in dataset.splits.items():
        errors = [(model(graph) - graph.y).abs().item() for graph in dataset.graphs[positions]]
        assert getattr(result, split) == pytest.approx(np.mean(errors), rel=1e-4)
    torch.testing.assert_close(load_checkpoint(tmp_path)["best_model"], dict(model.state_dict()))
    assert list(tmp_path.glob("tensorboard/**/events.*"))


def test_training_leaves_the_global_generator_alone(make_dataset, make_model):
    dataset = make_dataset()
    model, state = make_model(dataset, dropout=0.2), torch.get_rng_state()
    fit(model, dataset, replace(SHORT, epochs=2), device="cpu")
    assert torch.equal(torch.get_rng_state(), state)


def test_a_checkpoint_of_another_run_is_refused_and_kept(make_dataset, make_model, tmp_path):
    dataset, settings = make_dataset(), replace(SHORT, epochs=2)
    fit(make_model(dataset), dataset, settings, directory=tmp_path)
    stored = (tmp_path / "checkpoint.safetensors").read_bytes()
    with pytest.raises(ValueError, match="seed was 0 and is now 1"):
        fit(make_model(dataset), dataset, settings, directory=tmp_path, seed=1)
    assert (tmp_path / "checkpoint.safetensors").read_bytes() == stored
    (tmp_path / "checkpoint.safetensors").write_bytes(stored[:-9])
    with pytest.raises(ValueError, match="damaged"):
        load_checkpoint(tmp_path)


def test_the_schedule_by_epoch_equals_its_formula():
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=1.0)
    scheduler = TrainingSettings(epochs=10, warmup_epochs=4, schedule="cosine_by_epoch").scheduler(optimizer, 3)
    for step in range(30):
        t = step // 3
        expected = max(1e-6, t / 4) if t < 4 else (1 + math.cos(math.pi * (t - 4) / 6)) / 2
        assert scheduler.get_last_lr() == [pytest.approx(expected)]
        optimizer.step()
        scheduler.step()


@quick
@given(st.lists(matrices, min_size=2, max_size=6), st.data())
def test_the_store_gathers_what_pyg_collates(adjacencies, data):
    graphs = [as_data(matrix) for matrix in adjacencies]
    for graph in graphs:
        graph.edge_attr, graph.y = graph.edge_index.T.float(), torch.tensor([graph.num_edges])
    chosen = data.draw(st.lists(st.integers(0, len(graphs) - 1), min_size=1, max_size=8))
    batch = GraphStore(as_dataset(graphs)).batch(np.array(chosen))
    for name, expected in Batch.from_data_list([graphs[position] for position in chosen]).items():
        assert torch.equal(batch[name], expected), name
