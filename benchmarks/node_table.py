"""The scores of the encodings on the node tasks: ``python -m benchmarks.node_table``."""

from typing import NamedTuple

from lpcaenc.analysis import mean_and_deviation

from .runs import make_parser, print_markdown, rows_by, work

ENCODINGS = ["lpca_flow", "none", "lappe", "rwse"]
SEEDS = {"cora_gcn": "0,1,2", "cluster_short": "0"}


class Run(NamedTuple):
    experiment: str
    encoding: str


def main():
    parser = make_parser(__doc__, "node_tasks")
    parser.add_argument("--experiments", nargs="+", choices=SEEDS, default=list(SEEDS))
    parser.add_argument("--encodings", nargs="+", choices=ENCODINGS, default=ENCODINGS)
    options = parser.parse_args()
    runs = [Run(experiment, encoding) for experiment in options.experiments for encoding in options.encodings]
    work({run: [f"experiment={run[0]}", f"encoding={run[1]}", f"seed={SEEDS[run[0]]}"] for run in runs}, options)
    rows = (
        [*run, str(len(found)), *(mean_and_deviation(100 * found[split], 1) for split in ("val", "test"))]
        for run, found in rows_by(options.out, Run._fields).items()
    )
    print_markdown(["recipe", "encoding", "seeds", "validation", "test"], rows)


if __name__ == "__main__":
    main()
