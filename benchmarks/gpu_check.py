"""The whole GPU check: parity of the Triton kernel with PyTorch, then quality and timings beside SciPy.

    python -m benchmarks.gpu_check

It needs neither Hydra, RDKit nor any data, and exits with status 1 if parity or quality falls short. To rehearse
it without a GPU:

    TRITON_INTERPRET=1 python -m benchmarks.gpu_check --device cpu --sizes 1 17 --datasets zinc --most-graphs 4
"""

import sys
from itertools import product

import pandas as pd
import torch

from lpcaenc.core.devices import hardware

from . import RESULTS, parity, throughput
from .common import publish

KINDS_OF_STEP = [{"gamma": 0.0}, {"gamma": 0.4}, {"gamma": 0.0, "reach": 0.5}, {"gamma": 0.0, "reach": float("inf")}]


def check_parity(options):
    device = torch.device(options.device)
    batches = [*((n,) for n in options.sizes), tuple(options.sizes)]
    rows = [
        {"sizes": sizes, "k": rank, **step, "deviation": parity.deviation("triton", device, sizes, rank, **step)}
        for sizes, rank, step in product(batches, parity.RANKS, KINDS_OF_STEP)
    ]
    table = pd.DataFrame(rows)
    publish(table, options.out.with_stem(f"{options.out.stem}_parity"), hardware=hardware(device))
    return bool((table["deviation"] <= parity.TOLERANCE).all())


def has_equal_quality(table):
    ours = table[~table["solver"].str.startswith("scipy")]
    verdicts = {
        "lpca": lambda row: row.at_margin == 1,
        "lpca_sim": lambda row: row.mean_excess_percent <= 0.1 and row.max_excess_percent <= 2,
    }
    return all(verdicts[row.method](row) for row in ours.itertuples() if row.method in verdicts)


def main():
    parser = throughput.make_parser(__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, default=parity.SIZES, help="node counts of the parity check")
    parser.set_defaults(device="cuda", backends=["triton", "torch"], methods=["lpca", "lpca_sim"])
    parser.set_defaults(repeat_seconds=3.0, out=RESULTS / "gpu.csv")
    options = parser.parse_args()
    if options.device != "cpu" and not torch.cuda.is_available():
        parser.error("PyTorch sees no GPU; --help shows how to rehearse without one")

    verdicts = {"parity": check_parity(options), "quality": has_equal_quality(throughput.run(options))}
    for check, passed in verdicts.items():
        print(f"{check}: {'passed' if passed else 'FAILED'}")
    sys.exit(not all(verdicts.values()))


if __name__ == "__main__":
    main()
