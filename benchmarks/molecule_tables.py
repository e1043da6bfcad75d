"""The defaults of ``lpcaenc.train`` on MoleculeNet's tables, beside a random forest.

    python -m benchmarks.molecule_tables FOLDER

FOLDER holds the tables as published. Both sides get the same scaffold split and the same metric. The candidates are
the models that the default was chosen over, so only their validation scores are printed.
"""

import argparse
import time
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from rdkit import Chem, rdBase
from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator
from scipy.sparse import csr_matrix
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import lpcaenc
from lpcaenc.analysis import mean_and_deviation
from lpcaenc.datasets import load_labelled
from lpcaenc.models import GPS, MPNN
from lpcaenc.training.tasks import Task

from . import RESULTS
from .runs import print_markdown, rows_by

ASSAYS = "NR-AR NR-AR-LBD NR-AhR NR-Aromatase NR-ER NR-ER-LBD NR-PPAR-gamma SR-ARE SR-ATAD5 SR-HSE SR-MMP SR-p53"
TABLES = {
    "esol": ("esol.csv", "measured log solubility in mols per litre", "rmse"),
    "bbbp": ("bbbp.csv.gz", "p_np", "roc_auc"),
    "bace": ("bace.csv.gz", "Class", "roc_auc"),
    "tox21": ("tox21.csv.gz", ASSAYS.split(), "roc_auc"),
}
# The default is GINE with dropout 0.1 and mean pooling.
CANDIDATES = {
    "gine_sum": {"model": partial(MPNN, dropout=0.1, pooling="sum")},
    "gps": {"model": GPS},
    "gps_dropout_sum": {"model": partial(GPS, num_layers=3, dropout=0.1, pooling="sum")},
}


@cache
def load(table, folder):
    file, targets, _ = TABLES[table]
    return load_labelled(folder / file, targets, split="scaffold", skip_invalid=True, progress=False)


def network(dataset, metric, seed, **settings):
    result = lpcaenc.train(dataset, metric=metric, seed=seed, device="cpu", **settings).result
    return {"val": result.val, "test": result.test}


def forest(dataset, metric, seed):
    """500 trees for each target, on Morgan fingerprints of radius 2 and 2,048 bits."""
    task, morgan = Task(dataset, metric), GetMorganGenerator(radius=2, fpSize=2048)
    with rdBase.BlockLogs():
        molecules = map(Chem.MolFromSmiles, dataset.file.origins[dataset.file.smiles_column])
        bits = csr_matrix(np.stack([morgan.GetFingerprintAsNumPy(one) for one in molecules]), dtype=np.float32)
    train, outputs = task.rows["train"].numpy(), []
    for truth in task.targets.numpy().T:
        known = train[~np.isnan(truth[train])]
        kind = RandomForestRegressor if task.kind == "regression" else RandomForestClassifier
        trees = kind(500, random_state=seed).fit(bits[known], truth[known])
        outputs.append(trees.predict(bits) if task.kind == "regression" else trees.predict_proba(bits)[:, 1])
    outputs = torch.from_numpy(np.stack(outputs, axis=1))
    return {split: task.score(outputs[task.rows[split]], split) for split in ("val", "test")}


METHODS = {"default": network, "forest": forest} | {name: partial(network, **one) for name, one in CANDIDATES.items()}


def print_scores(results, methods, split):
    found = rows_by(results, ["method", "table"])

    def cell(*key):
        return f"{mean_and_deviation(found[key][split], 3)} ({len(found[key])})" if key in found else ""

    print_markdown([f"{split} (seeds)", *TABLES], ([one, *(cell(one, table) for table in TABLES)] for one in methods))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["default", "forest"])
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--out", type=Path, default=RESULTS / "molecule_tables.csv", help="its runs are skipped")
    options = parser.parse_args()
    torch.set_num_threads(1)
    for seed, method, table in pd.MultiIndex.from_product([range(options.seeds), options.methods, options.tables]):
        run = {"method": method, "table": table, "seed": seed, "metric": TABLES[table][2]}
        if tuple(run.values()) not in rows_by(options.out, run):
            dataset, start = load(table, options.folder), time.process_time()
            row = run | METHODS[method](dataset, run["metric"], seed) | {"cpu_seconds": time.process_time() - start}
            pd.DataFrame([row]).round(4).to_csv(options.out, mode="a", header=not options.out.exists(), index=False)
    print_scores(options.out, METHODS, "val")
    if "default" in options.methods:
        print_scores(options.out, ["default", "forest"], "test")


if __name__ == "__main__":
    main()
