from pathlib import Path

import pytest

from lpcaenc import encode, read_graphs
from lpcaenc.training import TrainedModel


def test_a_checkpoint_in_format_1_still_predicts_the_same(tmp_path):
    trained = TrainedModel.load(Path(__file__).parent / "stored" / "format_1")
    (tmp_path / "new.smi").write_text("CCO\nc1ccccc1\n")
    graphs = read_graphs(tmp_path / "new.smi")
    predictions = trained.predict(encode(graphs, trained.encodings, seed=trained.seed).attach(graphs))
    assert predictions["predicted y"].tolist() == pytest.approx([6.56957, 6.60767], abs=1e-4)
