"""The commands as a user chains them, on files that the tests write."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hydra import compose, initialize_config_module

import lpcaenc
from lpcaenc import conf
from lpcaenc.cli import main
from lpcaenc.training import TrainedModel, load_checkpoint
from lpcaenc.training.checkpoint import save_checkpoint

FILE = ["dataset=file", "dataset.path=molecules.csv"]
TINY = [
    "model.num_layers=1",
    "model.width=32",
    "training.epochs=12",
    "training.batch_size=16",
    "training.learning_rate=0.01",
]
TRAIN = ["train", *FILE, "dataset.targets=mass", *TINY]


@pytest.fixture(autouse=True)
def molecules(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("LPCAENC_DATA_DIR", raising=False)
    smiles = [
        f"{'C' * carbons}{'O' * oxygens}{end}"
        for carbons in range(1, 9)
        for oxygens in range(3)
        for end in ("", "N", "C1CC1", "Cl")
    ]
    table = pd.DataFrame({"name": "=cmd()", "smiles": smiles, "mass": [5000.0 + 100 * len(s) for s in smiles]})
    table["kind"] = np.where(table["smiles"].str.contains("O"), "ether", "other")
    table["gappy"] = table["mass"].where(table.index % 3 > 0)
    table.to_csv("molecules.csv", index=False)
    return table


def run(*arguments, out):
    main([*arguments, f"hydra.{'sweep' if '-m' in arguments else 'run'}.dir={out}"])


def metrics(folder):
    return json.loads(Path(folder, "metrics.json").read_text())


def test_encoded_rows_can_be_traced_to_the_input():
    Path("g.edges").write_text("source target\nb a\na =c\n")
    run(
        "encode",
        "dataset=file",
        "dataset.path=g.edges",
        "encoding=lpca",
        "encoding@extra=rwse",
        "extra.steps=2",
        out="out",
    )
    assert pd.read_csv("out/nodes.csv")["name"].tolist() == ["b", "a", "'=c"]
    assert lpcaenc.load("out/encodings")[0][:, -1].tolist() == [0.5, 1, 0.5]


@pytest.mark.parametrize(
    "settings",
    [
        ["model=gps", "encoding=lpca_inv"],
        ["model=graphit", "encoding=gckn", "encoding@extra=pstep", "encoding.path_size=3", "encoding.filters=4"],
    ],
)
def test_predictions_reproduce_the_test_score(settings, molecules):
    run(*TRAIN, *settings, "dataset.targets=[mass,gappy]", out="run")
    molecules[::-1].to_csv("reversed.csv", index=False, sep=";")
    run("predict", "checkpoint=run", "dataset.path=reversed.csv", "seed=5", out="new")
    table = pd.read_csv("new/predictions.csv")[::-1].reset_index()
    assert table["name"][0] == "'=cmd()"
    errors = (table[["predicted mass", "predicted gappy"]].to_numpy() - molecules[["mass", "gappy"]]).abs()
    test = lpcaenc.datasets.splits.stratified_split(torch.zeros(len(table)))[2]
    assert errors.iloc[test].mean().mean() == pytest.approx(metrics("run")["test"], rel=1e-3)
    assert metrics("run")["test"] < 0.6 * (molecules["mass"] - molecules["mass"].median()).abs().mean()

    run("attention", "checkpoint=run", *FILE, "graph=6", out="map")
    assert np.load("map/attention.npy").shape == (1, 5, 5)
    assert set(metrics("map")["most_attended"]) == {"C0", "O1", "C2", "C3", "C4"}


def test_predict_refuses_other_features_versions_and_code(capsys):
    run(*TRAIN, "dataset.targets=kind", "dataset.task=multiclass", out="run")
    Path("one.smi").write_text("CCOC\n")
    run("predict", "checkpoint=run", "dataset.path=one.smi", out="one")
    assert pd.read_csv("one/predictions.csv")["predicted class"].tolist() == ["ether"]
    Path("g.edges").write_text("0 1\n")
    with pytest.raises(SystemExit):
        run("predict", "checkpoint=run", "dataset.path=g.edges", out="bad")
    assert "node features" in capsys.readouterr().err

    state = load_checkpoint("run")
    state["run"]["encoding"]["encodings"][0]["version"] = 0
    save_checkpoint(state, Path("old"))
    with pytest.raises(ValueError, match="version 0 of LPCAFlow"):
        TrainedModel.load("old")
    state["run"]["model"]["_target_"] = "builtins.print"
    save_checkpoint(state, Path("foreign"))
    with pytest.raises(ValueError, match=r"not part of lpcaenc\.models"):
        TrainedModel.load("foreign")


def test_a_sweep_is_reported_with_its_failures():
    with pytest.raises(SystemExit):
        run("analyze", "-m", *FILE, "encoding.k=2,4,'<b>$x'", "encoding.gamma=0.1,0.5", out="sweep/analyze")
    run("rank", *FILE, "effort=1", "max_graphs=20", out="sweep/rank")
    main(["report", "sweep"])
    page, report = Path("sweep/report/index.html").read_text(encoding="utf-8"), Path("sweep/report")
    assert "<b>" not in page
    assert "k must be an integer" in page
    assert page.count("data:image/png") == len(list(report.glob("*.png"))) == 9
    jobs = pd.read_csv(report / "analyze-all-jobs.csv")
    assert jobs["similarity"].tolist() == pytest.approx(
        [metrics(f"sweep/analyze/{job}")["similarity"] for job in range(4)]
    )
    assert pd.read_csv(report / "rank-graphs-at-each-rank.csv")["graphs"].sum() == 20


def test_cross_validation_selects_on_validation_scores_alone():
    run(*TRAIN, "training.epochs=2", "fold=0", "protocol=retrain", out="paper")
    for split, folder in (("val", "paper"), ("test", "paper/retrained")):
        assert metrics("paper")[split] == pytest.approx(pd.read_csv(f"{folder}/history.csv")["val"].mean())
    run("train", "-m", *TRAIN[1:], "training.epochs=1", "fold=0,1", "model=gps", "model.heads=1,2", out="cv")
    for job, (val, test) in enumerate([(1, 9), (2, 0), (4, 0), (3, 7)]):
        Path(f"cv/{job}/metrics.json").write_text(json.dumps(metrics(f"cv/{job}") | {"val": val, "test": test}))
    main(["report", "cv"])
    assert pd.read_csv(next(Path("cv/report").glob("train-cross-validation*.csv")))["test"][0] == "8.0000 ± 1.4142"


@pytest.mark.parametrize("study", sorted(path.stem for path in Path(conf.__path__[0], "study").glob("*.yaml")))
def test_every_study_sweeps_settings_that_exist(study):
    command = "rank" if study == "exact_rank" else "analyze"
    with initialize_config_module("lpcaenc.conf", version_base="1.3"):
        sweep = compose(command, [f"study={study}"], return_hydra_config=True).hydra.sweeper.params
        last = [f"{key}={str(values).split(',')[-1]}" for key, values in sweep.items()]
        assert compose(command, [f"study={study}", *last]).split == "train"


def python(*arguments):
    subprocess.run(
        [sys.executable, "-m", *arguments], check=True, env=os.environ | {"OMP_NUM_THREADS": "1"}, timeout=600
    )


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_a_sweep_runs_under_a_launcher(launcher):
    python("lpcaenc", "encode", "-m", *FILE, f"parallel={launcher}", "encoding.k=2,3", "hydra.sweep.dir=sweep")
    assert [lpcaenc.load(f"sweep/{job}/encodings").width for job in range(2)] == [4, 6]


def test_two_ranks_encode_and_train_like_one_process():
    torchrun = [
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
        "-m",
        "lpcaenc",
    ]
    python(*torchrun, "encode", *FILE, "device=cpu")
    (folder,) = Path("outputs").glob("*/*")
    together = lpcaenc.load(folder / "encodings")
    assert len(together.parts) > 4
    assert torch.equal(
        together.nodes, lpcaenc.encode(lpcaenc.read_graphs("molecules.csv"), lpcaenc.LPCASim(), device="cpu").nodes
    )
    python(*torchrun, *TRAIN, "encoding=none", "device=cpu", "model.pooling=sum", "hydra.run.dir=two")
    run(*TRAIN, "encoding=none", "model.pooling=sum", out="one")
    assert metrics("two")["train"] < 2 * metrics("one")["train"] < 200
    assert not list(Path().glob("*.log"))
