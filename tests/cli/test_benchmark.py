import json
import subprocess
import sys

import networkx as nx
import pandas as pd
import pytest

import lpcaenc
from lpcaenc.cli import main
from lpcaenc.datasets import load_dataset
from lpcaenc.graphs.outline import load_outline
from tests.samples import tree


def test_a_sweep_of_benchmarks_is_reported(nci5k_dir, tmp_path):
    settings = ["encoding.k=8,12", "encoding.gamma=0.3,0.4", "sample=3", "seconds=0", "max_graphs=50", "device=cpu"]
    main(["benchmark", "-m", *settings, f"data_dir={nci5k_dir}", f"hydra.sweep.dir={tmp_path}"])
    table = pd.read_csv(tmp_path / "0" / "benchmark.csv", index_col="solver")
    assert list(table.index) == ["scipy", "numba", "torch"]
    assert table["speedup"].tolist() == pytest.approx(table["graphs_per_second"] / table["graphs_per_second"]["scipy"])
    assert table["max_excess_percent"]["numba"] < 2
    assert json.loads((tmp_path / "0" / "metrics.json").read_text())["solver"] != "scipy"
    main(["report", str(tmp_path)])
    assert "Times as fast as SciPy by k and γ" in (tmp_path / "report" / "index.html").read_text(encoding="utf-8")


def test_poor_quality_is_told_and_only_the_usual_objective_has_a_baseline():
    graphs, options = [tree(30), nx.path_graph(20)], {"seconds": 0, "backends": ["numba"]}
    hasty = lpcaenc.benchmark(graphs, lpcaenc.LPCASim(max_steps=2), **options).iloc[-1]
    assert hasty["mean_excess_percent"] > 2
    assert not hasty["equal_quality"]
    assert lpcaenc.benchmark(graphs, lpcaenc.LPCA(), **options)["at_margin"].iloc[-1] == 1
    for encoding in (lpcaenc.LPCA(bound=2), lpcaenc.RWSE()):
        assert lpcaenc.benchmark(graphs, encoding, **options)["solver"].tolist() == ["numba"]


def test_a_processed_dataset_is_encoded_without_pyg_until_its_files_change(nci5k_dir, tmp_path):
    graphs = load_dataset("nci5k", nci5k_dir).graphs
    common = [f"data_dir={nci5k_dir}", "cache_dir=null"]
    code = f"""
import sys
from lpcaenc.cli import main
main(["encode", "encoding=rwse", "hydra.run.dir=run", *{common}])
for command in ("analyze", "rank"):
    main([command, "split=val", "max_graphs=3", *{common}])
assert "torch_geometric" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert lpcaenc.load(tmp_path / "run" / "encodings").attach(graphs)[0].pe.shape[1] == 20
    next(nci5k_dir.glob("*/processed/*.pt")).touch()
    assert load_outline("nci5k", nci5k_dir) is None
