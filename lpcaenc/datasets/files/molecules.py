"""From RDKit's molecules to graphs, on all cores. The codes are those of PyG's ``from_rdmol``."""

import gc
import multiprocessing
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch_geometric.utils.smiles import e_map, x_map

from .part import Part
from .progress import progress_bar

if TYPE_CHECKING:
    from rdkit.Chem import Mol


_MOLECULES_PER_CHUNK = 500
# RDKit's time grows with the square of a molecule's size, and is seconds here.
MOST_ATOMS = 10_000
_GETTERS = {
    "atomic_num": "GetAtomicNum",
    "chirality": "GetChiralTag",
    "degree": "GetTotalDegree",
    "formal_charge": "GetFormalCharge",
    "num_hs": "GetTotalNumHs",
    "num_radical_electrons": "GetNumRadicalElectrons",
    "hybridization": "GetHybridization",
    "is_aromatic": "GetIsAromatic",
    "is_in_ring": "IsInRing",
    "bond_type": "GetBondType",
    "stereo": "GetStereo",
    "is_conjugated": "GetIsConjugated",
}
_ENUMS = {
    "chirality": "ChiralType",
    "hybridization": "HybridizationType",
    "bond_type": "BondType",
    "stereo": "BondStereo",
}
# These get one more code than in PyG, for all other values. The rest have such a code, or no other values.
_OPEN_ENDED = ("degree", "formal_charge", "num_hs", "num_radical_electrons", "stereo")
ATOM_CODES, BOND_CODES = ([len(known) + (name in _OPEN_ENDED) for name, known in m.items()] for m in (x_map, e_map))


def in_chunks[Result](function: Callable[[Sequence[Any]], Result], items: Sequence[Any]) -> Iterator[Result]:
    """Apply a function to consecutive chunks of molecules, in as many processes as torch has threads."""
    chunks = [items[start : start + _MOLECULES_PER_CHUNK] for start in range(0, len(items), _MOLECULES_PER_CHUNK)]
    workers = min(torch.get_num_threads(), len(chunks) // 2)
    # Only forked workers start at once, and without running the caller's script again. Linux alone forks safely.
    forks = workers > 1 and sys.platform == "linux" and not multiprocessing.current_process().daemon
    leave_interrupts = partial(signal.signal, signal.SIGINT, signal.SIG_IGN)
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), leave_interrupts) if forks else None
    try:
        results = (pool.map if pool else map)(partial(_run_chunk, function), chunks)
        with progress_bar(len(items), "molecules") as bar:
            for chunk, result in zip(chunks, results, strict=True):
                bar.update(len(chunk))
                yield result
    finally:
        if pool:
            pool.shutdown(cancel_futures=True)


def _run_chunk[Result](function: Callable[[Sequence[Any]], Result], chunk: Sequence[Any]) -> Result:
    from rdkit import rdBase

    # An object for each atom and bond would keep the collector busy for a third of the time, and they form no cycles.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        with rdBase.BlockLogs():
            return function(chunk)
    finally:
        if was_collecting:
            gc.enable()


def parse_smiles(smiles: str) -> "Mol | str":
    """Return the molecule, or why there is none."""
    from rdkit import Chem

    if len(smiles) > 10 * MOST_ATOMS:
        return f"the SMILES has {len(smiles):,} characters, and the limit is {MOST_ATOMS:,} atoms"
    # RDKit stops silently at a character beyond ASCII, or at the end of a line.
    molecule = Chem.MolFromSmiles(smiles, _parser_settings()) if smiles.isascii() and "\n" not in smiles else None
    return f"RDKit cannot parse the SMILES {smiles[:80]!r}" if molecule is None else checked(molecule)


def checked(molecule: "Mol") -> "Mol | str":
    if not 0 < (atoms := molecule.GetNumAtoms()) <= MOST_ATOMS:
        return (
            f"the molecule has {atoms:,} atoms, and the limit is {MOST_ATOMS:,}" if atoms else "the molecule is empty"
        )
    return molecule


def to_part(lines: Sequence[int], parsed: "Sequence[Mol | str]") -> Part:
    """Code each property for a whole chunk at once, which spares most of the Python around RDKit's calls."""
    from rdkit import Chem

    is_read = [not isinstance(one, str) for one in parsed]
    molecules: list[Any] = list(compress(parsed, is_read))
    num_atoms, num_bonds = _values(Chem.Mol.GetNumAtoms, molecules), _values(Chem.Mol.GetNumBonds, molecules)
    atoms: list[Any] = []
    bonds: list[Any] = []
    for molecule, atom_count, bond_count in zip(molecules, num_atoms.tolist(), num_bonds.tolist(), strict=True):
        atoms += map(molecule.GetAtomWithIdx, range(atom_count))
        bonds += map(molecule.GetBondWithIdx, range(bond_count))
    edges = np.stack([_values(Chem.Bond.GetBeginAtomIdx, bonds), _values(Chem.Bond.GetEndAtomIdx, bonds)])
    features = {
        key: np.stack([_codes(name)[_values(getattr(kind, _GETTERS[name]), items)] for name in names], axis=1)
        for key, kind, items, names in [("x", Chem.Atom, atoms, x_map), ("edge_attr", Chem.Bond, bonds, e_map)]
    }
    return Part(
        num_atoms,
        edges + np.repeat(num_atoms.cumsum() - num_atoms, num_bonds),
        list(compress(lines, is_read)),
        features=features,
        skipped=[(line, one) for line, one in zip(lines, parsed, strict=True) if isinstance(one, str)],
        smiles_column="smiles",
    ).both_ways()


def _values(getter: Callable[[Any], int], items: list[Any]) -> np.ndarray:
    return np.fromiter(map(getter, items), np.int64, len(items))


@cache
def _codes(name: str) -> np.ndarray:
    """Return the code of each value, where a negative charge counts from the end."""
    from rdkit import Chem

    known = (x_map | e_map)[name]
    other = next((code for code, value in enumerate(known) if str(value).endswith("OTHER")), len(known))
    codes = np.full(2**17, other, dtype=np.uint8)
    values = [getattr(Chem, _ENUMS[name]).names[one] for one in known] if name in _ENUMS else known
    codes[list(map(int, values))] = range(len(known))
    return codes


@cache
def _parser_settings() -> Any:
    from rdkit import Chem

    settings = Chem.SmilesParserParams()
    settings.parseName = False  # It would take whatever follows a space for a name, and read the rest as a molecule.
    return settings
