"""Kernels on the nodes of a graph, as pair encodings with one channel and no node features."""

import math
from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np
import torch

from lpcaenc.encodings.base import Encoding, Features, WeightedEncoding, joint_backend
from lpcaenc.factorize import SOLVER_VERSION, Solution, solve_at_scales
from lpcaenc.graphs import GraphBatch, GraphSet, Run, map_batches

from .dense import LAPLACIANS, laplacian, symmetrised

# On smaller graphs, the sparse series saves less time than importing Numba takes.
_FUSED_FROM = 48


@dataclass(frozen=True, kw_only=True)
class _Kernel(Encoding):
    zero_diagonal: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_flag("zero_diagonal")

    @property
    def bytes_per_pair(self) -> int:
        return 4

    def _blank(self, graphs: GraphSet) -> tuple[np.ndarray, np.ndarray]:
        return np.empty((graphs.total_nodes, 0), np.float32), np.empty((graphs.pair_ptr[-1], 1), np.float32)

    def _write(self, batch: GraphBatch, pairs: np.ndarray, kernel: torch.Tensor) -> None:
        if self.zero_diagonal:
            kernel.diagonal(dim1=1, dim2=2).zero_()
        batch.write_pairs(pairs, kernel.float()[..., None])


@dataclass(frozen=True, kw_only=True)
class _LaplacianKernel(_Kernel, WeightedEncoding):
    max_nodes: ClassVar[int] = 5_000

    laplacian: str = "symmetric"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_choice("laplacian", LAPLACIANS)

    @property
    def _precision(self) -> torch.dtype:
        return torch.float64

    @abstractmethod
    def _kernel(self, adjacency: torch.Tensor, run: Run) -> tuple[torch.Tensor, str]:
        """Return the kernels of a batch, and the back end that computed them."""

    def compute(self, graphs: GraphSet, run: Run) -> Features:
        nodes, pairs = self._blank(graphs)
        precision = self._precision if graphs.weights is None else torch.float64
        backends = set()

        def work(batch: GraphBatch) -> None:
            kernel, backend = self._kernel(symmetrised(batch.weighted_adjacency(run.device, precision)), run)
            self._write(batch, pairs, kernel)
            backends.add(backend)

        bytes_per_pair = 8 * precision.itemsize
        map_batches(graphs, work, run, bytes_per_graph=lambda size: bytes_per_pair * size * size, threads=run.threads)
        return Features(nodes, pairs, backend=joint_backend(sorted(backends)) or "torch")


@dataclass(frozen=True)
class Diffusion(_LaplacianKernel):
    """The diffusion kernel exp(−βL) of the symmetrised graph.

    Args:
        beta: The time of the diffusion. Default 1.
        laplacian: L is I − D^(−1/2) A D^(−1/2) for ``"symmetric"``, the default, I − D⁻¹A for ``"random_walk"``, and
            D − A for ``"unnormalized"``.
        zero_diagonal: Set K_ii to 0, so that no node attends to itself. Default false.
        weighted: A holds the weights of the edges. Default true.
    """

    beta: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_number("beta")

    @property
    def _precision(self) -> torch.dtype:
        # Each squaring would double the rounding error.
        return torch.float32 if self.beta <= 1 and self.laplacian != "unnormalized" else torch.float64

    def _kernel(self, adjacency: torch.Tensor, run: Run) -> tuple[torch.Tensor, str]:
        return _heat_kernel(laplacian(adjacency, self.laplacian).mul_(self.beta), run.may_fuse)


def _heat_kernel(laplacians: torch.Tensor, may_fuse: bool) -> tuple[torch.Tensor, str]:
    """Return exp(−L) and its back end, and overwrite L. On small matrices, ``matrix_exp`` takes many times as long.

    With c the largest diagonal entry, exp(−L) is e^(−c) exp(cI − L), whose series has no negative term to cancel.
    """
    shift = float(laplacians.diagonal(dim1=1, dim2=2).max())
    squarings = math.ceil(math.log2(max(shift, 1)))
    step = laplacians.mul_(-(0.5**squarings))
    step.diagonal(dim1=1, dim2=2).add_(shift / 2**squarings)
    terms = [math.exp(-shift / 2**squarings) / math.factorial(power) for power in range(17)]
    if may_fuse and step.dtype == torch.float32 and step.size(1) >= _FUSED_FROM:
        from .series_kernel import apply_polynomial  # importing Numba is slow

        kernel = step.contiguous()
        if len(dense := np.flatnonzero(~apply_polynomial(kernel.numpy(), np.array(terms, dtype=np.float32)))):
            kernel[dense] = _polynomial(kernel[dense], terms)
        backend = "torch" if len(dense) == len(kernel) else "numba+torch" if len(dense) else "numba"
    else:
        kernel, backend = _polynomial(step, terms), "torch"
    return torch.linalg.matrix_power(kernel, 2**squarings) if squarings else kernel, backend


