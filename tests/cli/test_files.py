"""Users' files on the command line."""

import json
import random
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from lpcaenc.cli import main
from tests.cli import release_inputs

STORED = Path(__file__).parent / "stored"
SMALL = ["model=gine", "model.num_layers=1", "model.width=32", "encoding=none", "training.batch_size=16"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, out):
    main([*arguments, "cache_dir=cache", "device=cpu", "progress=false", f"hydra.run.dir={out}"])


@pytest.mark.filterwarnings("ignore:this checkpoint lacks its labels")
@pytest.mark.parametrize("case", release_inputs.CASES)
def test_a_checkpoint_of_version_0_2_predicts_as_it_did(case, tmp_path):
    release_inputs.write_inputs(tmp_path)
    run("predict", *release_inputs.CASES[case][0], f"checkpoint={STORED / case}", out="new")
    then, now = (pd.read_csv(Path(folder, "predictions.csv")) for folder in (STORED / case, "new"))
    pd.testing.assert_frame_equal(now[then.columns], then, rtol=1e-5)


def write_coloured(folder, colours, count):
    """Return the share of red nodes in each of some graphs of one shape."""
    Path(folder).mkdir()
    pick, shares = random.Random(count), []
    for number in range(count):
        graph, chosen = nx.cycle_graph(5), pick.choices(colours, k=5)
        nx.set_node_attributes(graph, dict(enumerate(chosen)), "colour")
        nx.write_graphml(graph, f"{folder}/g{number}.graphml")
        shares.append(chosen.count("red") / 5)
    return shares


def test_a_model_learns_from_a_node_attribute_and_keeps_its_codes(capsys):
    shares = write_coloured("graphs", ["blue", "green", "red"], 100)
    pd.DataFrame({"file": [f"g{i}" for i in range(100)], "red": shares})[::-1].to_csv("labels.csv", index=False)
    training = ["training.epochs=15", "training.learning_rate=0.01"]
    run("train", "dataset=file", "dataset.path=graphs", "dataset.labels=labels.csv", *SMALL, *training, out="model")
    shares = np.array(write_coloured("new", ["green", "red"], 20))
    run("predict", "checkpoint=model", "dataset.path=new", out="predicted")
    errors = pd.read_csv("predicted/predictions.csv")["predicted red"] - shares
    assert errors.abs().mean() < 0.4 * np.abs(shares - np.median(shares)).mean()

    write_coloured("odd", ["pink"], 1)
    with pytest.raises(SystemExit):
        run("predict", "checkpoint=model", "dataset.path=odd", out="refused")
    assert "(g0.graphml) has 'pink' for the node attribute 'colour'" in capsys.readouterr().err


def test_columns_are_chosen_by_settings(capsys):
    Path("g.csv").write_text("time,i,j,w\n7,1,2,1\n8,2,3,-1\n")
    encode = ["encode", "dataset=file", "dataset.path=g.csv", "encoding=rwse"]
    columns = ["dataset.source_column=i", "dataset.target_column=j"]
    for settings, cause in [([], "dataset.source_column"), ([*columns, "dataset.weight_column=w"], "line 3")]:
        with pytest.raises(SystemExit):
            run(*encode, *settings, out="refused")
        assert cause in capsys.readouterr().err
    run(*encode, *columns, "dataset.weight_column=false", out="out")
    assert pd.read_csv("out/nodes.csv")["name"].tolist() == [1, 2, 3]
    assert json.loads(Path("out/metrics.json").read_text())["graphs"] == 1


@pytest.mark.parametrize("setting", ["dataset.split=scaffold", "fold=0"])
def test_a_split_seed_without_effect_is_refused(setting, capsys):
    with pytest.raises(SystemExit):
        run("train", "dataset=file", "dataset.path=m.csv", "dataset.split_seed=3", setting, *SMALL, out="refused")
    assert "no effect" in capsys.readouterr().err
