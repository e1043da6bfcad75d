"""From graphs to a trained model: what both ``lpcaenc.train`` and the command line do."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import nn

from lpcaenc import models
from lpcaenc.api import fit_encodings
from lpcaenc.core.checks import check_choice
from lpcaenc.core.devices import find_device, full_precision
from lpcaenc.datasets import GraphDataset, load_labelled
from lpcaenc.datasets.custom import GraphInput
from lpcaenc.encodings import RRWP, RWSE, Encoding, LapPE, LPCAFlow, LPCAInv, Resistance
from lpcaenc.models import Embedding, Inputs
from lpcaenc.training.encoded import Encoder
from lpcaenc.training.loop import describe, fit
from lpcaenc.training.retraining import fit_and_retrain
from lpcaenc.training.settings import TrainingSettings
from lpcaenc.training.tasks import Task
from lpcaenc.training.trained import TrainedModel

#: Takes :class:`Inputs` and the number of outputs: a class of ``lpcaenc.models``, or a ``functools.partial`` of one.
ModelBuilder = Callable[..., nn.Module]

PROTOCOLS = {"best_epoch": fit, "retrain": fit_and_retrain}
# The defaults of conf/train.yaml and conf/embedding. A test holds the two forms equal.
DEFAULT_SETTINGS = TrainingSettings(epochs=30, learning_rate=2e-3)
DEFAULT_MODEL_OF_FILES = partial(models.MPNN, conv="gine", dropout=0.1)
# Where the nodes are split, an epoch is usually a single step.
EPOCHS_ON_SPLIT_NODES = 200
DEFAULT_EMBEDDINGS: dict[type[Encoding], Embedding] = {
    **dict.fromkeys([LPCAInv, RRWP, RWSE], Embedding(batch_norm=True)),
    **dict.fromkeys([LPCAFlow, Resistance], Embedding(batch_norm=True, pair_hidden=32)),
    LapPE: Embedding(kind="eigenpairs", sign_flip=True),
}


def train(
    graphs: GraphInput | GraphDataset,
    *,
    encoding: Encoding | Sequence[Encoding] | None = None,
    model: ModelBuilder | None = None,
    embedding: Embedding | None = None,
    directory: Path | str | None = None,
    on_epoch: Callable[[dict[str, float]], object] | None = None,
    **options: Any,
) -> TrainedModel:
    """Encode the graphs and train a model on them, as ``lpcaenc train`` does. Its scores are in ``result``.

    Args:
        graphs: A path, a PyG dataset or a list of graphs with their targets, or what ``load_dataset`` returns.
        encoding: An encoding, or a list of them. Default: ``LPCAFlow()``.
        model: A class of ``lpcaenc.models``, or a ``functools.partial`` of one with other settings. Default: GINE with
            dropout for files, SMILES and NetworkX graphs, and ``GPS`` for PyG graphs and named datasets.
        embedding: Default: what suits the first encoding.
        directory: Gets a checkpoint after each epoch, for :func:`load_model`. If it has one, the run continues.
        on_epoch: Is called after each epoch with its row of the history.
        options: Any field of :class:`TrainingSettings`, such as ``epochs`` or ``metric``; ``seed``, ``device``,
            ``backend``, ``cache_dir``, ``progress`` or ``memory_budget``; and any argument of
            :func:`lpcaenc.datasets.load_labelled`, such as ``targets``, ``labels``, ``node_labels`` or ``split``.
    """
    chosen = _take_fields(TrainingSettings, options)
    settings_for(None, chosen)
    encoder = Encoder(**_take_fields(Encoder, options))
    encodings = list(encoding) if isinstance(encoding, Sequence) else [encoding or LPCAFlow()]
    if not isinstance(graphs, GraphDataset):
        graphs = load_labelled(graphs, cache_dir=encoder.cache_dir, progress=encoder.progress, **options)
    elif options:
        raise TypeError(f"{graphs.name} is already loaded, so {', '.join(options)} cannot be set")
    model = model or (models.GPS if graphs.file is None else DEFAULT_MODEL_OF_FILES)
    embedding = embedding or DEFAULT_EMBEDDINGS.get(type(encodings[0]), Embedding())
    return Experiment(graphs, encodings, model, embedding, settings_for(graphs, chosen), encoder).run(
        directory=directory, on_epoch=on_epoch
    )


class Experiment:
    """A dataset with its encoding, and a new model that reads them."""

    def __init__(
        self,
        dataset: GraphDataset,
        encodings: Sequence[Encoding],
        build_model: ModelBuilder,
        embedding: Embedding,
        settings: TrainingSettings,
        encoder: Encoder,
    ) -> None:
        self.settings, self.encoder = settings, encoder
        task = Task(dataset, settings.metric)
        keywords = getattr(build_model, "keywords", {})  # partial does not take over those of Hydra's subclass.
        builder = partial(build_model, **keywords | ({"pooling": "none"} if dataset.per_node else {}))
        if builder.keywords.get("pooling") == "none" and not dataset.per_node:
            raise ValueError(f"the targets of {dataset.name} are on graphs, so pooling must be sum or mean")
        reads_all_pairs = reads_pairs(builder, embedding)
        self.encodings = fit_encodings(encodings, dataset.graphs[dataset.splits["train"]], encoder.seed, encoder.device)
        encoded = encoder(dataset.graphs, self.encodings, reads_all_pairs)
        self.dataset, self.pairs = replace(dataset, graphs=encoded.graphs), encoded.pairs

        embedding = replace(embedding.sized_for(encoded.width), all_pairs=embedding.all_pairs and encoded.has_all_pairs)
        self.inputs = Inputs(dataset.node_features, dataset.edge_features, encoded.width, encoded.channels, embedding)
        with torch.random.fork_rng([]), full_precision(torch.device("cpu")):
            torch.default_generator.manual_seed(encoder.seed)
            self.model = builder(self.inputs, dataset.num_outputs)
        if dataset.task == "regression" and dataset.codes is not None:  # A user's targets may be in any unit.
            self.model.get_submodule("readout").scale_like(task.targets[task.rows["train"]])  # type: ignore[operator]
        kind = type(self.model)
        home = models.__name__ if kind.__module__.startswith("lpcaenc.") else kind.__module__
        model = {"_target_": f"{home}.{kind.__name__}", **builder.keywords}
        self.description = {"model": model, "inputs": asdict(self.inputs), "encoding": encoded.metadata}

    def run(self, protocol: str = "best_epoch", **options: Any) -> TrainedModel:
        """Train the model. ``options`` go to :func:`fit`."""
        check_choice("protocol", protocol, PROTOCOLS)
        seed, device = self.encoder.seed, str(find_device(self.encoder.device, self.encoder.backend))
        options |= {"description": self.description, "pairs": self.pairs, "progress": self.encoder.progress}
        result = PROTOCOLS[protocol](self.model, self.dataset, self.settings, seed=seed, device=device, **options)  # type: ignore[operator]
        run = describe(self.dataset) | {"training": asdict(self.settings)} | self.description
        return TrainedModel(self.model.eval(), self.inputs, self.encodings, seed, run, result)


def settings_for(dataset: GraphDataset | None, chosen: Mapping[str, Any]) -> TrainingSettings:
    """Fill in the defaults, which ``epochs=None`` asks for too. Without a dataset, this only checks the rest."""
    epochs = chosen.get("epochs")
    if epochs is None:
        epochs = EPOCHS_ON_SPLIT_NODES if dataset is not None and dataset.node_splits else DEFAULT_SETTINGS.epochs
    return replace(DEFAULT_SETTINGS, **{**chosen, "epochs": epochs})


def reads_pairs(build_model: ModelBuilder, embedding: Embedding) -> bool:
    """Tell whether the model would read features on all pairs. It raises at once if a setting is bad."""
    with torch.random.fork_rng([]):
        return bool(build_model(Inputs(encoding_channels=1, embedding=embedding), 1).reads_all_pairs)


def _take_fields(kind: Any, options: dict[str, Any]) -> dict[str, Any]:
    return {one.name: options.pop(one.name) for one in fields(kind) if one.name in options}
