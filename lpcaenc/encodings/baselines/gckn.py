"""GCKN: features of the paths that start at each node, with filters learnt without labels."""

import base64
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import ClassVar, Self

import numpy as np
import safetensors.torch
import torch
import xxhash
from torch.nn.functional import normalize

from lpcaenc.core.devices import add_rows, find_device, full_precision
from lpcaenc.encodings.base import Encoding, Features
from lpcaenc.graphs import Graphs, GraphSet, Needs, Run, open_source

from .paths import simple_paths

_SAMPLES = 300_000
_ROUNDS = 100


@dataclass(frozen=True, repr=False)
class GCKN(Encoding):
    """The unsupervised path features of Chen, Jacob and Mairal (https://arxiv.org/abs/2003.05189).

    For each length up to ``path_size``, a node pools a Gaussian kernel between the filters and the features along its
    simple paths, followed by a Nyström map. Integer columns of ``x`` count as one-hot. Call :meth:`fit` first.

    Args:
        path_size: The most nodes in a path. Default 5.
        filters: The columns for each length. The encoding has ``path_size × filters``. Default 32.
        sigma: The kernel's bandwidth. Default 0.6.
        pooling: ``"sum"`` or ``"mean"`` over a node's paths. Default ``"sum"``.
        fitted: What :meth:`fit` learnt, as text. As a setting, it is part of cache keys and checkpoints.
    """

    max_nodes: ClassVar[int] = 1_000_000
    reads_features: ClassVar[bool] = True
    is_on_edges_alone: ClassVar[bool] = True

    path_size: int = 5
    filters: int = 32
    _: KW_ONLY
    sigma: float = 0.6
    pooling: str = "sum"
    fitted: str | None = None

    def __post_init__(self) -> None:
        self._check_integer("path_size", most=16)
        self._check_integer("filters", most=1024)
        self._check_number("sigma")
        self._check_choice("pooling", ("sum", "mean"))

    def __repr__(self) -> str:
        settings = {setting.name: getattr(self, setting.name) for setting in fields(self)}
        settings["fitted"] = self.fitted and xxhash.xxh3_64_hexdigest(self.fitted.encode())
        return f"GCKN({', '.join(f'{name}={value!r}' for name, value in settings.items())})"

    @property
    def needs_fit(self) -> bool:
        return self.fitted is None

    def cost(self, num_nodes: np.ndarray) -> np.ndarray:
        return num_nodes * self.path_size * self.filters * 8

    def fit(self, graphs: Graphs, *, seed: int = 0, device: str | torch.device = "auto") -> Self:
        """Return this encoding with its filters, and the mean and spread of its columns, learnt from ``graphs``."""
        collection, place = open_source(graphs, Needs(features=True)).read(), find_device(device)
        assert collection.features is not None
        codes = collection.features
        is_coded = codes.dtype.kind == "i" and codes.size > 0
        fit = {
            "vocabulary": torch.from_numpy(codes.max(0, initial=0) + 1)
            if is_coded
            else torch.zeros(0, dtype=torch.long)
        }
        fit["columns"] = torch.tensor(codes.shape[1])
        with full_precision(place):
            features = normalize(_dense_features(codes, fit).to(place))
            samples, weights = self._sample_paths(collection, features, np.random.default_rng(seed))
            fit["filters"] = _spherical_k_means(samples, weights, self.filters, np.random.default_rng(seed)).cpu()
            deviation, fit["mean"] = torch.std_mean(
                self._raw_features(collection, fit, place).cpu(), dim=0, correction=0
            )
        fit["deviation"] = deviation.where(deviation > 1e-6 * (1 + fit["mean"].abs()), 1)
        return replace(self, fitted=base64.b64encode(safetensors.torch.save(fit)).decode())

    def compute(self, graphs: GraphSet, run: Run) -> Features:
        assert self.fitted is not None
        fit = safetensors.torch.load(base64.b64decode(self.fitted))
        nodes = self._raw_features(graphs, fit, run.device).cpu().sub_(fit["mean"]).div_(fit["deviation"])
        run.count_done(len(graphs))
        return Features(nodes.numpy())

    def _sample_paths(
        self, graphs: GraphSet, features: torch.Tensor, random: np.random.Generator
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Draw full-length paths uniformly. Return the distinct ones, ``[paths, nodes, columns]``, and their counts."""
        pieces, keys, held = [], [], 0
        for paths, _ in simple_paths(graphs, self.path_size, features[:, :0], lambda state, *_: state):
            if paths.shape[1] == self.path_size:
                pieces.append(paths)
                keys.append(random.random(len(paths)))
                if (held := held + len(paths)) > 4 * _SAMPLES:
                    pieces, keys, held = *_lowest(pieces, keys), _SAMPLES
        if not pieces:
            raise ValueError(f"no training graph has a path of {self.path_size} nodes; lower path_size")
        kinds, kind_of = features.unique(dim=0, return_inverse=True)
        distinct, counts = np.unique(kind_of[_lowest(pieces, keys)[0][0]].numpy(force=True), axis=0, return_counts=True)
        return kinds[torch.from_numpy(distinct).to(kinds.device)], torch.from_numpy(counts).to(kinds)

    def _raw_features(self, graphs: GraphSet, fit: dict[str, torch.Tensor], device: torch.device) -> torch.Tensor:
        assert graphs.features is not None
        features, filters = _dense_features(graphs.features, fit).to(device), fit["filters"].to(device)
        # matches[t, u, j]: how well node u fits position t of filter j.
        matches = normalize(features) @ filters.permute(1, 2, 0)
        pooled = features.new_zeros(self.path_size, len(features), self.filters)
        counts = features.new_zeros(self.path_size, len(features))

        def extend(sums: torch.Tensor, position: int, nodes: torch.Tensor) -> torch.Tensor:
            return sums.add_(matches[position].index_select(0, nodes))

        for paths, sums in simple_paths(graphs, self.path_size, matches[0], extend):
            length, starts = paths.shape[1], paths[:, 0].contiguous()
            add_rows(pooled[length - 1], starts, self._kernel(sums, length))
            counts[length - 1].index_add_(0, starts, counts.new_ones(len(starts)))
        if self.pooling == "mean":
            pooled /= counts.clamp(min=1)[:, :, None]

        between = torch.einsum("atc,btc->tab", filters.double(), filters.double()).cumsum(0)
        values, vectors = torch.linalg.eigh(
            self._kernel(between, torch.arange(1, self.path_size + 1, device=device)[:, None, None])
        )
        whitening = vectors / (values.clamp(min=0).sqrt() + 0.01)[:, None] @ vectors.mT
        return (pooled @ whitening.float()).transpose(0, 1).flatten(1).mul_(features.norm(dim=1, keepdim=True))

    def _kernel(self, sums: torch.Tensor, length: int | torch.Tensor) -> torch.Tensor:
        return (sums / (length * self.sigma**2)).sub_(self.sigma**-2).exp_()


def _lowest(pieces: list[torch.Tensor], keys: list[np.ndarray]) -> tuple[list[torch.Tensor], list[np.ndarray]]:
    joined = np.concatenate(keys)
    kept = np.argpartition(joined, min(_SAMPLES, len(joined)) - 1)[:_SAMPLES]
    return [torch.cat(pieces)[torch.from_numpy(kept).to(pieces[0].device)]], [joined[kept]]


def _dense_features(values: np.ndarray, fit: dict[str, torch.Tensor]) -> torch.Tensor:
    """One-hot for integer codes, where a code that the fit never saw is all zeros, and a constant for no features."""
    vocabulary = fit["vocabulary"].tolist()
    if len(values) and (
        values.shape[1] != fit["columns"] or bool(vocabulary) != (values.dtype.kind == "i" and values.size > 0)
    ):
        raise ValueError(
            f"GCKN was fitted on {fit['columns']} {'integer' if vocabulary else 'float'} columns of x; "
            f"got {values.shape[1]} of {values.dtype}"
        )
    if not len(values):
        return torch.zeros(0, max(sum(vocabulary), int(fit["columns"]), 1))
    if vocabulary:
        return torch.from_numpy(
            np.hstack([codes[:, None] == np.arange(size) for codes, size in zip(values.T, vocabulary, strict=True)])
        ).float()
    return torch.from_numpy(values).float() if values.shape[1] else torch.ones(len(values), 1)


def _spherical_k_means(
    samples: torch.Tensor, weights: torch.Tensor, count: int, random: np.random.Generator
) -> torch.Tensor:
    """Cluster ``[samples, nodes, columns]`` into centres whose rows each have unit length."""
    flat, length = samples.flatten(1), samples.shape[1]
    chosen, distances = [], torch.ones_like(weights)
    for _ in range(count):  # k-means++
        odds = (distances * weights).double().numpy(force=True) + 1e-12
        chosen.append(int(random.choice(len(odds), p=odds / odds.sum())))
        distances = distances.minimum((1 - flat @ flat[chosen[-1]] / length).clamp(min=0))
    centres, previous = samples[chosen], 0.0
    for _ in range(_ROUNDS):
        fits, cluster = (flat @ centres.flatten(1).T).max(1)
        sums = add_rows(torch.zeros_like(centres), cluster, samples * weights[:, None, None])
        empty = (cluster.bincount(minlength=count) == 0).nonzero().flatten()
        if len(empty):
            sums[empty] = samples[fits.argsort(stable=True)[torch.arange(len(empty), device=fits.device) % len(fits)]]
        centres, similarity = normalize(sums, dim=2), float(fits.double() @ weights.double())
        if abs(similarity - previous) <= 1e-6 * abs(similarity):
            break
        previous = similarity
    return centres
