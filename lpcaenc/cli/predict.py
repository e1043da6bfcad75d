"""``lpcaenc predict``: apply a trained model to new graphs."""

from omegaconf import DictConfig
from torch_geometric.data import InMemoryDataset

from lpcaenc.analysis import write_csv
from lpcaenc.cli import data, job
from lpcaenc.cli.summary import log_summary
from lpcaenc.training import TrainedModel


def run(cfg: DictConfig) -> None:
    trained = TrainedModel.load(job.read_path(cfg, "checkpoint"))
    dataset = data.dataset_for(cfg, trained)
    predictions = trained.predict(attach_encoding(cfg, trained, dataset.graphs), device=job.job_device(cfg))

    table = data.beside_origins(dataset, predictions)
    write_csv(table, job.output_dir() / "predictions.csv")
    job.write_tables(data.origin_tables(dataset))
    job.write_metrics({"dataset": dataset.name, "graphs": len(table)})
    log_summary(f"Predictions for {dataset.name}", {"graphs": f"{len(table):,}"}, "predictions.csv")


def attach_encoding(cfg: DictConfig, trained: TrainedModel, graphs: InMemoryDataset) -> InMemoryDataset:
    """Give the graphs the encoding that the model was trained on."""
    encoded = job.encode_graphs(cfg, graphs, trained.encodings, seed=trained.seed)
    return encoded.attach(graphs, pairs=bool(trained.model.reads_all_pairs))
