"""A trained model, rebuilt from its checkpoint alone."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import nn
from torch_geometric.data import InMemoryDataset

from lpcaenc import encodings, models
from lpcaenc.core.devices import find_device
from lpcaenc.datasets import FeatureSpec
from lpcaenc.encodings import Encoding
from lpcaenc.models import Embedding, Inputs
from lpcaenc.training.checkpoint import load_checkpoint
from lpcaenc.training.store import GraphStore


@dataclass(frozen=True)
class TrainedModel:
    """The weights of a run's best epoch, with the ``encodings`` and ``seed`` that its inputs must be computed with."""

    model: nn.Module
    inputs: Inputs
    encodings: list[Encoding]
    seed: int
    run: dict[str, Any]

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
        with torch.random.fork_rng([]):
            model = build(inputs, run["num_outputs"], **settings)
        model.load_state_dict(checkpoint["best_model"])
        return cls(
            model.eval(), inputs, [_encoding(one) for one in run["encoding"]["encodings"]], run["encoding"]["seed"], run
        )

    @torch.no_grad()
    def predict(self, graphs: InMemoryDataset, device: str = "auto") -> pd.DataFrame:
        """Return values, or probabilities and the likeliest class, for graphs that carry their encoding."""
        store = GraphStore(graphs, find_device(device))
        order = np.argsort(store.node_counts, kind="stable")
        model = self.model.to(store.device)
        outputs = torch.cat([model(batch) for batch in store.batches(order, self.run["training"]["batch_size"])]).cpu()[
            order.argsort()
        ]
        names = self.run["output_names"] or [str(number) for number in range(outputs.size(1))]
        if self.run["task"] == "regression":
            return pd.DataFrame(outputs.numpy(), columns=[f"predicted {name}" for name in names])
        is_one_class = self.run["task"] == "multiclass"
        probabilities = outputs.softmax(1) if is_one_class else outputs.sigmoid()
        table = pd.DataFrame(probabilities.numpy(), columns=[f"probability {name}" for name in names])
        if is_one_class:
            table.insert(0, "predicted class", np.array(names)[outputs.argmax(1).numpy()])
        return table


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
