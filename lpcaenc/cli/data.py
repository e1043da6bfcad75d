"""From the settings under ``dataset`` to graphs, and from a user's graphs back to the rows that they came from."""

from dataclasses import fields, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import pandas as pd
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf

from lpcaenc.cli import job
from lpcaenc.cli.settings import read_flag, read_path
from lpcaenc.datasets import (
    FeatureSpec,
    GraphDataset,
    from_pyg,
    load_dataset,
    load_for_model,
    load_graphs,
    load_labelled,
    with_fold,
)
from lpcaenc.datasets.files import ReadOptions

if TYPE_CHECKING:
    from lpcaenc.training import TrainedModel

# dataset.source is taken by PyG datasets, and dataset.target would be too like dataset.targets.
_RENAMED = {"source": "source_column", "target": "target_column", "weight": "weight_column"}
# The jobs of a sweep run in one process, and only the latest dataset is worth its memory.
_load_once = lru_cache(maxsize=1)(load_dataset)


def job_dataset(cfg: DictConfig) -> GraphDataset:
    """Return the configured dataset. The jobs of a sweep share it, so it must not be changed."""
    settings = cfg.dataset
    if settings.name == "file":
        return load_graphs(read_path(cfg, "dataset.path"), **_reading(cfg))
    if settings.name == "pyg":
        name, source = _pyg_source(settings)
        if cfg.get("split") == "all":  # The targets are not needed, so nothing about them may stop the job.
            return replace(load_graphs(source), name=name)
        return from_pyg(name, source, settings.task, settings.split_seed, settings.split)
    return _load_once(settings.name, read_path(cfg, "data_dir"))


def _pyg_source(settings: DictConfig) -> tuple[str, Any]:
    name = settings.source.get("name") or settings.source._target_.rpartition(".")[2]
    return str(name), instantiate(settings.source, _convert_="all")


def _reading(cfg: DictConfig) -> dict[str, Any]:
    """Return the keywords that say how to read a file, without those that are left to their defaults."""
    settings: Any = OmegaConf.to_container(cfg.dataset, resolve=True)
    options = {one.name: settings[_RENAMED.get(one.name, one.name)] for one in fields(ReadOptions)}
    options["labels"] = next((path for path in _label_tables(cfg).values() if path), None)
    options |= {"cache_dir": job.cache_dir(cfg), "progress": job.run_settings(cfg)["progress"]}
    return {name: value for name, value in options.items() if value is not None}


def _label_tables(cfg: DictConfig) -> dict[str, Any]:
    names = ("labels", "node_labels")
    return {name: None if cfg.dataset[name] is None else read_path(cfg, f"dataset.{name}") for name in names}


def labelled_dataset(cfg: DictConfig) -> GraphDataset:
    settings: Any = OmegaConf.to_container(cfg.dataset, resolve=True)
    if cfg.fold is not None and (settings.get("split_seed") or settings.get("split", "random") != "random"):
        raise ValueError("dataset.split and dataset.split_seed have no effect with fold; folds.seed decides the folds")
    if settings["name"] == "file":
        chosen = {name: settings[name] for name in ("targets", "task", "split", "split_seed")}
        dataset = load_labelled(read_path(cfg, "dataset.path"), **chosen, **_reading(cfg) | _label_tables(cfg))
    else:
        dataset = job_dataset(cfg)
    if not read_flag(cfg, "edge_features"):
        dataset = replace(dataset, edge_features=FeatureSpec())
    if not dataset.splits:
        raise ValueError(f"{dataset.name} does not have one target for each graph or each node, which training needs")
    if cfg.fold is None:
        return dataset
    file = None if cfg.folds.file is None else read_path(cfg, "folds.file")
    return with_fold(dataset, cfg.fold, cfg.folds.count, cfg.folds.seed, file)


def dataset_for(cfg: DictConfig, model: "TrainedModel") -> GraphDataset:
    """Return the configured dataset with the features that a trained model reads."""
    trained = model.run.get("codes"), model.inputs.node_features, model.inputs.edge_features
    if cfg.dataset.name == "file":
        return load_for_model(read_path(cfg, "dataset.path"), *trained, **_reading(cfg))
    if cfg.dataset.name == "pyg":  # Its targets are not read, so they may be of a single class.
        name, source = _pyg_source(cfg.dataset)
        return load_for_model(replace(load_graphs(source), name=name), *trained)
    return load_for_model(job_dataset(cfg), *trained)


def origin_tables(dataset: GraphDataset) -> dict[str, pd.DataFrame]:
    """For a user's file, return which line and node each graph and row of the output came from, by file name."""
    if dataset.file is None:
        return {}
    named = [(graph, *node) for graph, names in enumerate(dataset.file.node_names) for node in enumerate(names or ())]
    tables = {
        "graphs.csv": dataset.file.origins.reset_index(names="graph"),
        "nodes.csv": pd.DataFrame(named, columns=["graph", "row", "name"]),
        "skipped.csv": dataset.file.skipped,
    }
    return {name: table for name, table in tables.items() if len(table)}


def beside_origins(dataset: GraphDataset, predictions: pd.DataFrame) -> pd.DataFrame:
    if "node" in predictions:
        names = [] if dataset.file is None else [name for graph in dataset.file.node_names for name in graph or ()]
        if len(names) == len(predictions):
            predictions.insert(2, "name", names)
        return predictions
    origins = pd.DataFrame(index=predictions.index) if dataset.file is None else dataset.file.origins
    if dataset.source_positions is not None:
        origins = origins.assign(source_position=dataset.source_positions.numpy())
    origins = origins.rename(columns={name: f"{name} (input)" for name in predictions})
    return origins.join(predictions).reset_index(names="graph")
