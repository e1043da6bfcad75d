"""The scores of the encodings on the node tasks: ``python -m benchmarks.node_table``."""

from typing import NamedTuple

from .runs import chosen_runs, make_parser, print_scores, score_columns, work

ENCODINGS = ["lpca_flow", "none", "lappe", "rwse"]
SEEDS = {"cora_gcn": "0,1,2", "cluster_short": "0"}


class Run(NamedTuple):
    experiment: str
    encoding: str


RUNS = [Run(experiment, encoding) for experiment in SEEDS for encoding in ENCODINGS]


def main():
    runs, options = chosen_runs(RUNS, make_parser(__doc__, "node_tasks"))
    work({run: [f"experiment={run[0]}", f"encoding={run[1]}", f"seed={SEEDS[run[0]]}"] for run in runs}, options)
    print_scores(RUNS, options.out, score_columns(scale=100, digits=1))


if __name__ == "__main__":
    main()
