"""``lpcaenc predict``: apply a trained model to new graphs."""

from omegaconf import DictConfig

from lpcaenc.cli import data, job
from lpcaenc.cli.output import Output
from lpcaenc.cli.settings import read_path
from lpcaenc.cli.summary import log_summary
from lpcaenc.training import load_model
from lpcaenc.training.encoded import Encoder

OUTPUTS = ("predictions.csv",)


def run(cfg: DictConfig, output: Output) -> None:
    trained = load_model(read_path(cfg, "checkpoint"))
    dataset = data.dataset_for(cfg, trained)
    store = trained.encode(dataset.graphs, Encoder(cache_dir=job.cache_dir(cfg), **job.run_settings(cfg)))
    table = data.beside_origins(dataset, trained.predict_encoded(store))
    output.write_tables({"predictions.csv": table} | data.origin_tables(dataset))
    output.finish({"dataset": dataset.name, "graphs": len(dataset.graphs)})
    rows = {"graphs": f"{len(dataset.graphs):,}"}
    log_summary(f"Predictions for {dataset.name}", rows, output.path / "predictions.csv")
