import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from hydra import compose, initialize_config_module
from hydra.utils import instantiate
from omegaconf import OmegaConf

from benchmarks import long_runs
from lpcaenc import conf, encode
from lpcaenc.cli import main
from lpcaenc.datasets import FeatureSpec
from lpcaenc.models import Embedding, Inputs
from lpcaenc.training import TrainingSettings, load_checkpoint
from tests.samples import tree

TINY = ["model.num_layers=1", "model.width=32", "training.epochs=3", "training.batch_size=256", "device=cpu"]
# The node features, edge features and number of outputs of each dataset.
SHAPES = {
    "zinc": (FeatureSpec.categorical(28), FeatureSpec.categorical(4), 1),
    "peptides_func": (FeatureSpec.categorical(119, 5, 12, 12, 10, 6, 6, 2, 2), FeatureSpec.categorical(5, 6, 2), 10),
    "mutag": (FeatureSpec.categorical(7), FeatureSpec(), 2),
    "cluster": (FeatureSpec.categorical(7), FeatureSpec(), 6),
    "cora": (FeatureSpec(width=1433), FeatureSpec(), 7),
    "cifar10": (FeatureSpec(width=5), FeatureSpec(width=1), 10),
}
KILL_IN_MID_EPOCH = """
import itertools, os, signal, torch
from torch.optim.optimizer import register_optimizer_step_post_hook
from lpcaenc.cli import main
steps = itertools.count(1)
register_optimizer_step_post_hook(lambda *_: next(steps) == 24 and os.kill(os.getpid(), signal.SIGKILL))
main()
"""


def build(*overrides):
    with initialize_config_module("lpcaenc.conf", version_base="1.3"):
        cfg = compose("train", list(overrides))
    TrainingSettings(**cfg.training)
    encoded = encode([tree(5)], instantiate(cfg.encoding, _convert_="all"))
    nodes, edges, outputs = SHAPES[cfg.dataset.name]
    inputs = Inputs(nodes, edges, encoded.width, encoded.channels, Embedding(**cfg.embedding))
    return instantiate(cfg.model, _partial_=True)(inputs, outputs)


@pytest.mark.parametrize(
    ("experiment", "encoding", "published", "unread"),
    [
        ("zinc_thesis", "none", 488_329, 0),
        ("zinc_thesis", "lpca", 488_325, 0),
        ("zinc_thesis", "mose", 490_639, 0),
        ("zinc_thesis", "rwse", 341_129, 0),
        ("zinc_graphgps", "rwse", 423_717, 0),
        # The published models also have a batch norm on the last layer's edges, whose output nothing reads.
        ("peptides_graphgps", "lappe", 504_442, 2 * 96),
        ("cifar10_graphgps", "lappe", 112_726, 2 * 52),
        ("cifar10_thesis", "mose", 114_330, 2 * 52),
    ],
)
def test_parameter_counts_are_the_published_ones(experiment, encoding, published, unread):
    model = build(f"experiment={experiment}", f"encoding={encoding}")
    assert sum(parameter.numel() for parameter in model.parameters()) == published - unread


@pytest.mark.parametrize("run", [run for run in long_runs.RUNS if run.experiment.endswith("_best")], ids=str)
def test_our_best_recipes_keep_to_the_usual_limit_on_parameters(run):
    assert sum(parameter.numel() for parameter in build(*long_runs.settings_of(run)).parameters()) <= 500_000


@pytest.mark.parametrize("recipe", sorted(path.stem for path in Path(conf.__path__[0], "experiment").glob("*.yaml")))
def test_every_recipe_builds_a_model(recipe):
    assert len(build(f"experiment={recipe}").layers) >= (2 if recipe == "cora_gcn" else 3)


@pytest.mark.parametrize(("model", "encoding"), [("gps", "lpca_sim"), ("gte", "rrwp"), ("gcn", "lappe")])
def test_a_run_learns_and_records_itself(model, encoding, nci5k_dir, tmp_path):
    settings = [f"model={model}", f"encoding={encoding}", "training.warmup_epochs=0", "training.learning_rate=0.01"]
    main(["train", *TINY, *settings, f"data_dir={nci5k_dir}", "cache_dir=null", f"hydra.run.dir={tmp_path}"])
    metrics, checkpoint = json.loads((tmp_path / "metrics.json").read_text()), load_checkpoint(tmp_path)
    assert {"train", "val", "test", "parameters"} <= set(metrics)
    assert checkpoint["history"][-1]["train_loss"] < 0.9 * checkpoint["history"][0]["train_loss"]
    assert OmegaConf.load(tmp_path / "config.yaml").embedding.hidden > 0
    assert checkpoint["run"]["encoding"]["encodings"][0]["version"] >= 1


def test_a_killed_run_resumes_to_the_same_weights(nci5k_dir, tmp_path):
    noisy = ["encoding=lappe", "model.dropout=0.1", "model.attention_dropout=0.3"]
    train = ["train", *TINY, *noisy, f"data_dir={nci5k_dir}"]
    main([*train, f"hydra.run.dir={tmp_path}/unbroken"])
    killed = subprocess.run([sys.executable, "-c", KILL_IN_MID_EPOCH, *train, f"hydra.run.dir={tmp_path}/killed"])
    assert killed.returncode == -signal.SIGKILL
    assert len(load_checkpoint(tmp_path / "killed")["history"]) == 1
    main([*train, f"resume={tmp_path}/killed", f"hydra.run.dir={tmp_path}/resumed"])
    unbroken, resumed = (load_checkpoint(tmp_path / name) for name in ("unbroken", "resumed"))
    for weights in ("model", "best_model"):
        torch.testing.assert_close(resumed[weights], unbroken[weights], rtol=0, atol=0)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("model.heads=5", "multiple of heads"),
        ("training.epochs=0", "epochs"),
        ("training.schedule=linear", "schedule must be one of"),
        ("resume=nowhere", "no checkpoint"),
        ("compile=no", "true or false"),
    ],
)
def test_a_bad_setting_gets_one_message(setting, cause, nci5k_dir, tmp_path, capsys):
    with pytest.raises(SystemExit, match="1"):
        main(["train", setting, "encoding=none", f"data_dir={nci5k_dir}", f"hydra.run.dir={tmp_path}"])
    printed = capsys.readouterr().err
    assert cause in printed
    assert "Traceback" not in printed


@pytest.mark.parametrize(
    ("settings", "model", "dropout"),
    [
        ([], "GPS", 0),
        (["dataset=file"], "MPNN", 0.1),
        (["dataset=file", "model=gine"], "MPNN", 0),
        (["dataset=file", "experiment=zinc_short"], "GTe", 0),
        (["experiment=zinc_short", "model=grit"], "GRIT", 0),
    ],
)
def test_a_users_file_has_its_own_default_model(settings, model, dropout):
    with initialize_config_module("lpcaenc.conf", version_base="1.3"):
        chosen = compose("train", settings).model
    assert (chosen._target_, chosen.dropout) == (f"lpcaenc.models.{model}", dropout)
