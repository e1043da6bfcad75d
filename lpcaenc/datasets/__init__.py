"""Benchmark datasets and the built-in default, each as one flat PyG dataset with its splits."""

from lpcaenc.datasets.catalog import DATASET_NAMES, load_dataset
from lpcaenc.datasets.dataset import FeatureSpec, GraphDataset, Task

__all__ = ["DATASET_NAMES", "FeatureSpec", "GraphDataset", "Task", "load_dataset"]
