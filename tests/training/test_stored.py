from pathlib import Path

import pytest

from lpcaenc import LPCA, LPCASim, encode, read_graphs
from lpcaenc.training import TrainedModel


def test_a_checkpoint_in_format_1_still_predicts_the_same(tmp_path):
    trained = TrainedModel.load(Path(__file__).parent / "stored" / "format_1")
    (tmp_path / "new.smi").write_text("CCO\nc1ccccc1\n")
    graphs = read_graphs(tmp_path / "new.smi")
    predictions = trained.predict(encode(graphs, trained.encodings, seed=trained.seed).attach(graphs))
    assert predictions["predicted y"].tolist() == pytest.approx([6.56957, 6.60767], abs=1e-4)


def test_a_model_trained_on_the_first_solver_still_predicts_the_same(tmp_path):
    trained = TrainedModel.load(Path(__file__).parent / "stored" / "solver_1")
    assert trained.encodings == [LPCA(start="noise"), LPCASim(start="noise")]
    (tmp_path / "new.smi").write_text(f"CCO\n{'NCC(=O)' * 12}O\n")
    graphs = read_graphs(tmp_path / "new.smi")
    predictions = trained.predict(encode(graphs, trained.encodings, seed=trained.seed).attach(graphs))
    assert predictions["predicted y"].tolist() == pytest.approx([9.32272, 8.91144], abs=1e-3)
