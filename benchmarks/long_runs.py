"""The scores of the long recipes: ``python -m benchmarks.long_runs``."""

from lpcaenc.analysis import mean_and_deviation

from .runs import SCORES, chosen_runs, make_parser, print_markdown, rows_by, runs_of, work

# For each recipe, the number of seeds of each encoding.
PLAN = {
    "zinc_best": {"lpca_flow": 2, "rwse": 1, "rrwp": 1},
    "peptides_best": {"lpca_flow": 2, "rwse": 2},
    "zinc_thesis": dict.fromkeys(["none", "lpca_sim", "rwse", "lpca_flow"], 1),
}
# A tenth of the published epochs, and of their warm-up.
SHORTENED = {"zinc_thesis": ["training.epochs=200", "training.warmup_epochs=5"]}
RUNS = runs_of(PLAN)


def settings_of(run):
    return [*(f"{name}={value}" for name, value in run._asdict().items()), *SHORTENED.get(run.experiment, [])]


def table_rows(results):
    groups = rows_by(results, ["experiment", "encoding"])
    for key in dict.fromkeys(run[:2] for run in RUNS if run[:2] in groups):
        rows = groups[key]
        scores = [mean_and_deviation(rows[split], 3) for split in ("val", "test")]
        sizes = f"{rows['parameters'].iloc[0]:,}", f"{rows['cpu_seconds'].mean() / 60:.0f}"
        yield [*(f"`{name}`" for name in key), str(len(rows)), *scores, *sizes]


def main():
    runs, options = chosen_runs(RUNS, make_parser(__doc__, "long_runs"))
    work({run: settings_of(run) for run in runs}, options, [*SCORES, "cpu_seconds", "hardware"])
    header = ["recipe", "encoding", "seeds", "validation", "test", "parameters", "core-minutes"]
    print_markdown(header, table_rows(options.out))


if __name__ == "__main__":
    main()
