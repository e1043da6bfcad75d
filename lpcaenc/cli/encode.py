"""``lpcaenc encode``: encode a dataset, save the result and sum it up."""

import time

from omegaconf import DictConfig

from lpcaenc.cli import data, job
from lpcaenc.cli.dispatch import is_first_rank
from lpcaenc.cli.summary import error_metrics, error_rows, log_summary


def run(cfg: DictConfig) -> float | None:
    """Run one job and return its mean error, which is what a sweeper would minimise."""
    encodings = job.job_encodings(cfg)
    export_npz = job.read_flag(cfg, "export_npz")
    dataset = data.job_dataset(cfg)
    encodings = job.fitted(cfg, encodings, dataset)
    start = time.perf_counter()
    result = job.encode_graphs(
        cfg, dataset.graphs, encodings, job.output_dir() / "encodings" if is_first_rank() else None
    )
    seconds = time.perf_counter() - start
    if not is_first_rank():
        return None

    if export_npz:
        result.export_npz(job.output_dir() / "encodings.npz")
    job.write_tables(data.origin_tables(dataset))
    metrics = error_metrics(result) | {"seconds": seconds}
    metrics |= {"backend": result.backend, "device": result.device, "from_cache": result.from_cache}
    job.write_metrics({"dataset": dataset.name, "encoding": job.name_of(encodings), **metrics})

    speed = (
        "read from the cache" if result.from_cache else f"computed at {len(result) / seconds:,.0f} graphs per second"
    )
    rows = {
        "graphs": f"{len(result):,} in {seconds:.2f} s, {speed}",
        "back end": f"{result.backend} on {result.device}",
    }
    log_summary(f"{job.name_of(encodings)} on {dataset.name}", rows | error_rows(metrics), "encodings")
    return metrics["mean_error"]
