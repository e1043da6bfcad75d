"""SDF and MOL files."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from .molecules import checked, in_chunks, to_part
from .options import ReadOptions
from .part import Part
from .text import read_text

if TYPE_CHECKING:
    from rdkit.Chem import Mol


def read_sdf(path: Path, options: ReadOptions) -> Iterator[Part]:
    # The atoms and bonds are ASCII. A byte that is not UTF-8 can only spoil a letter of a name or property.
    records, line = [], 1
    for block in re.split(r"\n\$\$\$\$.*", "\n" + read_text(path, errors="replace")):
        if block.strip():
            records.append((line, block[1:]))
        line += block.count("\n") + 1
    return in_chunks(_read_chunk, records)


def _read_chunk(records: Sequence[tuple[int, str]]) -> Part:
    parsed = [_parse(block) for _, block in records]
    rows = [_columns(molecule) for molecule in parsed if not isinstance(molecule, str)]
    names = dict.fromkeys(name for row in rows for name in row)
    columns = {name: [row.get(name) for row in rows] for name in names}
    return replace(to_part([line for line, _ in records], parsed), columns=columns)


def _parse(block: str) -> "Mol | str":
    from rdkit import Chem

    # One record at a time: given a whole file, RDKit passes over the record that follows a broken one.
    supplier = Chem.SDMolSupplier()
    supplier.SetData(f"{block}\n\n$$$$\n")
    molecule = next(supplier, None)
    return "RDKit cannot read this molecule" if molecule is None else checked(molecule)


def _columns(molecule: "Mol") -> dict[str, str]:
    from rdkit import Chem

    properties = {"smiles_" if name == "smiles" else name: molecule.GetProp(name) for name in molecule.GetPropNames()}
    return {"name": molecule.GetProp("_Name"), "smiles": Chem.MolToSmiles(molecule)} | properties
