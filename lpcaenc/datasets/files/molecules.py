"""SMILES tables, .smi files and SDF, through RDKit."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from torch_geometric.data import Data
from torch_geometric.utils import from_rdmol

from .options import ReadOptions
from .records import Record, is_comment, read_lines, suffix_of

if TYPE_CHECKING:
    from rdkit.Chem import Mol

_SEPARATORS = ",;\t|"
_LINES_BEFORE_HEADER = 100


class Header(NamedTuple):
    position: int
    separator: str
    names: list[str]


def find_header(lines: list[str], wanted: str | None, separators: str = _SEPARATORS) -> Header | None:
    """Find the row that names the SMILES column. Titles may mention that word too, so the best match wins."""
    candidates = []
    for position, line in enumerate(lines[:_LINES_BEFORE_HEADER]):
        below = next((other for other in lines[position + 1 : position + 20] if other.strip()), line)
        for separator in separators:
            names = _cells(line.lstrip("#"), separator)
            if matches := _smiles_columns(names, wanted):
                is_exact = names[matches[0]].lower() == (wanted or "smiles").lower()
                fits_below = len(_cells(below, separator)) == len(names)
                if is_exact or fits_below:
                    score = (is_exact, fits_below, sum(map(bool, names)), -position)
                    candidates.append((score, Header(position, separator, names)))
    return max(candidates)[1] if candidates else None


def read_smiles(path: Path, options: ReadOptions) -> Iterator[Record]:
    lines, is_table = read_lines(path), suffix_of(path) in (".csv", ".tsv")
    if header := find_header(lines, options.smiles_column, _SEPARATORS + ("" if is_table else " ")):
        yield from _read_table(path, lines, header, options.smiles_column)
    elif is_table or options.smiles_column:
        raise ValueError(f"{path} has no column named {options.smiles_column or 'smiles'!r}; set smiles_column")
    else:
        for number, line in enumerate(lines, start=1):
            if line.strip() and not is_comment(line.lstrip()):
                smiles, *name = line.strip().split(maxsplit=1)
                yield Record(number, _parse(smiles), {"smiles": smiles, "name": "".join(name)})


def read_sdf(path: Path, options: ReadOptions) -> Iterator[Record]:
    from rdkit import Chem, rdBase

    lines, first = [line.rstrip("\r\n") for line in read_lines(path)], 0
    for end in [*(number for number, line in enumerate(lines) if line.startswith("$$$$")), len(lines)]:
        if any(map(str.strip, block := lines[first:end])):
            # One record at a time: given a whole file, RDKit passes over the record that follows a broken one.
            supplier = Chem.SDMolSupplier()
            with rdBase.BlockLogs():
                supplier.SetData("\n".join([*block, "$$$$\n"]))
                molecule = next(supplier, None)
            if molecule is None:
                yield Record(first + 1, "RDKit cannot read this molecule")
            else:
                columns = {"name": molecule.GetProp("_Name"), "smiles": Chem.MolToSmiles(molecule)}
                yield Record(
                    first + 1, _to_graph(molecule), columns | molecule.GetPropsAsDict(autoConvertStrings=False)
                )
        first = end + 1


def _read_table(path: Path, lines: list[str], header: Header, wanted: str | None) -> Iterator[Record]:
    names, matches = header.names, _smiles_columns(header.names, wanted)
    if len(matches) > 1:
        raise ValueError(
            f"{path} has several SMILES columns ({', '.join(names[i] for i in matches)}); set smiles_column"
        )
    if repeated := {name for name in names if name and names.count(name) > 1}:
        raise ValueError(f"{path}, line {header.position + 1}: several columns are named {repeated.pop()!r}")
    width = max(position for position, name in enumerate(names) if name) + 1
    body = lines[header.position + 1 :]
    rows, done = csv.reader(body, delimiter=header.separator, skipinitialspace=True), 0
    try:
        for row in rows:
            number, text, done = header.position + 2 + done, body[done].strip(), rows.line_num
            cells = [cell.strip() for cell in row]
            fits = len(cells) >= width and not any(cells[len(names) :])
            # A row whose first cell is an ID such as #12 is no comment.
            is_note = is_comment(text) and (not fits or matches[0] == 0 or not cells[matches[0]])
            if not any(cells) or is_note or cells == names:
                continue
            if (
                sum(cell.count("\n") for cell in row)
                and "".join(body[number - header.position - 2 : done]).count('"') % 2
            ):
                raise ValueError(f"{path}, line {number}: a quotation mark is never closed")
            if fits:
                columns = {name: cell for name, cell in zip(names, cells, strict=False) if name}
                yield Record(number, _parse(smiles := columns.pop(names[matches[0]])), {"smiles": smiles} | columns)
            else:
                yield Record(number, f"the row has {len(cells)} cells, but the header has {width}", {"smiles": text})
    except csv.Error as error:
        raise ValueError(f"{path}, line {header.position + 2 + done}: {error}") from None


def _cells(line: str, separator: str) -> list[str]:
    try:
        return [
            cell.strip() for cell in next(csv.reader([line.strip("\r\n ")], delimiter=separator, skipinitialspace=True))
        ]
    except csv.Error:
        return []


def _smiles_columns(names: list[str], wanted: str | None) -> list[int]:
    exact = [position for position, name in enumerate(names) if name.lower() == (wanted or "smiles").lower()]
    if exact or wanted:
        return exact
    return [position for position, name in enumerate(names) if re.fullmatch(r"(?i)(\w* ?)smiles( ?\w*)", name)]


def _parse(smiles: str) -> Data | str:
    from rdkit import Chem, rdBase

    settings = Chem.SmilesParserParams()
    settings.parseName = False  # It would take whatever follows a space for a name, and read the rest as a molecule.
    with rdBase.BlockLogs():
        # RDKit stops silently at a character beyond ASCII.
        molecule = Chem.MolFromSmiles(smiles, settings) if smiles.isascii() else None
    return f"RDKit cannot parse the SMILES {smiles[:80]!r}" if molecule is None else _to_graph(molecule)


def _to_graph(molecule: "Mol") -> Data | str:
    if molecule.GetNumAtoms() == 0:
        return "the molecule is empty"
    try:
        return from_rdmol(molecule)
    except ValueError as error:
        return f"PyG has no code for a property of an atom or bond ({error})"
