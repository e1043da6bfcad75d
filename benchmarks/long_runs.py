"""The scores of the long recipes: ``python -m benchmarks.long_runs``."""

from .runs import SCORES, chosen_runs, make_parser, parameters, print_scores, runs_of, score_columns, work

# For each recipe, the number of seeds of each encoding.
PLAN = {
    "zinc_best": {"lpca_flow": 2, "rwse": 1, "rrwp": 1},
    "peptides_best": {"lpca_flow": 2, "rwse": 2},
    "zinc_thesis": dict.fromkeys(["none", "lpca_sim", "rwse", "lpca_flow"], 1),
}
# With a tenth of the published warm-up, the thesis' model diverges on the other two encodings.
SHORT_WARM_UP = ["rwse", "lpca_flow"]
RUNS = runs_of(PLAN)


def settings_of(run):
    settings = [f"{name}={value}" for name, value in run._asdict().items()]
    if run.experiment == "zinc_thesis":
        settings += ["training.epochs=200", f"training.warmup_epochs={5 if run.encoding in SHORT_WARM_UP else 50}"]
    return settings


def core_minutes(rows):
    return f"{rows['cpu_seconds'].mean() / 60:.0f}"


def main():
    runs, options = chosen_runs(RUNS, make_parser(__doc__, "long_runs"))
    work({run: settings_of(run) for run in runs}, options, [*SCORES, "cpu_seconds", "hardware"])
    print_scores(RUNS, options.out, score_columns() | {"parameters": parameters, "core-minutes": core_minutes})


if __name__ == "__main__":
    main()
