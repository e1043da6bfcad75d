"""Training speed against the same models written the usual way: ``python -m benchmarks.training_speed``.

The usual way is PyG's ``DataLoader`` over graphs that are already in memory, ``GPSConv`` (for GTe and GRIT, scatter
over complete graphs that were built beforehand) and torch's AdamW. Both sides start from the same weights, use float32,
and take turns on the same shuffled batches, so that a change in the machine's load meets both. On one thread of a CPU,
the times are the process' own.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from hydra import compose, initialize_config_module
from hydra.utils import instantiate
from torch_geometric.loader import DataLoader

from lpcaenc import encode
from lpcaenc.core.devices import hardware
from lpcaenc.datasets import load_dataset
from lpcaenc.models import GPS, GRIT, Embedding, GTe, Inputs
from lpcaenc.training import TrainingSettings
from lpcaenc.training.loop import make_fabric
from lpcaenc.training.tasks import Task
from lpcaenc.training.trainer import Trainer

from . import RESULTS
from .common import publish
from .usual_models import UsualGPS, UsualGRIT, UsualGTe, add_all_pairs, add_complete_graph

TURNS = 4
# How many graphs a CPU is timed on. None is the whole epoch; the others would take many minutes.
RECIPES = {
    "zinc_short": None,
    "zinc_graphgps": None,
    "peptides_short": 1024,
    "peptides_thesis": 512,
    "zinc_grit": 512,
    "zinc_thesis": 1024,
}
USUAL = {GPS: UsualGPS, GTe: UsualGTe, GRIT: UsualGRIT}


def usual_training(model, graphs, loss, settings, device):
    """A function that trains the usual form of ``model`` on the graphs at some positions."""
    usual = USUAL[type(model)](model).to(device)
    optimizer = torch.optim.AdamW(usual.parameters(), settings.learning_rate, weight_decay=settings.weight_decay)

    def train(order):
        total = 0
        for batch in DataLoader([graphs[position] for position in order], settings.batch_size):
            batch = batch.to(device)
            value = loss(usual(batch), batch.y, 1)
            value.backward()
            torch.nn.utils.clip_grad_norm_(usual.parameters(), settings.clip_norm)
            optimizer.step()
            optimizer.zero_grad()
            total += value.detach()
        return total.item()  # Waits for the device, as train_epoch does.

    return train


def measure(recipe, sample, data_dir, device):
    with initialize_config_module("lpcaenc.conf", version_base="1.3"):
        cfg = compose("train", [f"experiment={recipe}", f"encoding={'rrwp' if recipe == 'zinc_grit' else 'rwse'}"])
    dataset, settings = load_dataset(cfg.dataset.name, data_dir), TrainingSettings(**cfg.training)
    torch.manual_seed(0)
    graphs = dataset.graphs[dataset.splits["train"][torch.randperm(len(dataset.splits["train"]))[:sample]]]
    encoded = encode(graphs, instantiate(cfg.encoding))
    graphs = encoded.attach(graphs, pairs=encoded.has_all_pairs)
    features = dataset.node_features, dataset.edge_features
    inputs = Inputs(*features, encoded.width, encoded.channels, Embedding(**cfg.embedding))
    model = instantiate(cfg.model, _partial_=True)(inputs, dataset.num_outputs)
    objects = list(graphs)
    if isinstance(model, GTe):
        objects = [add_complete_graph(graph, *dataset.edge_features.vocab_sizes) for graph in objects]
    elif isinstance(model, GRIT):
        objects = list(map(add_all_pairs, objects))

    positions = torch.arange(len(graphs))
    dataset = replace(dataset, graphs=graphs, splits=dict.fromkeys(dataset.splits, positions))
    task = Task(dataset)
    usual = usual_training(model, objects, task.loss, settings, device)
    trainer = Trainer(make_fabric(device, "32-true"), model, dataset, task, settings)
    clock = time.process_time if device == "cpu" and torch.get_num_threads() == 1 else time.perf_counter

    def time_both(part):
        trainer.splits["train"] = part
        start = clock()
        usual(np.random.default_rng(0).permutation(part))  # The order that train_epoch draws from this seed.
        middle = clock()
        trainer.train_epoch(seed=0)
        return middle - start, clock() - middle

    if trainer.replay:  # Recorded here, its shape comes from all the graphs.
        print(f"{recipe}: the step is a CUDA graph")
    time_both(positions[:32].numpy())  # Loads the kernels and allocates the optimisers' state.
    usual_seconds, seconds = np.sum([time_both(part.numpy()) for part in positions.chunk(TURNS)], axis=0)
    row = {"recipe": recipe, "graphs": len(graphs), "device": device, "threads": torch.get_num_threads()}
    return row | {"usual_seconds": usual_seconds, "seconds": seconds, "speedup": usual_seconds / seconds}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", default="data")
    parser.add_argument("--recipes", nargs="+", choices=RECIPES, default=list(RECIPES))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--out", type=Path, default=RESULTS / "training_speed.csv")
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    samples = RECIPES if arguments.device == "cpu" else dict.fromkeys(RECIPES)
    rows = [measure(recipe, samples[recipe], arguments.data_dir, arguments.device) for recipe in arguments.recipes]
    publish(pd.DataFrame(rows), arguments.out, hardware=hardware(arguments.device))


if __name__ == "__main__":
    main()
