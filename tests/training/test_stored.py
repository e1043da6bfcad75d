from pathlib import Path

import pytest

from lpcaenc import load_model
from lpcaenc.datasets import load_dataset


def test_a_checkpoint_in_format_1_still_predicts_the_same():
    predictions = load_model(Path(__file__).parent / "stored" / "format_1").predict(["CCO", "c1ccccc1"])
    assert predictions["predicted y"].tolist() == pytest.approx([6.56957, 6.60767], abs=1e-4)


@pytest.mark.filterwarnings("ignore::lpcaenc.ConvergenceWarning")
@pytest.mark.parametrize(("name", "error_then"), [("factors_0_2", 0.5441), ("invariant_0_2", 0.4476)])
def test_a_model_of_version_0_2_keeps_its_error(name, error_then, nci5k_dir):
    """The first reads LPCA-sim and converged LPCA, and the second LPCAInv and RWSE."""
    dataset = load_dataset("nci5k", nci5k_dir)
    graphs = list(dataset.graphs[dataset.splits["test"]])
    predicted = load_model(Path(__file__).parent / "stored" / name).predict(graphs).iloc[:, 0]
    assert (predicted - [graph.y.item() for graph in graphs]).abs().mean() <= 1.03 * error_then
