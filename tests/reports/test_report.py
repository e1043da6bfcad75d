import json
import os

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from lpcaenc.analysis import write_csv
from lpcaenc.cli.settings import as_overrides
from lpcaenc.reports import write_report
from lpcaenc.reports.jobs import find_jobs
from lpcaenc.reports.latex import to_latex
from lpcaenc.reports.predictions import prediction_items, roc_curve
from lpcaenc.training.tasks import prediction_table


def write_run(folder, overrides, metric="rmse", val=1.0, test=2.0, task="regression", targets=("y",), table=None):
    (folder / ".hydra").mkdir(parents=True)
    hydra = {"overrides": {"task": as_overrides(overrides)}, "job": {"config_name": "train"}}
    (folder / ".hydra" / "hydra.yaml").write_text(yaml.safe_dump({"hydra": hydra}))
    scores = {"train": 0.0, "val": val, "test": test}
    others = {"scores": {"r2": {"train": 1.0, "val": None, "test": -test}}, "task": task, "targets": targets}
    (folder / "metrics.json").write_text(json.dumps({"metric": metric} | scores | others))
    (folder / "history.csv").write_text("epoch,train_loss,val\n1,3,4\n2,1,2\n")
    if table is not None:
        write_csv(table, folder / "predictions.csv")


def test_scores_over_seeds_come_as_csv_and_latex_and_plots_as_pdf(tmp_path):
    table = pd.DataFrame({"split": ["train", "test", "test"], "true y": [9, 1, None], "predicted y": [9, 2, 3]})
    for number, (seed, name) in enumerate([(0, "a_b 5%.csv"), (1, "a_b 5%.csv"), (0, "1.10")]):
        write_run(tmp_path / str(number), [f"dataset.path={name}", f"seed={seed}"], test=2.0 + number, table=table)
    report = write_report(tmp_path).parent
    found = pd.read_csv(report / "train-every-metric.csv").set_index(["setting", "metric"])
    assert found.loc["dataset.path=1.10", "better"].to_dict() == {"r2": "higher", "rmse": "lower"}
    assert found.loc[("dataset.path=a_b 5%.csv", "rmse"), ["test mean", "test std"]].tolist() == pytest.approx(
        [2.5, np.std([2, 3], ddof=1)]
    )
    latex = next(report.glob("train-scores*.tex")).read_text()
    assert r"dataset.path=a\_b 5\%.csv & rmse & 2 &" in latex
    assert r"2.5000 $\pm$ 0.7071 \\" in latex
    assert len(list(report.glob("train-parity*.png"))) == 2
    assert {path.with_suffix(".pdf").read_bytes()[:4] for path in report.glob("*.png")} == {b"%PDF"}
    ((_, figure),) = prediction_items("", find_jobs(tmp_path)[:2])
    assert figure.axes[0].collections[0].get_offsets().tolist() == [[1, 2], [1, 2]]


@pytest.mark.parametrize(("metric", "chosen"), [("rmse", 10), ("r2", 20)])
def test_the_metric_says_which_validation_score_is_best(metric, chosen, tmp_path):
    for fold in (0, 1):
        for width in (1, 2):
            write_run(tmp_path / f"{fold}{width}", [f"fold={fold}", f"model.width={width}"], metric, width, 10 * width)
    assert pd.read_csv(write_report(tmp_path).parent / "train-the-chosen-settings.csv")["test"].tolist() == [chosen] * 2


def test_each_class_gets_its_roc_curve(tmp_path):
    names, classes = ["NA", "+", "007"], np.arange(30) % 3
    table = prediction_table(torch.randn(30, 3, generator=torch.Generator().manual_seed(0)), "multiclass", names)
    table = table.assign(**{"split": "test", "true class": np.array(names)[classes]})
    write_run(tmp_path, [], "accuracy", task="multiclass", targets=names, table=table)
    ((_, figure),) = prediction_items("", find_jobs(tmp_path))
    areas = [metrics.auc(*line.get_data()) for line in figure.axes[0].lines[1:]]
    expected = [metrics.roc_auc_score(classes == one, table[f"probability {names[one]}"]) for one in range(3)]
    assert areas == pytest.approx(expected)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5))))
def test_roc_curves_are_scikit_learns(rows):
    truth, scores = np.array([*rows, (0, 2), (1, 3)], dtype=float).T
    np.testing.assert_allclose(roc_curve(truth, scores), metrics.roc_curve(truth, scores, drop_intermediate=False)[:2])


@pytest.mark.parametrize("name", ["it's (1).csv", "C:\\new\\", "a\\'b", 'say "x"', "données"])
def test_a_path_is_shown_as_it_was_typed(name, tmp_path):
    write_run(tmp_path, [f"dataset.path={name}"])
    assert find_jobs(tmp_path)[0].overrides == {"dataset.path": name}


def test_no_text_becomes_a_latex_command():
    row = to_latex(pd.DataFrame({"a": ["[x] \\input{y}\n\n& $^#"], "b": [np.nan]}), str).splitlines()[4]
    assert row == r"{[}x] \textbackslash{}input\{y\} \& \$\textasciicircum{}\# &  \\"


def test_a_report_replaces_only_the_files_of_a_report(tmp_path):
    write_run(tmp_path / "run", [])
    page, table = tmp_path / "out" / "index.html", tmp_path / "out" / "train-all-jobs.csv"
    page.parent.mkdir()
    page.write_text("mine")
    with pytest.raises(FileExistsError, match=r"index\.html"):
        write_report(tmp_path / "run", page.parent)
    assert [path.read_text() for path in page.parent.glob("[!.]*")] == ["mine"]

    table.write_text("of version 0.2")
    os.utime(table, (0, 0))
    page.write_text(f'<title>lpcaenc report: run</title><a href="{table.name}">CSV</a>')
    write_report(tmp_path / "run", page.parent)
    assert pd.read_csv(table)["test"].tolist() == [2]
    table.write_text("edited")
    with pytest.raises(FileExistsError, match="has changed"):
        write_report(tmp_path / "run", page.parent)
    assert table.read_text() == "edited"
