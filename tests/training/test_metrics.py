import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from sklearn import metrics

from lpcaenc.training.metrics import score
from tests.samples import quick

OF_COLUMNS = {
    "mae": metrics.mean_absolute_error,
    "rmse": metrics.root_mean_squared_error,
    "r2": metrics.r2_score,
    "roc_auc": metrics.roc_auc_score,
    "ap": metrics.average_precision_score,
    "accuracy": lambda truth, logits: metrics.accuracy_score(truth, logits > 0),
    "balanced_accuracy": lambda truth, logits: metrics.balanced_accuracy_score(truth, logits > 0),
}


@quick
@given(st.integers(0, 999), st.sampled_from([1e-5, 1, 300]))
@pytest.mark.parametrize("metric", OF_COLUMNS)
def test_columns_with_missing_values_match_scikit_learn(metric, seed, scale):
    random, is_regression = np.random.default_rng(seed), metric in ("mae", "rmse", "r2")
    truth = random.normal(size=(60, 3)) * scale if is_regression else random.integers(2, size=(60, 3)).astype(float)
    outputs = random.normal(size=truth.shape).round(1) * scale  # with ties
    truth[random.random(truth.shape) < 0.3] = np.nan
    expected = [OF_COLUMNS[metric](t[~np.isnan(t)], o[~np.isnan(t)]) for t, o in zip(truth.T, outputs.T, strict=True)]
    task = "regression" if is_regression else "multilabel"
    assert score(metric, task, torch.tensor(outputs), torch.tensor(truth)) == pytest.approx(np.mean(expected), 1e-5)


@pytest.mark.parametrize("classes", [2, 4])
def test_classes_with_missing_ones_match_scikit_learn(classes):
    random = np.random.default_rng(0)
    labels, logits = random.integers(-1, classes, size=200), random.normal(size=(200, classes))
    truth, chances = labels[labels >= 0], softmax(logits[labels >= 0], axis=1)
    ranked = chances[:, 1] if classes == 2 else chances
    expected = {
        "accuracy": metrics.accuracy_score(truth, chances.argmax(1)),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, chances.argmax(1)),
        "roc_auc": metrics.roc_auc_score(truth, ranked, multi_class="ovr"),
        "ap": metrics.average_precision_score(truth, ranked),
    }
    found = {name: score(name, "multiclass", torch.tensor(logits), torch.tensor(labels)) for name in expected}
    assert found == pytest.approx(expected, 1e-5)


def test_a_ranking_skips_labels_with_one_class():
    logits = torch.tensor([[30.0, 0], [20, 1], [0.2, 2], [0.1, 3]])
    labels = torch.tensor([[1.0, 0], [0, 0], [1, 0], [0, 0]])
    assert score("ap", "multilabel", logits, labels) == pytest.approx((1 + 2 / 3) / 2)
    assert score("roc_auc", "multilabel", logits[:, 1:], labels[:, 1:]) is None
