"""``lpcaenc encode``: encode a dataset, save the result and sum it up."""

import logging
import time
from typing import Any

from omegaconf import DictConfig

from lpcaenc.cli.job import encode_dataset, job_dataset, job_encoding, output_dir, read_flag, write_metrics
from lpcaenc.encodings import EncodingResult

logger = logging.getLogger(__name__)


def run(cfg: DictConfig) -> float | None:
    """Run one job and return its mean error, which is what a sweeper would minimise."""
    encoding = job_encoding(cfg)
    export_npz = read_flag(cfg, "export_npz")
    dataset = job_dataset(cfg)
    start = time.perf_counter()
    result = encode_dataset(cfg, dataset, encoding)
    metrics = _measure(result, time.perf_counter() - start)

    saved = [output_dir() / "encodings"]
    result.save(saved[0])
    if export_npz:
        saved.append(output_dir() / "encodings.npz")
        result.export_npz(saved[-1])
    write_metrics({"dataset": dataset.name, "encoding": repr(encoding), **metrics})

    rows = [*_summarise(metrics), *(("saved to", str(path)) for path in saved)]
    logger.info("%s", "\n".join([f"{encoding!r} on {dataset.name}", *(f"  {key:<12}{text}" for key, text in rows)]))
    return metrics["mean_error"]


def _measure(result: EncodingResult, seconds: float) -> dict[str, Any]:
    # Only factorisations reconstruct the graph, so only they have an error.
    errors = result.stats["error"].dropna()
    return {
        "graphs": len(result),
        "seconds": seconds,
        "mean_error": None if errors.empty else float(errors.mean()),
        "exact_fraction": None if errors.empty else float((errors == 0).mean()),
        "unconverged": int((~result.stats["converged"]).sum()),
        "backend": result.backend,
        "device": result.device,
        "from_cache": result.from_cache,
    }


def _summarise(metrics: dict[str, Any]) -> list[tuple[str, str]]:
    graphs, seconds = metrics["graphs"], metrics["seconds"]
    speed = "read from the cache" if metrics["from_cache"] else f"computed at {graphs / seconds:,.0f} graphs per second"
    rows = [
        ("graphs", f"{graphs:,} in {seconds:.2f} s, {speed}"),
        ("back end", f"{metrics['backend']} on {metrics['device']}"),
    ]
    if metrics["mean_error"] is not None:
        exact = round(metrics["exact_fraction"] * graphs)
        rows.append(("mean error", f"{metrics['mean_error']:.4f}"))
        rows.append(("exact", f"{exact:,} of {graphs:,} ({metrics['exact_fraction']:.1%})"))
    if metrics["unconverged"]:
        rows.append(("unconverged", f"{metrics['unconverged']:,}"))
    return rows
