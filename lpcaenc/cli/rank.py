"""``lpcaenc rank``: the lowest rank at which each graph is found exact."""

from omegaconf import DictConfig

from lpcaenc.analysis import by_size
from lpcaenc.api import find_rank
from lpcaenc.cli import job
from lpcaenc.cli.output import ENCODINGS, Output
from lpcaenc.cli.summary import error_metrics, log_summary
from lpcaenc.core.compiling import Stopwatch
from lpcaenc.encodings import LPCA, TSVD, Encoding

METHODS: dict[str, type[Encoding]] = {"lpca": LPCA, "tsvd": TSVD}
OUTPUTS = (ENCODINGS, "ranks.csv", "sizes.csv")


def run(cfg: DictConfig, output: Output) -> float | None:
    """Run one job and return the mean rank of the graphs that were found exact."""
    if cfg.method not in METHODS:
        raise ValueError(f"method must be lpca or tsvd; got {cfg.method!r}")
    settings = {name: cfg[name] for name in ("min_rank", "max_rank", "effort", "diagonal")} | job.run_settings(cfg)
    find_rank([], METHODS[cfg.method], **settings)  # A bad setting should fail at once.
    dataset = job.graphs_to_encode(cfg)
    graphs = job.chosen_graphs(cfg, dataset)
    with Stopwatch() as clock:
        result = find_rank(graphs, METHODS[cfg.method], **settings)

    ranks = result.stats["rank"][result.stats["converged"]]
    counts = ranks.value_counts().sort_index().rename("graphs")
    with output.writing(ENCODINGS) as manifest:
        result.save(manifest.parent)
    output.write_tables({"ranks.csv": counts.reset_index(), "sizes.csv": by_size(result)})
    mean, largest = (None, None) if ranks.empty else (float(ranks.mean()), int(ranks.max()))
    metrics = error_metrics(result) | {"mean_rank": mean, "max_rank": largest, "seconds": clock.seconds}
    output.finish({"dataset": dataset.name, "method": cfg.method, **metrics})

    rows = {"graphs": f"{len(result):,} in {clock.seconds:.1f} s", "exact": f"{len(ranks):,}"}
    if mean is not None:
        rows["rank"] = f"mean {mean:.2f}, largest {largest}"
    if len(counts) <= 10:
        rows |= {f"rank ≤ {rank}": f"{count / len(result):.1%}" for rank, count in counts.cumsum().items()}
    log_summary(f"Lowest exact rank that {cfg.method} found on {dataset.name}", rows, output.path)
    return mean
