"""The flow and the resistance in plain PyTorch: the specification, for any device and size.

Padded nodes have no edges and zero factors, so they never move a real node. Large graphs are bound by memory, and
each n × n matrix is freed or overwritten as early as it can be.
"""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from lpcaenc.graphs import GraphBatch

from .definition import LARGEST, LEAK, RING, SCALES, Flow

#: The most float32 matrices that are alive at once, besides the result.
MATRICES = 8
# A product is cut into pieces of this many multiply-adds, so that progress shows and an interrupt is noticed.
_PIECE = 2**35

#: Is told of each product that is done, or the share of one.
Tick = Callable[[float], object]


def _products(flow: Flow) -> int:
    """Return what the ticks of a batch add up to."""
    return max(3 * max(flow.snapshots, default=0) - 4, 0) + 4 * len(flow.snapshots) + 2 * flow.resistance


def dense_features(batch: GraphBatch, flow: Flow, device: torch.device) -> tuple[Tensor, Tensor]:
    """Return ``[graphs, size, width]``, and in float16 ``[graphs, size, size, channels]`` or ``[edges, channels]``."""
    (settings,), edges = batch.upload(device, flow.biases_and_gammas(batch)), batch.edges(device)
    rows = (len(batch), batch.size, batch.size) if flow.all_pairs else (len(edges[0]),)
    links = torch.empty(*rows, flow.channels, dtype=torch.float16, device=device)
    columns: list[Tensor] = []
    channels = iter(links.unbind(-1))

    done = 0.0

    def tick(products: float) -> None:
        nonlocal done
        done += products
        batch.report(done / _products(flow))

    def keep(plane: Tensor) -> None:
        next(channels).copy_(plane if flow.all_pairs else plane.flatten(end_dim=1)[edges])

    def keep_squashed(plane: Tensor, scale: float) -> None:
        columns.append(_squash(plane.diagonal(dim1=1, dim2=2), scale))
        next(channels).copy_(_squash(plane if flow.all_pairs else plane.flatten(end_dim=1)[edges], scale))

    for left, right, logits in _descend(batch, flow, settings, tick):
        gram = _add_product(_product(left, left.mT, tick), right, right.mT, tick)
        keep_squashed(logits, SCALES[0])
        keep_squashed(gram, SCALES[1])
        keep_squashed(_product(logits, logits.mT, tick), SCALES[2])
        keep_squashed(_product(logits, gram, tick), SCALES[3])
        columns.append(_squash(logits.sum(2), SCALES[4]))
        del gram, left, right, logits
    if flow.resistance:
        distance, ring = _resistance(batch, device)
        tick(2)
        keep(distance.log1p_())
        keep(ring)
        total = ring.sum(2)
        columns += [total * (1 + (total / LARGEST).square()).rsqrt(), ring.amax(2)]
    return torch.stack(columns, dim=2), links


def _descend(batch: GraphBatch, flow: Flow, settings: Tensor, tick: Tick) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Yield L, R and Z at each snapshot."""
    if not flow.snapshots:
        return
    bias, gamma = settings[:, :, None, None]
    mask, edges = batch.mask(settings.device).float(), batch.edges(settings.device)
    left = torch.diag_embed(mask)
    right, logits, left_velocity, right_velocity = (torch.zeros_like(left) for _ in range(4))
    for step in range(1, flow.snapshots[-1] + 1):
        errors = logits.add_(bias).sigmoid_().neg_().mul_(mask[:, :, None]).mul_(mask[:, None])
        errors.flatten(end_dim=1)[edges] += 1
        curvature = (_row_norms(left).square() + _row_norms(right).square()) / 4 + 2 * gamma + 0.5
        for velocity, own, other, pulls in (
            (left_velocity, left, right, errors),
            (right_velocity, right, left, errors.mT),
        ):
            force = own * (-2 * gamma)
            # R is zero in the first step, and L stays diagonal through the second.
            if step <= (2 if other is left else 1):
                force.addcmul_(pulls, other.diagonal(dim1=1, dim2=2)[:, None])
            else:
                _add_product(force, pulls, other, tick)
            velocity.mul_(flow.momentum).addcdiv_(force, _row_norms(pulls) + curvature)
            del force
        left += left_velocity
        right += right_velocity
        if step == 1:
            torch.mul(left.diagonal(dim1=1, dim2=2)[:, :, None], right.mT, out=logits)
        else:
            _add_product(logits.zero_(), left, right.mT, tick)
        if step in flow.snapshots:
            yield left, right, logits


def _resistance(batch: GraphBatch, device: torch.device) -> tuple[Tensor, Tensor]:
    """Return r and the ring values. F's entries are up to 10⁴ and r is their difference, so this needs float64."""
    adjacency = batch.adjacency(device, torch.bool)
    adjacency = adjacency | adjacency.mT
    matrix = adjacency.double().neg_()
    matrix.diagonal(dim1=1, dim2=2).add_(LEAK - matrix.sum(2))
    matrix = torch.linalg.cholesky_ex(matrix).L  # It cannot fail, and a check would wait for the device.
    if matrix.is_cpu:
        matrix = torch.cholesky_inverse(matrix)
    else:  # There, cholesky_inverse waits for the device.
        matrix = torch.linalg.solve_triangular(
            matrix, torch.eye(batch.size, dtype=matrix.dtype, device=device), upper=False
        )
        matrix = matrix.mT @ matrix
    own = matrix.diagonal(dim1=1, dim2=2).clone()
    distance = matrix.mul_(-2).add_(own[:, :, None]).add_(own[:, None]).float().contiguous()
    return distance, (1 - distance).mul_(RING).mul_(adjacency)


def _squash(values: Tensor, scale: float) -> Tensor:
    return (values / scale).asinh_().clamp_(-LARGEST, LARGEST)


def _row_norms(matrices: Tensor) -> Tensor:
    return torch.linalg.vector_norm(matrices, dim=2, keepdim=True)


def _product(left: Tensor, right: Tensor, tick: Tick) -> Tensor:
    return _add_product(left.new_zeros(left.shape), left, right, tick)


def _add_product(out: Tensor, left: Tensor, right: Tensor, tick: Tick) -> Tensor:
    size = out.size(1)
    height = max(1, _PIECE // size**2) if out.is_cpu else size
    for rows, of_left in zip(out.split(height, dim=1), left.split(height, dim=1), strict=True):
        rows.baddbmm_(of_left, right)
        tick(rows.size(1) / size)
    return out
