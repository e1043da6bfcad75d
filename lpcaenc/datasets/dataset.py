"""What every dataset looks like once it is loaded."""

from dataclasses import dataclass
from typing import Any, Literal, Self

from torch import Tensor
from torch_geometric.data import InMemoryDataset
from torch_geometric.utils.smiles import e_map, x_map

from lpcaenc.datasets.files import GraphFile
from lpcaenc.datasets.files.molecules import ATOM_CODES, BOND_CODES

Task = Literal["regression", "multiclass", "multilabel"]
#: The target of a graph without a class. Other tasks mark a missing target with NaN.
MISSING_CLASS = -1


@dataclass(frozen=True)
class FeatureSpec:
    """How to read the columns of ``x`` or ``edge_attr``. The default says that there are none.

    Attributes:
        vocab_sizes: The number of values of each integer column. Empty when the columns are floats.
        width: The number of columns.
    """

    vocab_sizes: tuple[int, ...] = ()
    width: int = 0

    @classmethod
    def categorical(cls, *vocab_sizes: int) -> Self:
        """Describe one integer column for each vocabulary size."""
        return cls(vocab_sizes, len(vocab_sizes))


#: The atom and bond codes of PyG's ``from_rdmol``.
MOLECULE_FEATURES = (
    FeatureSpec.categorical(*map(len, x_map.values())),
    FeatureSpec.categorical(*map(len, e_map.values())),
)
#: The same, with a last code for the values that PyG has none for. Users' molecules get these.
ANY_MOLECULE_FEATURES = (FeatureSpec.categorical(*ATOM_CODES), FeatureSpec.categorical(*BOND_CODES))


@dataclass(frozen=True)
class GraphDataset:
    """The graphs of a dataset, with what a model needs to know about them.

    Attributes:
        name: The name given to :func:`load_dataset`.
        graphs: In flat storage and without a transform. ``x`` and ``edge_attr`` are matrices. A graph's ``y`` is one
            class index of shape [1] for a multiclass task, and floats of shape [1, num_outputs] otherwise. A named
            dataset has its training, then validation, then test graphs; others keep their order.
        splits: Positions in ``graphs`` under the keys ``train``, ``val`` and ``test``. Empty without targets.
        task: The kind of prediction.
        num_outputs: The number of targets, classes or labels.
        node_features: The columns of ``x``.
        edge_features: The columns of ``edge_attr``.
        source_positions: Each graph's 0-based position in the original files, or ``None`` if their order is kept.
        output_names: The names of the targets, labels or classes, where they are known.
        file: The user's file that the graphs were read from.
        codes: How a user's attributes became features, as JSON values. A checkpoint keeps them for ``predict``.
        copies: A number for each graph that copies of one molecule share, so that they can share a split.
        per_node: Whether ``y`` has a row for each node, and not for each graph.
        node_splits: Where the nodes are split and not the graphs, their positions among all nodes. Each of ``splits``
            then holds every graph.
    """

    name: str
    graphs: InMemoryDataset
    splits: dict[str, Tensor]
    task: Task
    num_outputs: int
    node_features: FeatureSpec
    edge_features: FeatureSpec
    source_positions: Tensor | None = None
    output_names: list[str] | None = None
    file: GraphFile | None = None
    codes: dict[str, Any] | None = None
    copies: Tensor | None = None
    per_node: bool = False
    node_splits: dict[str, Tensor] | None = None
