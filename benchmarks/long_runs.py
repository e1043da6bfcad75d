"""The scores of the long recipes: ``python -m benchmarks.long_runs``."""

from .runs import SCORES, chosen_runs, make_parser, parameters, print_scores, runs_of, score_columns, work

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


def core_minutes(rows):
    return f"{rows['cpu_seconds'].mean() / 60:.0f}"


def main():
    runs, options = chosen_runs(RUNS, make_parser(__doc__, "long_runs"))
    work({run: settings_of(run) for run in runs}, options, [*SCORES, "cpu_seconds", "hardware"])
    print_scores(RUNS, options.out, score_columns() | {"parameters": parameters, "core-minutes": core_minutes})


if __name__ == "__main__":
    main()
