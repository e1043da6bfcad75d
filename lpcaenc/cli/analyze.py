"""``lpcaenc analyze``: an encoding's error by graph size, and its similarity curve."""

import math
import time

from omegaconf import DictConfig

from lpcaenc.analysis import by_size, encoding_similarity
from lpcaenc.cli import job
from lpcaenc.cli.output import Output
from lpcaenc.cli.summary import error_metrics, error_rows, log_summary

OUTPUTS = ("sizes.csv", "similarity.csv")


def run(cfg: DictConfig, output: Output) -> float | None:
    """Run one job and return the rank correlation, which is what a sweeper would maximise."""
    encodings = job.job_encodings(cfg)
    dataset = job.graphs_to_encode(cfg, encodings)
    encodings = job.fitted(cfg, encodings, dataset)
    graphs = job.chosen_graphs(cfg, dataset)
    result = job.encode_graphs(cfg, graphs, encodings)
    start = time.perf_counter()
    similarity = encoding_similarity(graphs, result, device=job.job_device(cfg), progress=cfg.progress)
    correlation = None if math.isnan(similarity.correlation) else similarity.correlation
    metrics = error_metrics(result) | {"similarity": correlation, "seconds": time.perf_counter() - start}

    output.write_tables({"sizes.csv": by_size(result), "similarity.csv": similarity.curve})
    output.finish({"dataset": dataset.name, "encoding": job.name_of(encodings), **metrics})
    rows = {"graphs": f"{len(result):,}", **error_rows(metrics)}
    rows["similarity"] = "undefined" if correlation is None else f"{correlation:.3f} (rank correlation)"
    log_summary(f"{job.name_of(encodings)} on {dataset.name}", rows, output.path)
    return correlation