def _polynomial(step: torch.Tensor, terms: list[float]) -> torch.Tensor:
    """Return the polynomial of degree 16 with these terms, by Horner's rule in the fourth power."""
    square = step @ step
    cube, fourth = square @ step, square @ square
    kernel = fourth * terms[16]
    for first in (12, 8, 4, 0):
        for term, power in zip(terms[first + 1 : first + 4], (step, square, cube), strict=True):
            kernel.add_(power, alpha=term)
        kernel.diagonal(dim1=1, dim2=2).add_(terms[first])
        if first:
            kernel = kernel @ fourth
    return kernel


@dataclass(frozen=True)
class PStep(_LaplacianKernel):
    """The p-step random-walk kernel (I − βL)^p of the symmetrised graph.

    Args:
        p: The number of steps. Default 3.
        beta: With a normalised Laplacian and β ≤ 1, no entry is negative. Default 0.5.
        laplacian, zero_diagonal, weighted: As in :class:`Diffusion`.
    """

    p: int = 3
    beta: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_integer("p")
        self._check_number("beta")

    def _kernel(self, adjacency: torch.Tensor, run: Run) -> tuple[torch.Tensor, str]:
        step = laplacian(adjacency, self.laplacian).mul_(-self.beta)
        step.diagonal(dim1=1, dim2=2).add_(1)
        return torch.linalg.matrix_power(step, self.p), "torch"


@dataclass(frozen=True)
class Adjacency(_LaplacianKernel):
    """The symmetrised adjacency matrix as a kernel.

    Args:
        laplacian: Gives D^(−1/2) A D^(−1/2) for ``"symmetric"``, the default, D⁻¹A for ``"random_walk"``, and A itself
            for ``"unnormalized"``.
        zero_diagonal, weighted: As in :class:`Diffusion`.
    """

    def _kernel(self, adjacency: torch.Tensor, run: Run) -> tuple[torch.Tensor, str]:
        if self.laplacian == "unnormalized":
            return adjacency, "torch"
        return PStep(1, 1.0, laplacian=self.laplacian)._kernel(adjacency, run)


@dataclass(frozen=True)
class LPCAKernel(_Kernel):
    """The edge probabilities sigmoid(L Rᵀ) of the unique solution that :class:`LPCAInv` describes, with K_ii = 1.

    Args:
        gamma: A small γ gives nearly A + I, and a large one spreads the weight over the graph. Default 0.2.
        ridge: As in :class:`LPCAInv`.
        zero_diagonal: As in :class:`Diffusion`.
    """

    max_nodes: ClassVar[int] = 3_000
    version: ClassVar[int] = SOLVER_VERSION
    is_on_edges_alone: ClassVar[bool] = True

    gamma: float = 0.2
    _: KW_ONLY
    ridge: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_number("gamma")
        self._check_number("ridge")

    def cost(self, num_nodes: np.ndarray) -> np.ndarray:
        return num_nodes**3 / 8

    def compute(self, graphs: GraphSet, run: Run) -> Features:
        nodes, pairs = self._blank(graphs)
        converged = np.ones(len(graphs), dtype=bool)

        def store(batch: GraphBatch, alone: GraphBatch, solutions: list[Solution]) -> None:
            left, right = alone.read_nodes(solutions[0].factors, run.device).tensor_split(2, dim=2)
            kernel = (left @ right.mT).sigmoid_()
            kernel.diagonal(dim1=1, dim2=2).fill_(1)
            self._write(batch, pairs, kernel)
            converged[batch.indices] = solutions[0].converged

        backend = solve_at_scales(graphs, [self.gamma], run, store, bytes_per_pair=16, ridge=self.ridge)
        return Features(nodes, pairs, stats={"converged": converged}, backend=backend)
