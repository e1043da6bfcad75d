"""GraphiT's table at a budget for a CPU: ``python -m benchmarks.graphit_table``. Its rows are in the order of folds."""

from typing import NamedTuple

from lpcaenc.analysis import mean_and_deviation

from .runs import make_parser, print_markdown, rows_by, work

METHODS = {
    "T": "model=transformer model.norm=layer encoding=none",
    "T + LapPE": "model=transformer model.norm=layer encoding=lappe",
    "T + 3-step walk": "encoding=pstep",
    "T + diffusion": "encoding=diffusion",
    "T + GCKN": "model=transformer model.norm=layer encoding=gckn",
    "T + GCKN + diffusion": "encoding=gckn encoding@extra=diffusion",
    "T + LPCA kernel": "encoding=lpca_kernel",
    "GIN": "model=gin encoding=none",
}
MAIN_METHODS = ["T", "T + diffusion", "T + GCKN + diffusion"]
# The recipes' schedules are made for 300 and 500 epochs, so these shorter runs follow a cosine.
SHORT = "training.schedule=cosine training.epochs="
AS_PUBLISHED = "experiment=graphit_tu protocol=retrain fold=range(10)"
PLAN = {
    "zinc": (f"experiment=graphit_zinc {SHORT}20", MAIN_METHODS),
    "nci1": (f"experiment=graphit_tu {SHORT}50 fold=0", MAIN_METHODS),
    "proteins": (f"experiment=graphit_tu {SHORT}50 fold=0", MAIN_METHODS),
    "mutag": (AS_PUBLISHED, METHODS),
    "ptc_mr": (AS_PUBLISHED, METHODS),
}


class Run(NamedTuple):
    dataset: str
    method: str


def cell(rows):
    if rows is None:
        return ""
    is_accuracy = rows["metric"].iloc[0] == "accuracy"
    return mean_and_deviation(100 * rows["test"], 1) if is_accuracy else mean_and_deviation(rows["test"], 3)


def main():
    parser = make_parser(__doc__, "graphit")
    parser.add_argument("--datasets", nargs="+", choices=PLAN, default=list(PLAN))
    parser.add_argument("--folds-file", default="null", help="default: seeded stratified folds")
    options = parser.parse_args()
    runs = {
        Run(name, method): [
            *f"{PLAN[name][0]} dataset={name} {METHODS[method]}".split(),
            f"folds.file={options.folds_file}",
        ]
        for name in options.datasets
        for method in PLAN[name][1]
    }
    work(runs, options)
    groups = rows_by(options.out, Run._fields)
    rows = ([method, *(cell(groups.get((name, method))) for name in PLAN)] for method in METHODS)
    print_markdown(["method", *PLAN], rows)


if __name__ == "__main__":
    main()
