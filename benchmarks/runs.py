"""Training runs for a table of scores.

Each is one single-threaded ``lpcaenc train`` process, whose jobs become rows of a results file. Finished runs are
skipped and interrupted ones continue from their checkpoints. Several copies of a script share the work.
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

from lpcaenc.analysis import mean_and_deviation
from lpcaenc.core.devices import hardware

from . import RESULTS

SCORES = ["metric", "train", "val", "test", "best_epoch", "parameters"]
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")


class Run(NamedTuple):
    experiment: str
    encoding: str
    seed: int


def runs_of(plan):
    """A plan has, for each recipe, the number of seeds of each encoding."""
    return [Run(name, row, seed) for name, rows in plan.items() for row, seeds in rows.items() for seed in range(seeds)]


def chosen_runs(runs, parser):
    """Let the command line narrow the runs down. Return those that are left, and all options."""
    for field in ("experiment", "encoding"):
        names = sorted({getattr(run, field) for run in runs})
        parser.add_argument(f"--{field}s", nargs="+", choices=names, default=names)
    if has_seeds := "seed" in runs[0]._fields:
        parser.add_argument("--seeds", type=int, default=3, help="leave later seeds for another time")
    options = parser.parse_args()
    named = [run for run in runs if run.experiment in options.experiments and run.encoding in options.encodings]
    return [run for run in named if not has_seeds or run.seed < options.seeds], options


def make_parser(description, name):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data-dir", default="data")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--print-only", action="store_true", help="start no runs")
    parser.add_argument("--runs-dir", type=Path, default=Path("outputs", name), help="for checkpoints and logs")
    parser.add_argument("--out", type=Path, default=RESULTS / f"{name}.csv")
    return parser


def rows_by(results, keys):
    """Return the rows of a results file for each combination of these columns."""
    return dict(list(pd.read_csv(results).groupby(list(keys)))) if results.exists() else {}


def work(settings_by_run, options, columns=SCORES):
    """Do each run, a named tuple, that is neither finished nor in another worker's hands."""
    if options.print_only:
        return
    options.runs_dir.mkdir(parents=True, exist_ok=True)
    results_lock = FileLock(options.runs_dir / "results.lock")
    for run, settings in settings_by_run.items():
        folder = options.runs_dir / "-".join(map(str, run))
        try:
            claim = FileLock(f"{folder}.lock").acquire(blocking=False)
        except Timeout:
            continue
        with claim:
            with results_lock:
                if run in rows_by(options.out, run._fields):
                    continue
            print("Training", *run, file=sys.stderr)
            rows = pd.DataFrame(run._asdict() | scores for scores in _train(settings, folder, options))
            rows = rows[[*run._fields, *columns]]
            with results_lock:
                rows.round(5).to_csv(options.out, mode="a", header=not options.out.exists(), index=False)


def print_scores(runs, results, columns):
    """Print a row for each recipe and encoding that has results. ``columns`` turn its rows into further cells."""
    groups = rows_by(results, ["experiment", "encoding"])
    keys = dict.fromkeys(run[:2] for run in runs if run[:2] in groups)
    rows = (
        [*(f"`{name}`" for name in key), str(len(groups[key])), *(cell(groups[key]) for cell in columns.values())]
        for key in keys
    )
    print_markdown(["recipe", "encoding", "seeds", *columns], rows)


def score_columns(scale=1, digits=3):
    return {
        title: lambda rows, split=split: mean_and_deviation(scale * rows[split], digits)
        for title, split in (("validation", "val"), ("test", "test"))
    }


def parameters(rows):
    return f"{rows['parameters'].iloc[0]:,}"


def print_markdown(header, rows):
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(cells)} |")


def _train(settings, folder, options):
    places = [f"data_dir='{options.data_dir}'", f"device={options.device}", f"hydra.sweep.dir='{folder}'"]
    command = [sys.executable, "-m", "lpcaenc", "train", "-m", *settings, *places, "progress=false"]
    subprocess.run(command, env=os.environ | ONE_THREAD, check=True)
    for path in sorted(folder.glob("*/metrics.json"), key=lambda path: int(path.parent.name)):
        yield json.loads(path.read_text()) | {"hardware": hardware(options.device)}
