"""``lpcaenc benchmark``: the rate and the quality of each back end, beside per-graph SciPy."""

import json

import torch
from omegaconf import DictConfig

from lpcaenc.analysis import benchmark
from lpcaenc.cli import job
from lpcaenc.cli.output import Output
from lpcaenc.cli.summary import log_summary
from lpcaenc.core.devices import find_device, hardware

OUTPUTS = ("benchmark.csv",)


def run(cfg: DictConfig, output: Output) -> float:
    """Run one job and return the best back end's graphs per second, which is what a sweeper would maximise."""
    encodings = job.job_encodings(cfg)
    dataset = job.graphs_to_encode(cfg, encodings)
    (encoding,), settings = job.fitted(cfg, encodings, dataset), job.run_settings(cfg)
    backends = None if (backend := settings.pop("backend")) == "auto" else [backend]
    settings |= {name: cfg[name] for name in ("sample", "baseline_seeds", "seconds")}
    settings["device"] = device = find_device(settings["device"], backend)
    table = benchmark(job.chosen_graphs(cfg, dataset), encoding, backends=backends, **settings)
    table = table.assign(hardware=hardware(device), cores=torch.get_num_threads())
    output.write_tables({"benchmark.csv": table})

    ours = table[~table["solver"].str.startswith("scipy")]
    best = json.loads(ours.loc[ours["graphs_per_second"].idxmax()].to_json())
    output.finish({"dataset": dataset.name, "encoding": repr(encoding)} | best)
    shown = table.drop(columns=["hardware", "cores"]).dropna(axis=1, how="all")
    lines = shown.to_string(index=False, na_rep="", float_format=lambda value: f"{value:,.{0 if value > 99 else 2}f}")
    log_summary(f"{encoding!r} on {dataset.name}, {best['hardware']}\n{lines}", {}, output.path / "benchmark.csv")
    return best["graphs_per_second"]
