"""A trained model, rebuilt from its checkpoint alone."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch_geometric.data import Data, InMemoryDataset

from lpcaenc import encodings, models
from lpcaenc.core.devices import find_device, full_precision
from lpcaenc.datasets import FeatureSpec, GraphDataset, load_for_model
from lpcaenc.datasets.custom import GraphInput
from lpcaenc.encodings import Encoding
from lpcaenc.models import Embedding, Inputs
from lpcaenc.training.checkpoint import load_checkpoint
from lpcaenc.training.encoded import Encoder
from lpcaenc.training.loop import TrainingResult
from lpcaenc.training.store import GraphStore
from lpcaenc.training.tasks import number_nodes, prediction_table


@dataclass(frozen=True)
class TrainedModel:
    """The weights of a run's best epoch, with the ``encodings`` and ``seed`` that its inputs are computed with.

    ``result`` holds the scores of a model that :func:`lpcaenc.train` has just returned.
    """

    model: nn.Module
    inputs: Inputs
    encodings: list[Encoding]
    seed: int
    run: dict[str, Any]
    result: TrainingResult | None = None

    @classmethod
    def load(cls, path: Path | str) -> Self:
        """Open the checkpoint of ``lpcaenc train``. It can only name this package's models and encodings."""
        checkpoint = load_checkpoint(path)
        run = checkpoint["run"]
        if not {"model", "inputs", "encoding"} <= set(run):
            raise ValueError(f"{path} does not say how to build its model; load its best_model with load_checkpoint")
        stored, settings = run["inputs"], dict(run["model"])
        specs = {
            name: FeatureSpec(tuple(stored[name]["vocab_sizes"]), stored[name]["width"])
            for name in ("node_features", "edge_features")
        }
        inputs = Inputs(**stored | specs | {"embedding": Embedding(**stored["embedding"])})
        build = _exported(models, settings.pop("_target_").removeprefix("lpcaenc.models."), nn.Module)
        with torch.random.fork_rng([]), full_precision(torch.device("cpu")):
            model = build(inputs, run["num_outputs"], **settings)
        model.load_state_dict(checkpoint["best_model"])
        return cls(
            model.eval(), inputs, [_encoding(one) for one in run["encoding"]["encodings"]], run["encoding"]["seed"], run
        )

    def predict(self, graphs: GraphInput, device: str = "auto", **options: Any) -> pd.DataFrame:
        """Return values, or probabilities and the likeliest class, with a row for each graph or each node.

        Args:
            graphs: A path, or graphs or SMILES in any form that :func:`lpcaenc.train` takes. They are encoded here.
            device: As in :func:`lpcaenc.encode`.
            options: ``backend``, ``cache_dir``, ``progress``, ``memory_budget``, and those of ``read_graphs``.
        """
        return self.predict_encoded(self._store(graphs, device, options))

    def predict_encoded(self, store: GraphStore) -> pd.DataFrame:
        table = prediction_table(self._apply(self.model, store), self.run["task"], self.run["output_names"])
        return number_nodes(table, store.node_counts) if self.per_node else table

    def embed(self, graphs: GraphInput, device: str = "auto", **options: Any) -> Tensor:
        """Return the vector that the model's head reads, for each graph or each node. See :meth:`predict`."""
        seen: list[Tensor] = []

        def before_head(batch: Data) -> Tensor:
            self.model(batch)
            return seen.pop()

        with self.model.get_submodule("readout.head").register_forward_pre_hook(lambda _, given: seen.extend(given)):
            return self._apply(before_head, self._store(graphs, device, options))

    @property
    def per_node(self) -> bool:
        return bool(self.run.get("per_node"))

    def read(self, graphs: GraphInput | GraphDataset, **options: Any) -> GraphDataset:
        """Return the graphs with their features in the codes that the model was trained on."""
        features = self.inputs.node_features, self.inputs.edge_features
        return load_for_model(graphs, self.run.get("codes"), *features, **options)

    def encode(self, graphs: InMemoryDataset, encoder: Encoder) -> GraphStore:
        """Return the batches of what :meth:`read` gave."""
        encoded = replace(encoder, seed=self.seed)(graphs, self.encodings, bool(self.model.reads_all_pairs))
        return GraphStore(encoded.graphs, find_device(encoder.device, encoder.backend), encoded.pairs)

    def _store(self, graphs: GraphInput, device: str, options: dict[str, Any]) -> GraphStore:
        own = {name: options.pop(name) for name in ("backend", "memory_budget") if name in options}
        shared = {"cache_dir": options.pop("cache_dir", None), "progress": options.pop("progress", False)}
        return self.encode(self.read(graphs, **shared, **options).graphs, Encoder(device=device, **own, **shared))

    def _apply(self, function: Callable[[Data], Tensor], store: GraphStore) -> Tensor:
        self.model.to(store.device).eval()
        everything = np.arange(len(store.node_counts))
        with full_precision(store.device):
            return store.apply(function, everything, self.run["training"]["batch_size"], self.per_node)


def load_model(path: Path | str) -> TrainedModel:
    """Open the model of a training run, given its folder or its checkpoint. No code from the file is run."""
    return TrainedModel.load(Path(path).expanduser())


def _exported(package: Any, name: str, base: type) -> Any:
    found = getattr(package, name) if name in package.__all__ else None
    if not (isinstance(found, type) and issubclass(found, base)):
        raise ValueError(f"the checkpoint names {name!r}, which is not part of {package.__name__}")
    return found


def _encoding(described: dict[str, Any]) -> Encoding:
    kind = _exported(encodings, described["name"], Encoding)
    if described["version"] != kind.version:
        raise ValueError(
            f"the model was trained on version {described['version']} of {described['name']}, and version "
            f"{kind.version} would give it other inputs; train it again, or use the lpcaenc that trained it"
        )
    return kind(**described["settings"])
