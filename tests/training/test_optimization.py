"""Muon, and the moving average of the weights."""

from copy import deepcopy
from dataclasses import replace

import pytest
import torch
from torch import nn

from lpcaenc.training import TrainingSettings, fit, load_checkpoint
from lpcaenc.training.muon import Muon, orthogonalized
from tests.samples import needs_cuda

SHORT = TrainingSettings(epochs=6, batch_size=16, learning_rate=1e-2, warmup_epochs=1, optimizer="muon")
devices = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])


def test_orthogonalizing_applies_the_quintic_to_the_singular_values():
    matrices = torch.randn(3, 16, 40, generator=torch.Generator().manual_seed(0))
    left, values, right = torch.linalg.svd(matrices.double(), full_matrices=False)
    values = values / values.norm(dim=1, keepdim=True)
    for _ in range(5):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    torch.testing.assert_close(orthogonalized(matrices), (left * values[:, None] @ right).float(), atol=1e-4, rtol=0)
    assert not orthogonalized(0 * matrices).any()


@devices
def test_muon_takes_the_steps_of_torchs_muon_and_adamw(device):
    torch.manual_seed(0)
    model = nn.Sequential(*map(nn.Linear, [3, 16, 32, 16, 16], [16, 32, 16, 16, 2]), nn.Embedding(20, 20)).to(device)
    start, reference, settings = deepcopy(model), deepcopy(model), {"lr": 0.01, "weight_decay": 0.5}
    hidden = [layer.weight for layer in reference[1:4]]
    optimizers = [
        Muon(model, **settings),
        torch.optim.Muon(hidden, adjust_lr_fn="match_rms_adamw", **settings),
        torch.optim.AdamW([one for one in reference.parameters() if one not in set(hidden)], **settings),
    ]
    for _ in range(4):
        for own, other in zip(model.parameters(), reference.parameters(), strict=True):
            own.grad = torch.randn_like(own)
            other.grad = own.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    for before, own, other in zip(start.parameters(), model.parameters(), reference.parameters(), strict=True):
        # Torch's Muon works in bfloat16.
        assert (own - other).norm() <= (0.04 if other in set(hidden) else 1e-4) * (other - before).norm()


@pytest.mark.parametrize(
    ("device", "precision"),
    [("cpu", "32-true"), *(pytest.param("cuda", p, marks=needs_cuda) for p in ("32-true", "bf16-mixed", "16-mixed"))],
)
def test_muon_learns(device, precision, make_dataset, make_model):
    dataset = make_dataset()
    assert fit(make_model(dataset), dataset, replace(SHORT, epochs=20, precision=precision), device=device).test < 0.1


def test_the_kept_weights_are_the_moving_average_and_training_does_not_feel_it(make_dataset, make_model, tmp_path):
    dataset, means, updates = make_dataset(), [], []
    settings, plain = replace(SHORT, batch_size=90), make_model(dataset)

    def note_average(row):
        updates.append(deepcopy(plain.state_dict()))
        share, before = 1 / min(len(updates), 3), (means or updates)[-1]
        means.append({name: before[name] + share * (value - before[name]) for name, value in updates[-1].items()})

    expected = fit(plain, dataset, settings, device="cpu", on_epoch=note_average)
    model = make_model(dataset)
    result = fit(model, dataset, replace(settings, averaged_epochs=3), device="cpu", directory=tmp_path)
    assert list(result.history["train_loss"]) == list(expected.history["train_loss"])
    assert (result.best_epoch > 3, result.val) == (True, pytest.approx(result.history["val"].min()))
    for name, value in load_checkpoint(tmp_path)["best_model"].items():
        if value.is_floating_point():
            torch.testing.assert_close(value, means[result.best_epoch - 1][name])


@devices
@pytest.mark.parametrize("schedule", ["cosine", "one_cycle"])
def test_a_resumed_run_keeps_its_momentum_and_average(device, schedule, make_dataset, make_model, tmp_path):
    def interrupt(row):
        if row["epoch"] == 4:
            raise KeyboardInterrupt

    dataset, settings = make_dataset(), replace(SHORT, schedule=schedule, averaged_epochs=2, learning_rate=1e-3)
    whole, resumed = (make_model(dataset, dropout=0.1) for _ in range(2))
    expected = fit(whole, dataset, settings, device=device).history["val"]
    with pytest.raises(KeyboardInterrupt):
        fit(deepcopy(resumed), dataset, settings, device=device, directory=tmp_path, on_epoch=interrupt)
    found = fit(resumed, dataset, settings, device=device, directory=tmp_path).history["val"]
    # A GPU's sums come in any order.
    assert list(found) == pytest.approx(list(expected), rel=0.01 * (device == "cuda"), abs=0)
