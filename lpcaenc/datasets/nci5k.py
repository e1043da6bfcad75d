"""The built-in dataset: the NCI molecules that ship with RDKit, labelled with penalised logP."""

import logging
import runpy
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch_geometric.data import InMemoryDataset
from torch_geometric.utils import from_rdmol

if TYPE_CHECKING:
    from rdkit.Chem import Mol

logger = logging.getLogger(__name__)

LARGEST_UNPENALISED_RING = 6


class NCI5k(InMemoryDataset):
    """The molecules of RDKit's ``first_5K.smi`` that it can parse, each with its 0-based ``line`` in that file."""

    def __init__(self, root: str, force_reload: bool = False) -> None:
        super().__init__(root, force_reload=force_reload)
        self.load(self.processed_paths[0])

    @property
    def processed_file_names(self) -> str:
        return "data.pt"

    def process(self) -> None:
        from rdkit import Chem, RDConfig, rdBase

        lines = Path(RDConfig.RDDataDir, "NCI", "first_5K.smi").read_text().splitlines()
        graphs = []
        with rdBase.BlockLogs():
            for number, line in enumerate(lines):
                molecule = Chem.MolFromSmiles(line)
                if molecule is not None:
                    graph = from_rdmol(molecule)
                    graph.y = torch.tensor([[penalised_logp(molecule)]])
                    graph.line = torch.tensor([number])
                    graphs.append(graph)
        logger.warning(
            "nci5k leaves out %d of %d molecules, which RDKit cannot parse.", len(lines) - len(graphs), len(lines)
        )
        self.save(graphs, self.processed_paths[0])


def penalised_logp(molecule: "Mol") -> float:
    """Return logP, less the synthetic accessibility score and the atoms beyond six in the largest ring."""
    from rdkit.Chem import rdMolDescriptors

    logp, _ = rdMolDescriptors.CalcCrippenDescriptors(molecule)
    largest_ring = max(map(len, molecule.GetRingInfo().AtomRings()), default=0)
    return logp - _accessibility_score()(molecule) - max(largest_ring - LARGEST_UNPENALISED_RING, 0)


@cache
def _accessibility_score() -> Callable[["Mol"], float]:
    """Conda's RDKit keeps its contributed code outside the package."""
    from rdkit import RDConfig

    return runpy.run_path(str(Path(RDConfig.RDContribDir, "SA_Score", "sascorer.py")))["calculateScore"]
