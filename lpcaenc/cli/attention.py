"""``lpcaenc attention``: draw a trained model's attention on one graph."""

import numpy as np
from omegaconf import DictConfig

from lpcaenc.cli import data, job
from lpcaenc.cli.output import Output
from lpcaenc.cli.settings import read_path
from lpcaenc.cli.summary import log_summary
from lpcaenc.datasets.labels import node_labels
from lpcaenc.models import attention_maps
from lpcaenc.reports.attention import draw_attention
from lpcaenc.training import load_model
from lpcaenc.training.encoded import Encoder

OUTPUTS = ("attention.png", "attention.npy")
_MOST_NODES = 1000


def run(cfg: DictConfig, output: Output) -> None:
    trained = load_model(read_path(cfg, "checkpoint"))
    dataset = data.dataset_for(cfg, trained)
    originals = range(len(dataset.graphs)) if dataset.source_positions is None else dataset.source_positions.tolist()
    if type(cfg.graph) is not int or cfg.graph not in originals:
        raise ValueError(f"{dataset.name} has no graph {cfg.graph!r}; it has {len(originals):,}, counted from 0")
    position = originals.index(cfg.graph)
    if not 0 < (size := dataset.graphs[position].num_nodes) <= _MOST_NODES:
        raise ValueError(f"graph {cfg.graph} has {size:,} nodes; a picture takes 1 to {_MOST_NODES:,}")

    encoder = Encoder(device="cpu", cache_dir=job.cache_dir(cfg))
    graph = trained.encode(dataset.graphs[position : position + 1], encoder).batch(np.array([0]))
    layers = np.stack([weights.numpy() for weights in attention_maps(trained.model, graph)])
    has_kernel = "pe_pair" in graph and graph.pe_pair.size(1) == 1
    kernel, names = graph.pe_pair.view(size, size).numpy() if has_kernel else None, node_labels(dataset, position)
    with output.writing("attention.png") as path:
        draw_attention(graph.edge_index.numpy(), names, kernel, layers, path)
    with output.writing("attention.npy") as path:
        np.save(path, layers)

    received = layers.sum(1).mean(0)
    most = {f"{names[node]}{node}": float(received[node]) for node in np.argsort(-received)[:5]}
    output.finish({"dataset": dataset.name, "graph": cfg.graph, "most_attended": most})
    rows = {"most seen": ", ".join(f"{name} {value:.2f}" for name, value in most.items())}
    log_summary(f"Attention on graph {cfg.graph} of {dataset.name}", rows, output.path / "attention.png")
