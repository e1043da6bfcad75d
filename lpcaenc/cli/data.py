"""From the settings under ``dataset`` to graphs, and from a user's graphs back to the rows that they came from."""

from dataclasses import fields, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf
from torch_geometric.data import InMemoryDataset

from lpcaenc.cli import job
from lpcaenc.datasets import FeatureSpec, GraphDataset, from_file, from_pyg, load_dataset, with_fold, with_targets
from lpcaenc.datasets.files import ReadOptions, read_cached

if TYPE_CHECKING:
    from lpcaenc.training import TrainedModel

# The jobs of a sweep run in one process, and only the latest dataset is worth its memory.
_load_once = lru_cache(maxsize=1)(load_dataset)


def job_dataset(cfg: DictConfig) -> GraphDataset:
    """Return the configured dataset. The jobs of a sweep share it, so it must not be changed."""
    settings = cfg.dataset
    if settings.name == "file":
        options = ReadOptions(**{option.name: settings[option.name] for option in fields(ReadOptions)})
        path = job.read_path(cfg, "dataset.path")
        return from_file(path.name, read_cached(path, options, job.cache_dir(cfg)))
    if settings.name == "pyg":
        name = settings.source.get("name") or settings.source._target_.rpartition(".")[2]
        return from_pyg(str(name), instantiate(settings.source, _convert_="all"), settings.task, settings.split_seed)
    return _load_once(settings.name, job.read_path(cfg, "data_dir"))


def chosen_graphs(cfg: DictConfig, dataset: GraphDataset) -> InMemoryDataset:
    """Return the graphs that the settings ``split`` and ``max_graphs`` ask for."""
    if cfg.split not in ("all", *dataset.splits):
        raise ValueError(f"split must be one of {', '.join(['all', *dataset.splits])}; got {cfg.split!r}")
    if cfg.max_graphs is not None and (type(cfg.max_graphs) is not int or cfg.max_graphs < 1):
        raise ValueError(f"max_graphs must be a positive integer or null; got {cfg.max_graphs!r}")
    graphs = dataset.graphs if cfg.split == "all" else dataset.graphs[dataset.splits[cfg.split]]
    return graphs if cfg.max_graphs is None else graphs[: cfg.max_graphs]


def labelled_dataset(cfg: DictConfig) -> GraphDataset:
    dataset = job_dataset(cfg)
    if not job.read_flag(cfg, "edge_features"):
        dataset = replace(dataset, edge_features=FeatureSpec())
    if dataset.file is not None:
        settings: Any = OmegaConf.to_container(cfg.dataset, resolve=True)
        dataset = with_targets(dataset, *(settings[name] for name in ("targets", "task", "split", "split_seed")))
    if not dataset.splits:
        raise ValueError(f"{dataset.name} does not have one target for each graph, which training needs")
    if cfg.fold is None:
        return dataset
    file = None if cfg.folds.file is None else job.read_path(cfg, "folds.file")
    return with_fold(dataset, cfg.fold, cfg.folds.count, cfg.folds.seed, file)


def dataset_for(cfg: DictConfig, model: "TrainedModel") -> GraphDataset:
    """Return the configured dataset with the features that a trained model reads."""
    dataset = job_dataset(cfg)
    _check_features(model, dataset)
    return dataset


def _check_features(model: "TrainedModel", dataset: GraphDataset) -> None:
    for kind in ("node", "edge"):
        trained, given = (getattr(side, f"{kind}_features") for side in (model.inputs, dataset))
        fits = (trained.width, len(trained.vocab_sizes)) == (given.width, len(given.vocab_sizes))
        if trained.width and not (fits and np.less_equal(given.vocab_sizes, trained.vocab_sizes).all()):
            raise ValueError(
                f"the model was trained on {model.run['dataset']}, whose {kind} features are {trained}; "
                f"those of {dataset.name} are {given}"
            )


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
    origins = pd.DataFrame(index=predictions.index) if dataset.file is None else dataset.file.origins
    if dataset.source_positions is not None:
        origins["source_position"] = dataset.source_positions
    return origins.join(predictions, lsuffix=" (input)").reset_index(names="graph")
