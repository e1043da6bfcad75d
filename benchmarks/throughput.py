"""Rate and quality beside per-graph SciPy, by the code of ``lpcaenc benchmark``.

    python -m benchmarks.throughput --data-dir data headline grid between families margin

headline: each method at each dataset's k and γ. grid: LPCA-sim over k and γ. between: cells between the grid's.
families: other kinds of graph. margin: LPCA at other ranks. Away from the headline, SciPy's own seeds differ widely,
so the objective is compared with the worst of three.
"""

import argparse
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from lpcaenc import LPCA, TSVD, LPCASim, benchmark
from lpcaenc.core.devices import hardware

from . import RESULTS
from .common import publish
from .workloads import FAMILIES, WORKLOADS, load_graphs

GRID = {
    "zinc": ((4, 8, 16), (0.05, 0.2, 0.8)),
    "peptides_func": ((8, 16), (0.02, 0.1, 0.3)),
    "cifar10": ((8, 12), (0.1, 0.5, 2, 4)),
}
BETWEEN = {"zinc": ((6, 12), (0.1, 0.6)), "peptides_func": ((12,), (0.05, 0.2)), "cifar10": ((10,), (0.25, 1, 3))}


def cells(grid):
    return [(name, LPCASim(k, gamma)) for name, values in grid.items() for k, gamma in product(*values)]


TABLES = {
    "headline": [
        (name, one) for name, w in WORKLOADS.items() for one in (LPCA(w.rank), LPCASim(w.rank, w.gamma), TSVD(w.rank))
    ],
    "grid": cells(GRID),
    "between": cells(BETWEEN),
    "families": [(name, LPCASim(10, gamma)) for name in FAMILIES for gamma in ("auto", 0.5)],
    "margin": [(name, LPCA(k)) for name in WORKLOADS for k in (5, 6, 12, 16)],
}


def measure(table, options):
    load, parts = cache(load_graphs), []
    for name, encoding in TABLES[table]:
        if name in WORKLOADS and name not in options.datasets:
            continue
        is_headline, sample = table == "headline", WORKLOADS[name].sample if name in WORKLOADS else 10
        rows = benchmark(
            load(name, options.data_dir, options.most_graphs),
            encoding,
            backends=options.backends or (None if is_headline else ["auto"]),
            device=options.device,
            sample=max(1, round(sample * options.sample_scale * (5 if is_headline else 1))),
            baseline_seeds=3 if isinstance(encoding, LPCASim) and not is_headline else 1,
            seconds=options.seconds * (15 if is_headline else 1),
        )
        setting = {"dataset": name, "method": type(encoding).__name__, "k": encoding.k}
        parts.append(pd.DataFrame(setting | {"gamma": getattr(encoding, "gamma", np.nan)}, rows.index).join(rows))
    return pd.concat(parts, ignore_index=True)


def run(table, options):
    """Measure, print and save a table, and return it."""
    rows, data = measure(table, options), "generated" if options.data_dir is None else "real"
    conditions = {"data": data, "cores": torch.get_num_threads(), "hardware": hardware(options.device)}
    publish(rows, options.out / f"throughput_{table}.csv", **conditions)
    return rows


def make_parser(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data-dir", help="where the datasets are; without it, generated stand-ins are used")
    parser.add_argument("--datasets", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--backends", nargs="+", choices=["numba", "triton", "torch"])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--sample-scale", type=float, default=1.0, help="multiplies the size of SciPy's sample")
    parser.add_argument("--most-graphs", type=int, help="use only the first graphs of each dataset")
    parser.add_argument("--seconds", type=float, default=0.7, help="about how long to time each back end in each cell")
    parser.add_argument("--out", type=Path, default=RESULTS)
    return parser


if __name__ == "__main__":
    parser = make_parser(__doc__)
    parser.add_argument("tables", nargs="+", choices=TABLES)
    options = parser.parse_args()
    for table in options.tables:
        run(table, options)
