from pathlib import Path

import pytest

from lpcaenc import load_model


def test_a_checkpoint_in_format_1_still_predicts_the_same():
    predictions = load_model(Path(__file__).parent / "stored" / "format_1").predict(["CCO", "c1ccccc1"])
    assert predictions["predicted y"].tolist() == pytest.approx([6.56957, 6.60767], abs=1e-4)
