"""``lpcaenc encode``: encode a dataset, save the result and sum it up."""

from omegaconf import DictConfig

from lpcaenc.cli import job
from lpcaenc.cli.output import ENCODINGS, Output
from lpcaenc.cli.settings import is_first_rank, read_flag
from lpcaenc.cli.summary import error_metrics, error_rows, log_summary
from lpcaenc.core.compiling import Stopwatch

OUTPUTS = (ENCODINGS, "encodings.npz")


def run(cfg: DictConfig, output: Output) -> float | None:
    """Run one job and return its mean error, which is what a sweeper would minimise."""
    encodings = job.job_encodings(cfg)
    export_npz = read_flag(cfg, "export_npz")
    dataset = job.graphs_to_encode(cfg, encodings)
    encodings = job.fitted(cfg, encodings, dataset)
    if not is_first_rank():
        job.encode_graphs(cfg, dataset.graphs, encodings)
        return None
    with output.writing(ENCODINGS) as manifest, Stopwatch() as clock:
        result = job.encode_graphs(cfg, dataset.graphs, encodings, manifest.parent)

    if export_npz:
        with output.writing("encodings.npz") as path:
            result.export_npz(path)
    if cfg.dataset.name == "file":
        from lpcaenc.cli.data import origin_tables  # It imports PyG.

        output.write_tables(origin_tables(dataset))
    metrics = error_metrics(result) | {"seconds": clock.seconds, "compile_seconds": clock.compiling}
    metrics |= {"backend": result.backend, "device": result.device, "from_cache": result.from_cache}
    output.finish({"dataset": dataset.name, "encoding": job.name_of(encodings), **metrics})

    rate = f"computed at {len(result) / clock.seconds:,.0f} graphs per second"
    rows = {
        "graphs": f"{len(result):,} in {clock.seconds:.2f} s, {'read from the cache' if result.from_cache else rate}",
        "back end": f"{result.backend} on {result.device}",
    }
    if clock.compiling > 1:
        rows["compiling"] = f"{clock.compiling:.0f} s more, which later runs are spared"
    log_summary(f"{job.name_of(encodings)} on {dataset.name}", rows | error_rows(metrics), manifest.parent)
    return metrics["mean_error"]
