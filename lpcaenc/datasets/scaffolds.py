"""What makes molecules the same, or of one family, for a split."""

from collections.abc import Sequence

import pandas as pd
import torch
from torch import Tensor

from lpcaenc.datasets.files.molecules import in_chunks, parse_smiles


def copies_of(smiles: Sequence[str]) -> Tensor:
    """Return a number for each molecule, which all its spellings share."""
    canonical = [one for chunk in in_chunks(_canonical, smiles) for one in chunk]
    return torch.from_numpy(pd.factorize(pd.Series(canonical))[0])


def scaffolds_of(smiles: Sequence[str]) -> list[str]:
    """Return the Bemis-Murcko scaffolds without stereochemistry, as DeepChem takes them."""
    return [one for chunk in in_chunks(_scaffolds, smiles) for one in chunk]


def _canonical(chunk: Sequence[str]) -> list[str]:
    from rdkit import Chem

    return [text if isinstance(one := parse_smiles(text), str) else Chem.MolToSmiles(one) for text in chunk]


def _scaffolds(chunk: Sequence[str]) -> list[str]:
    from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

    return [text if isinstance(one := parse_smiles(text), str) else MurckoScaffoldSmiles(mol=one) for text in chunk]
