from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from rdkit import Chem

import lpcaenc
from lpcaenc import RRWP, RWSE, LPCAFlow, Resistance, conf
from lpcaenc.cli import main
from lpcaenc.datasets import load_graphs
from lpcaenc.models import GPS, Embedding
from lpcaenc.training import GraphStore, load_checkpoint
from lpcaenc.training.encoded import Encoder
from lpcaenc.training.experiment import DEFAULT_EMBEDDINGS, DEFAULT_SETTINGS

SMILES = [f"{'C' * size}{end}" for size in range(1, 13) for end in ("O", "N", "Cl", "c1ccccc1", "C1CC1")]
SMALL = {"model": partial(GPS, num_layers=1, width=32), "device": "cpu"}


@pytest.fixture
def table(tmp_path):
    sizes = np.array([Chem.MolFromSmiles(one).GetNumAtoms() for one in SMILES])
    has_ring = np.array(["1" in one for one in SMILES])
    columns = {"smiles": SMILES, "mass": 1e4 * sizes, "charge": 1e-4 * has_ring + 1e-5, "ring": has_ring.astype(int)}
    pd.DataFrame(columns | {"rare": np.arange(len(SMILES)) == 0}).to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


def test_python_and_the_command_line_give_the_same_weights(table, tmp_path):
    rows, state = [], torch.get_rng_state()
    trained = lpcaenc.train(
        table, targets="ring", epochs=3, seed=2, directory=tmp_path / "python", on_epoch=rows.append
    )
    settings = [f"dataset.path={table}", "dataset.targets=ring", "training.epochs=3", "seed=2", "cache_dir=null"]
    main(["train", "dataset=file", *settings, f"hydra.run.dir={tmp_path}/shell"])
    ours, theirs = (load_checkpoint(tmp_path / name)["model"] for name in ("python", "shell"))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), state)
    assert [row["epoch"] for row in rows] == [1, 2, 3]
    assert trained.result.metric == "roc_auc"

    written = pd.read_csv(tmp_path / "shell" / "predictions.csv")
    assert written["split"].value_counts().to_dict() == {"train": 48, "val": 6, "test": 6}
    assert written["true ring"].tolist() == written["ring"].tolist()
    for model in (trained, lpcaenc.load_model(tmp_path / "python")):
        np.testing.assert_allclose(model.predict(SMILES)["probability ring"], written["probability ring"], atol=1e-5)
    vectors = trained.embed(SMILES[::-1])
    logits = trained.model.readout.head(vectors).flip(0)
    np.testing.assert_allclose(logits.sigmoid().detach().flatten(), written["probability ring"], atol=1e-5)


def test_pythons_defaults_are_those_of_the_config_files():
    def read(name):
        path = Path(conf.__path__[0], f"{name}.yaml")
        return yaml.safe_load(path.read_text()) if path.exists() else {}

    assert read("train")["training"] == asdict(DEFAULT_SETTINGS) | {"epochs": None}
    for path in Path(conf.__path__[0], "encoding").glob("*.yaml"):
        kind = getattr(lpcaenc, read(f"encoding/{path.stem}")["_target_"].rpartition(".")[2])
        expected = read("train")["embedding"] | read(f"embedding/{path.stem}")
        assert asdict(DEFAULT_EMBEDDINGS.get(kind, Embedding())) == expected


def test_spellings_of_a_molecule_get_one_prediction(table):
    trained = lpcaenc.train(table, targets="mass", epochs=3, **SMALL)
    assert trained.encodings == [LPCAFlow()]
    spellings = ["CC(=O)Oc1ccccc1C(=O)O", "OC(=O)c1ccccc1OC(C)=O", "c1cc(OC(=O)C)c(C(O)=O)cc1"]
    assert np.ptp(trained.predict(spellings)["predicted mass"]) < 1e-3 * 1e4


def test_targets_in_any_units_are_all_learnt(table):
    options = {"epochs": 40, "learning_rate": 1e-2, "batch_size": 16, "encoding": RWSE(6)}
    found = lpcaenc.train(table, targets=["mass", "charge"], **options, **SMALL).result.predictions
    for name in ("mass", "charge"):
        assert (found[f"predicted {name}"] - found[f"true {name}"]).abs().mean() < 0.25 * found[f"true {name}"].std()


def test_patience_stops_a_run_and_its_resume(table, tmp_path):
    options = {"targets": "ring", "epochs": 30, "patience": 2, "directory": tmp_path / "run"}
    for _ in range(2):
        result = lpcaenc.train(table, **options, **SMALL).result
        assert len(result.history) == result.best_epoch + 2 < 30


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"targets": "rare"}, "roc_auc is undefined on the .* split"),
        ({"targets": "mass", "metric": "roc_auc"}, "regression task must be one of mae, rmse, r2"),
        ({"targets": "mass", "patiense": 3}, "patiense"),
    ],
)
def test_what_cannot_be_scored_is_refused_before_encoding(options, cause, table, tmp_path):
    with pytest.raises((ValueError, TypeError), match=cause):
        lpcaenc.train(table, cache_dir=tmp_path / "cache", **options)
    assert not list(tmp_path.glob("cache/LPCAFlow*"))


@pytest.mark.parametrize("encodings", [[LPCAFlow()], [Resistance(), RWSE(3), LPCAFlow((2,))], [RRWP(3), Resistance()]])
def test_a_models_inputs_do_not_depend_on_the_memory_budget(encodings):
    graphs, chosen = load_graphs(SMILES).graphs, np.array([59, 3, 20, 0])
    held, streamed = (Encoder(device="cpu", memory_budget=budget)(graphs, encodings, True) for budget in (None, 0))
    assert held.pairs is None
    assert "pe_pair" not in streamed.graphs[0]
    first, second = (GraphStore(one.graphs, pairs=one.pairs).batch(chosen) for one in (held, streamed))
    for name in ("pe", "pe_edge", "pe_pair"):
        assert torch.equal(first[name], second[name])
    result = lpcaenc.encode(graphs, encodings, device="cpu")
    assert torch.equal(first.pe_pair, torch.cat([result.pairs(graph).flatten(0, 1) for graph in chosen]))
