"""Benchmark datasets, the built-in default and users' files, each as one flat PyG dataset with its splits."""

from lpcaenc.datasets.catalog import DATASET_NAMES, load_dataset
from lpcaenc.datasets.custom import from_file, from_pyg, load_graphs, load_labelled, with_targets
from lpcaenc.datasets.dataset import FeatureSpec, GraphDataset, Task
from lpcaenc.datasets.files import GraphFile, read_graphs
from lpcaenc.datasets.folds import with_fold
from lpcaenc.datasets.recoding import load_for_model

__all__ = [
    "DATASET_NAMES",
    "FeatureSpec",
    "GraphDataset",
    "GraphFile",
    "Task",
    "from_file",
    "from_pyg",
    "load_dataset",
    "load_for_model",
    "load_graphs",
    "load_labelled",
    "read_graphs",
    "with_fold",
    "with_targets",
]
