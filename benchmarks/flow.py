"""LPCAFlow's time to encode beside that of the other encodings: ``python -m benchmarks.flow --data-dir data``.

Each is a warm call of encode, with all pairs where it has them, on a sample that spans the sizes.
"""

import argparse
from functools import partial

import pandas as pd
import torch

from lpcaenc import LPCA, RRWP, RWSE, LapPE, LPCAFlow, LPCAInv, LPCASim, MoSE, encode
from lpcaenc.core.devices import hardware

from . import RESULTS
from .common import best_time, publish, spanning_positions
from .workloads import WORKLOADS, load_graphs

SAMPLES = {"zinc": 2000, "peptides_func": 40, "cifar10": 60}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", help="where the datasets are; without it, generated stand-ins are used")
    data_dir, rows = parser.parse_args().data_dir, []
    for name, count in SAMPLES.items():
        graphs, (rank, gamma) = load_graphs(name, data_dir), WORKLOADS[name][:2]
        graphs = graphs[spanning_positions(graphs, count)].copy()
        for encoding in (LPCAFlow(), LPCAInv(), RRWP(), RWSE(), LapPE(), MoSE(), LPCA(rank), LPCASim(rank, gamma)):
            encode(graphs[:1], encoding)
            seconds = best_time(partial(encode, graphs, encoding), 1 if isinstance(encoding, LPCAInv) else 4)[0]
            rows.append({"dataset": name, "encoding": type(encoding).__name__, "ms_per_graph": 1e3 * seconds / count})
    table = pd.DataFrame(rows)
    table["times_the_flow"] = table["ms_per_graph"] / table.groupby("dataset")["ms_per_graph"].transform("first")
    publish(table, RESULTS / "flow.csv", cores=torch.get_num_threads(), hardware=hardware())
