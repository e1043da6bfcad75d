"""``lpcaenc predict``: apply a trained model to new graphs."""

import pandas as pd
from omegaconf import DictConfig
from torch_geometric.data import InMemoryDataset

from lpcaenc.analysis import write_csv
from lpcaenc.cli import job
from lpcaenc.cli.summary import log_summary
from lpcaenc.training import TrainedModel


def run(cfg: DictConfig) -> None:
    trained = TrainedModel.load(job.read_path(cfg, "checkpoint"))
    dataset = job.job_dataset(cfg)
    trained.check_features(dataset)
    predictions = trained.predict(attach_encoding(cfg, trained, dataset.graphs), device=job.job_device(cfg))

    origins = pd.DataFrame(index=predictions.index) if dataset.file is None else dataset.file.origins
    if dataset.source_positions is not None:
        origins["source_position"] = dataset.source_positions
    table = origins.join(predictions, lsuffix=" (input)").reset_index(names="graph")
    write_csv(table, job.output_dir() / "predictions.csv")
    job.write_origins(dataset)
    job.write_metrics({"dataset": dataset.name, "graphs": len(table)})
    log_summary(f"Predictions for {dataset.name}", {"graphs": f"{len(table):,}"}, "predictions.csv")


def attach_encoding(cfg: DictConfig, trained: TrainedModel, graphs: InMemoryDataset) -> InMemoryDataset:
    """Give the graphs the encoding that the model was trained on."""
    encoded = job.encode_graphs(cfg, graphs, trained.encodings, seed=trained.seed)
    return encoded.attach(graphs, pairs=bool(trained.model.reads_all_pairs))
