"""The figures that close a job."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from lpcaenc.results import EncodingResult

logger = logging.getLogger(__name__)


def error_metrics(result: EncodingResult) -> dict[str, Any]:
    # Only factorisations reconstruct the graph, so only they have an error.
    errors = result.columns["error"][~np.isnan(result.columns["error"])]
    return {
        "graphs": len(result),
        "mean_error": float(errors.mean()) if len(errors) else None,
        "exact_fraction": float((errors == 0).mean()) if len(errors) else None,
        "unconverged": int((~result.columns["converged"]).sum()),
    }


def error_rows(metrics: Mapping[str, Any]) -> dict[str, str]:
    rows = {}
    if metrics["mean_error"] is not None:
        graphs, share = metrics["graphs"], metrics["exact_fraction"]
        rows = {
            "mean error": f"{metrics['mean_error']:.4f}",
            "exact": f"{round(share * graphs):,} of {graphs:,} ({share:.1%})",
        }
    return rows | ({"unconverged": f"{metrics['unconverged']:,}"} if metrics["unconverged"] else {})


def log_summary(heading: str, rows: Mapping[str, str], saved: Path) -> None:
    """Log the rows, and then where the output is."""
    lines = (f"  {key:<12}{text}" for key, text in {**rows, "saved to": saved}.items())
    logger.info("%s", "\n".join([heading, *lines]))
