"""A command loses no file, leaves no stale one, and takes settings as they were typed."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import lpcaenc
from lpcaenc.cli import main
from lpcaenc.core.ownership import OwnedFolder

ROWS = "smiles,y\n" + "".join(f"{'C' * size}{end},{size / 3}\n" for size in range(1, 11) for end in "ON")
FILE = ["dataset=file", "cache_dir=null", "progress=false"]
ENCODE = ["encode", *FILE, "encoding=rwse"]
TRAIN = ["train", *FILE, "encoding=none", "model=gcn", "training.epochs=1"]


@pytest.fixture(autouse=True)
def users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text(ROWS)


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and path.suffix != ".log")
    return {path: path.read_bytes() for path in files if path.name != "lock"}


def refusal(capsys, *arguments):
    with pytest.raises(SystemExit, match="1"):
        main(arguments)
    return capsys.readouterr().err


@pytest.mark.parametrize(
    "name",
    ["graphs.csv", "nodes.csv", "config.yaml", "metrics.json", "predictions.csv", "history.csv", ".hydra/config.yaml"],
)
def test_a_users_file_is_never_replaced(name, capsys):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("mine")
    assert name in refusal(capsys, *TRAIN, "dataset.path=in.csv", "hydra.run.dir=.")
    assert Path(name).read_text() == "mine"
    assert not Path("checkpoint.safetensors").exists()


def test_a_saved_result_an_edited_file_and_an_input_are_kept(capsys):
    lpcaenc.encode([], lpcaenc.RWSE()).save("encodings")
    assert "manifest.json" in refusal(capsys, *ENCODE, "dataset.path=in.csv", "hydra.run.dir=.")
    main([*ENCODE, "dataset.path=in.csv", "hydra.run.dir=run"])
    assert "an input" in refusal(capsys, *ENCODE, "dataset.path=run/graphs.csv", "hydra.run.dir=run")
    Path("run/graphs.csv").write_text("my notes")
    assert "has changed" in refusal(capsys, *ENCODE, "dataset.path=in.csv", "hydra.run.dir=run")


def test_a_models_folder_outlives_predict_and_other_data(capsys):
    main([*TRAIN, "dataset.path=in.csv", "hydra.run.dir=model"])
    assert "targets     y" in capsys.readouterr().err
    before = contents("model")
    predict = ["predict", *FILE, "dataset.path=in.csv", "checkpoint=model", "hydra.run.dir=model"]
    assert "lpcaenc train wrote it" in refusal(capsys, *predict)
    Path("in.csv").write_text(ROWS.replace("O,", "S,"))
    assert "edges_and_features" in refusal(capsys, *TRAIN, "dataset.path=in.csv", "hydra.run.dir=model")
    assert contents("model") == before


def test_a_rerun_leaves_nothing_of_the_run_before(capsys):
    Path("bad.csv").write_text(f"{ROWS}nonsense,1\n")
    main([*ENCODE, "dataset.path=bad.csv", "dataset.skip_invalid=true", "export_npz=true", "hydra.run.dir=run"])
    assert {"skipped.csv", "encodings.npz"} <= {path.name for path in contents("run")}
    main([*ENCODE, "dataset.path=in.csv", "hydra.run.dir=run"])
    assert not {"skipped.csv", "encodings.npz"} & {path.name for path in contents("run")}
    refusal(capsys, *ENCODE, "dataset.path=bad.csv", "hydra.run.dir=run")
    assert not Path("run/metrics.json").exists()


def test_two_runs_cannot_share_a_folder(capsys):
    with OwnedFolder(Path("run"), "train").claimed([]):
        assert "another run is writing" in refusal(capsys, *TRAIN, "dataset.path=in.csv", "hydra.run.dir=run")


@pytest.mark.parametrize("setting", ["+patiense=3", "++patiense=3", "+dataset.target=y", "+training.patiense=3"])
def test_an_unknown_setting_is_refused(setting, capsys):
    assert setting.strip("+").split("=")[0].split(".")[-1] in refusal(capsys, *TRAIN, "dataset.path=in.csv", setting)


@pytest.mark.parametrize("name", ["1.10", "1e3", "true", "données", "copy (1)", "a${b}", "a,b", "it's", "[1]"])
def test_a_path_is_taken_as_typed(name):
    Path(name).mkdir()
    Path(name, "in.csv").write_text(ROWS)
    main([*ENCODE, f"dataset.path={name}/in.csv", f"hydra.run.dir={name}", f"cache_dir={name}"])
    assert json.loads(Path(name, "metrics.json").read_text())["graphs"] == 20
    assert list(Path(name).glob("RWSE-*"))


def test_references_and_sweeps_still_work_in_paths():
    Path("é.csv").write_text(ROWS)
    main(["encode", "-m", *ENCODE[1:], "dataset.path=in.csv,é.csv", "hydra.sweep.dir=seed${seed}"])
    assert len(list(Path("seed0").glob("*/metrics.json"))) == 2


def test_a_missing_extra_is_named(capsys, monkeypatch):
    from hydra.core.config_store import ConfigStore
    from hydra.core.plugins import Plugins

    Plugins.instance()
    monkeypatch.delitem(ConfigStore.instance().repo["hydra"]["launcher"], "joblib.yaml")
    assert "lpcaenc[parallel]" in refusal(capsys, "encode", "-m", "parallel=joblib")


def test_an_interrupt_ends_a_command_that_is_inside_a_native_call():
    code = """
import ctypes, signal, sys, lpcaenc.cli.dispatch as dispatch
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background jobs start out ignoring it.
def job(*_):
    lock = ctypes.create_string_buffer(128)
    ctypes.CDLL(None).pthread_mutex_lock(lock)
    print(flush=True)
    ctypes.CDLL(None).pthread_mutex_lock(lock)  # never returns
dispatch._job, sys.argv[1:] = job, ["encode"]
dispatch.main()
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
