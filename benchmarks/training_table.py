"""The downstream scores of the encodings on the short recipes: ``python -m benchmarks.training_table``.

Each run is one single-threaded ``lpcaenc train`` process and gives one row of the results file. Finished rows are
skipped and interrupted runs continue from their checkpoints. Several copies of this script share the work.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from filelock import FileLock, Timeout

RESULTS = Path(__file__).parent / "results" / "training.csv"
COLUMNS = ["metric", "train", "val", "test", "best_epoch", "parameters"]
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")

# Rows that are not one encoding at its defaults.
VARIANTS = {
    "lpca_inv+rwse": ["encoding=lpca_inv", "encoding@extra=rwse"],
    "lpca_inv:k=8": ["encoding=lpca_inv", "encoding.k=8"],
    "lpca_inv:k=16": ["encoding=lpca_inv", "encoding.k=16"],
    "lpca_inv:gammas=0.05": ["encoding=lpca_inv", "encoding.gammas=0.05"],
    "lpca_inv:gammas=0.5": ["encoding=lpca_inv", "encoding.gammas=0.5"],
    "lpca_inv:normalize": ["encoding=lpca_inv", "encoding.normalize=true"],
}
CONTROLS = ["rrwp", "random", "lpca_inv+rwse"]
# For each recipe, the number of seeds of each row. Long runs come first, so that workers finish together.
PLAN = {
    "peptides_short": {"none": 1, "lpca_sim": 1, "rwse": 2, "lpca_inv": 2},
    "cifar10_short": dict.fromkeys(["none", "lpca_sim", "rwse"], 1),
    "zinc_short": dict.fromkeys(["none", "lpca", "lpca_sim", "rwse", "lappe", "mose", "lpca_inv", *CONTROLS], 3),
    "zinc_gine_short": dict.fromkeys(VARIANTS, 1) | dict.fromkeys(["rwse", "lpca_inv", *CONTROLS], 3),
}


class Run(NamedTuple):
    experiment: str
    encoding: str
    seed: int


RUNS = [Run(name, row, seed) for name, rows in PLAN.items() for row, seeds in rows.items() for seed in range(seeds)]


def finished_runs(results):
    return (
        set(pd.read_csv(results)[list(Run._fields)].itertuples(index=False, name=None)) if results.exists() else set()
    )


def train(run, folder, data_dir):
    settings = [f"experiment={run.experiment}", *VARIANTS.get(run.encoding, [f"encoding={run.encoding}"])]
    settings += [
        f"seed={run.seed}",
        f"data_dir='{data_dir}'",
        f"hydra.run.dir='{folder}'",
        "device=cpu",
        "progress=false",
    ]
    subprocess.run([sys.executable, "-m", "lpcaenc", "train", *settings], env=os.environ | ONE_THREAD, check=True)
    metrics = json.loads((folder / "metrics.json").read_text())
    return pd.DataFrame([run._asdict() | {name: metrics[name] for name in COLUMNS}]).round(5)


def work(runs, data_dir, runs_dir, results):
    """Do each run that is neither finished nor in another worker's hands."""
    runs_dir.mkdir(parents=True, exist_ok=True)
    results_lock = FileLock(runs_dir / "results.lock")
    for run in runs:
        folder = runs_dir / "-".join(map(str, run))
        try:
            claim = FileLock(f"{folder}.lock").acquire(blocking=False)
        except Timeout:
            continue
        with claim:
            with results_lock:
                if run in finished_runs(results):
                    continue
            print("Training", *run, file=sys.stderr)
            row = train(run, folder, data_dir)
            with results_lock:
                row.to_csv(results, mode="a", header=not results.exists(), index=False)


def markdown(results):
    """The mean of each score, with the sample standard deviation where there are several seeds."""

    def summary(scores):
        return f"{scores.mean():.3f}" + (f" ± {scores.std():.3f}" if len(scores) > 1 else "")

    groups = dict(list(pd.read_csv(results).groupby(["experiment", "encoding"]))) if results.exists() else {}
    lines = ["| recipe | encoding | seeds | metric | train | validation | test | parameters |"]
    lines.append("|---" * 8 + "|")
    for key in dict.fromkeys(run[:2] for run in RUNS if run[:2] in groups):
        rows = groups[key]
        cells = [*(f"`{name}`" for name in key), str(len(rows)), rows["metric"].iloc[0]]
        cells += [summary(rows[split]) for split in ("train", "val", "test")]
        cells += [f"{rows['parameters'].iloc[0]:,}"]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", default="data")
    parser.add_argument("--print-only", action="store_true", help="start no runs")
    parser.add_argument("--experiments", nargs="+", choices=PLAN, default=list(PLAN))
    encodings = sorted({run.encoding for run in RUNS})
    parser.add_argument("--encodings", nargs="+", choices=encodings, default=encodings)
    parser.add_argument("--seeds", type=int, default=3, help="leave later seeds for another time")
    parser.add_argument(
        "--runs-dir", type=Path, default=Path("outputs/training_table"), help="for checkpoints and logs"
    )
    parser.add_argument("--out", type=Path, default=RESULTS)
    arguments = parser.parse_args()
    if not arguments.print_only:
        runs = [run for run in RUNS if run.experiment in arguments.experiments and run.encoding in arguments.encodings]
        work([run for run in runs if run.seed < arguments.seeds], arguments.data_dir, arguments.runs_dir, arguments.out)
    print(markdown(arguments.out))
    print(f"\n{len(finished_runs(arguments.out) & set(RUNS))} of {len(RUNS)} runs are finished.")


if __name__ == "__main__":
    main()
