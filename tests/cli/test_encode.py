import json
from pathlib import Path

import numpy as np
import pytest
import torch
from hydra import compose, initialize_config_module
from hydra.utils import get_class, instantiate

import lpcaenc
from lpcaenc.cli import data, job, main
from lpcaenc.datasets import DATASET_NAMES, load_dataset

CONF = Path(__file__).parents[2] / "conf"


@pytest.fixture
def lpcaenc_encode(tmp_path, monkeypatch, nci5k_dir):
    """Run the command in an empty folder and return the folders of the finished jobs so far, oldest first."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LPCAENC_DATA_DIR", str(nci5k_dir))
    monkeypatch.delenv("HYDRA_FULL_ERROR", raising=False)

    def run(*arguments):
        main(["encode", *arguments, "cache_dir=cache"])
        return sorted(path.parent for path in tmp_path.rglob("metrics.json"))

    return run


def metrics_of(folder):
    return json.loads((folder / "metrics.json").read_text())


def composed(*overrides):
    with initialize_config_module("lpcaenc.conf", version_base="1.3"):
        return compose("encode", list(overrides))


def test_default_run_saves_what_the_library_computes(lpcaenc_encode, nci5k_dir, capsys):
    [folder] = lpcaenc_encode("export_npz=true")
    expected = lpcaenc.encode(load_dataset("nci5k", nci5k_dir).graphs, lpcaenc.LPCASim(k=8, gamma=0.4))
    torch.testing.assert_close(lpcaenc.load(folder / "encodings").nodes, expected.nodes)
    with np.load(folder / "encodings.npz") as archive:
        assert len(archive) == len(expected)
        np.testing.assert_allclose(archive["idx_4000"], expected[4000], atol=1e-5)
    metrics = metrics_of(folder)
    assert metrics["graphs"] == len(expected)
    assert metrics["seconds"] > 0
    assert metrics["mean_error"] == pytest.approx(expected.stats.error.mean())
    assert metrics["exact_fraction"] == pytest.approx((expected.stats.error == 0).mean())
    summary = capsys.readouterr().err
    for fact in ("graphs per second", f"{expected.backend} on {expected.device}", "exact", str(folder / "encodings")):
        assert fact in summary


def test_rerun_gets_its_own_folder_and_hits_the_cache(lpcaenc_encode, capsys):
    lpcaenc_encode("encoding=tsvd")
    folders = lpcaenc_encode("encoding=tsvd")
    assert [metrics_of(folder)["from_cache"] for folder in folders] == [False, True]
    assert capsys.readouterr().err.count("read from the cache") == 1


def test_encoding_without_a_reconstruction_has_no_error(lpcaenc_encode):
    [folder] = lpcaenc_encode("encoding=none")
    assert metrics_of(folder)["mean_error"] is None
    assert metrics_of(folder)["exact_fraction"] is None


def test_sweep_runs_every_combination_and_loads_the_dataset_once(lpcaenc_encode, monkeypatch):
    data._load_once.cache_clear()
    monkeypatch.setattr(job, "load_outline", lambda *_: None)
    folders = lpcaenc_encode("-m", "encoding.k=2,3", "encoding.gamma=0.2,0.8")
    assert len({folder.parent for folder in folders}) == 1
    settings = [lpcaenc.load(folder / "encodings").metadata["encodings"][0]["settings"] for folder in folders]
    assert [(one["k"], one["gamma"]) for one in settings] == [(2, 0.2), (2, 0.8), (3, 0.2), (3, 0.8)]
    assert data._load_once.cache_info().misses == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["encoding.k=0"], "k must be"),
        (["encoding.gamma=-1"], "gamma must be"),
        (["k=4"], "'k'. There is no such setting"),
        (["+encoding.beta=1"], "beta"),
        (["encoding=lcpa"], "lpca_sim"),
        (["-m", "encoding=lpca,lcpa"], "lpca_sim"),
        (["encoding.k=4,8"], "--multirun"),
        (["encoding.k=["], "["),
        (["encoding.k=${rank}"], "rank"),
        (["device=tpu"], "device must be"),
        (["backend=jax"], "backend"),
        (["export_npz=no"], "true or false"),
        (["data_dir=null"], "data_dir"),
        (["dataset=zinc", "data_dir=partial"], "train.pickle"),
    ],
)
def test_bad_input_gets_one_message(arguments, cause, lpcaenc_encode, tmp_path, capsys):
    (tmp_path / "partial/ZINC/raw").mkdir(parents=True)
    (tmp_path / "partial/ZINC/raw/val.index").write_text("0\n")
    with pytest.raises(SystemExit) as caught:
        lpcaenc_encode(*arguments)
    printed = capsys.readouterr().err
    assert caught.value.code == 1
    assert cause in printed
    assert printed.lower().count("error") == 1
    assert "Traceback" not in printed
    assert not list(tmp_path.rglob("metrics.json"))


def test_sweep_reports_each_bad_job_and_finishes_the_rest(lpcaenc_encode, tmp_path, capsys):
    with pytest.raises(SystemExit) as caught:
        lpcaenc_encode("-m", "encoding=tsvd", "encoding.k=0,2,-3")
    printed = capsys.readouterr().err
    assert caught.value.code == 1
    assert (printed.count("got 0"), printed.count("got -3"), printed.count("Traceback")) == (1, 1, 0)
    assert [path.parent.name for path in tmp_path.rglob("metrics.json")] == ["1"]
    assert "got -3" in next(tmp_path.rglob("2/encode.log")).read_text()


def test_a_fault_of_the_program_keeps_its_traceback(lpcaenc_encode, monkeypatch, capsys):
    monkeypatch.setattr(job, "graphs_to_encode", lambda *_: 1 / 0)
    with pytest.raises(SystemExit):
        lpcaenc_encode()
    assert "Traceback" in capsys.readouterr().err


def test_full_error_switch_shows_where_an_input_error_arose(lpcaenc_encode, monkeypatch):
    monkeypatch.setenv("HYDRA_FULL_ERROR", "1")
    with pytest.raises(BaseException, match="k must be") as caught:
        lpcaenc_encode("encoding.k=0")
    assert isinstance(caught.value.__cause__.__cause__, ValueError)


def test_every_dataset_has_a_config_of_its_name():
    assert {path.stem for path in (CONF / "dataset").iterdir()} == {*DATASET_NAMES, "file", "pyg"}
    assert all(composed(f"dataset={name}").dataset.name == name for name in DATASET_NAMES)


@pytest.mark.parametrize("name", sorted(path.stem for path in (CONF / "encoding").iterdir()))
def test_config_lists_every_setting_at_the_librarys_default(name):
    config = composed(f"encoding={name}", "dataset=pyg").encoding
    encoding = instantiate(config)
    assert encoding == get_class(config._target_)()
    assert set(config) == {"_target_", *encoding.describe()["settings"]}


@pytest.mark.parametrize(("name", "k", "gamma"), [("zinc", 8, 0.4), ("peptides_func", 8, 0.1), ("cifar10", 12, 2)])
def test_factorisations_take_the_datasets_settings(name, k, gamma):
    assert instantiate(composed(f"dataset={name}").encoding) == lpcaenc.LPCASim(k, gamma)
    assert instantiate(composed(f"dataset={name}", "encoding=tsvd").encoding) == lpcaenc.TSVD(k)
    assert instantiate(composed(f"dataset={name}", "encoding=lappe").encoding) == lpcaenc.LapPE()
