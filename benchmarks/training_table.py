"""The downstream scores of the encodings on the short recipes: ``python -m benchmarks.training_table``."""

from lpcaenc.analysis import mean_and_deviation

from .runs import Run, chosen_runs, make_parser, parameters, print_scores, rows_by, runs_of, score_columns, work

# Rows that are not one encoding at its defaults.
ABLATIONS = {
    "lpca_flow:no_resistance": ["encoding=lpca_flow", "encoding.resistance=false"],
    "resistance": ["encoding=resistance"],
    "rrwp+resistance": ["encoding=resistance", "encoding@extra=rrwp"],
}
VARIANTS = {
    "lpca_inv+rwse": ["encoding=lpca_inv", "encoding@extra=rwse"],
    "lpca_inv:k=8": ["encoding=lpca_inv", "encoding.k=8"],
    "lpca_inv:k=16": ["encoding=lpca_inv", "encoding.k=16"],
    "lpca_inv:gammas=0.05": ["encoding=lpca_inv", "encoding.gammas=0.05"],
    "lpca_inv:gammas=0.5": ["encoding=lpca_inv", "encoding.gammas=0.5"],
    "lpca_inv:normalize": ["encoding=lpca_inv", "encoding.normalize=true"],
}
RIVALS = ["rwse", "mose", "lpca_inv", "lpca_flow"]
CONTROLS = ["rrwp", "random", "lpca_inv+rwse"]
# For each recipe, the number of seeds of each row. Long runs come first, so that workers finish together.
PLAN = {
    "peptides_short": {"none": 1, "lpca_sim": 1, "rwse": 2, "lpca_inv": 2, "lpca_flow": 2},
    "cifar10_short": dict.fromkeys(["none", "lpca_sim", "rwse"], 1),
    "zinc_short": dict.fromkeys(["none", "lpca", "lpca_sim", "lappe", *RIVALS, *CONTROLS], 3),
    "zinc_gine_short": dict.fromkeys([*VARIANTS, *ABLATIONS], 1) | dict.fromkeys([*RIVALS, *CONTROLS], 3),
}
RUNS = runs_of(PLAN)


def settings_of(run):
    encoding = (ABLATIONS | VARIANTS).get(run.encoding, [f"encoding={run.encoding}"])
    if run.encoding == "lpca":
        encoding = [*encoding, "encoding.start=noise"]
    return [f"experiment={run.experiment}", *encoding, f"seed={run.seed}"]


def training_score(rows):
    return mean_and_deviation(rows["train"], 3)


def main():
    parser = make_parser(__doc__, "training")
    runs, options = chosen_runs(RUNS, parser)
    work({run: settings_of(run) for run in runs}, options)
    print_scores(RUNS, options.out, {"train": training_score, **score_columns(), "parameters": parameters})
    print(f"\n{len(set(rows_by(options.out, Run._fields)) & set(RUNS))} of {len(RUNS)} runs are finished.")


if __name__ == "__main__":
    main()
