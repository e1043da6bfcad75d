"""Tables with a column of SMILES, and .smi files."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from .cells import columns_named, is_number, listed
from .molecules import in_chunks, parse_smiles, to_part
from .options import ReadOptions
from .part import Part
from .table import HEAD_ROWS, SEPARATORS, Table
from .text import read_text, suffix_of

_SMILES_NAME = re.compile(r"(?i)(\w*[ .-]?)smiles([ .-]?\w*| ?\(.*\))")
# A SMILES with its CXSMILES block, if it has one.
_FIRST_CELL = re.compile(r"\s*([^\s,;]*(?: \|[^|]*\|)?)(.?)(.*)", re.DOTALL)
_CXSMILES = re.compile(r'(?<!\S)[^\s"]+ \|[^|]*\|')


def holds_molecules(path: Path) -> bool:
    """Tell a table of molecules from an edge list by its header, and refuse one that only its cells give away."""
    head = Table.top_of(path, read_text(path))
    if _under_header(head, None) is not None:
        return True
    table = head.plain().without_comments()
    rows = table.head(20)
    for column in range(len(table.names)):
        cells = ["".join(row[column : column + 1]) for row in rows]
        if all(len(cell) < 3 or is_number(cell) for cell in cells):
            continue
        molecules = [cell for chunk in in_chunks(_valid, cells) for cell in chunk]
        if 2 * len(molecules) > len(cells) and max(map(len, molecules)) > 2:
            raise ValueError(
                f"column {column + 1} of {path} holds SMILES, but no header calls it smiles; set smiles_column, "
                "or format=smiles if it is the first column and there is no header, or format=edges if these are nodes"
            )
    return False


def read_smiles(path: Path, options: ReadOptions) -> Iterator[Part]:
    rows, wanted = Table.of(path, read_text(path)), options.smiles_column
    table = _under_header(rows, wanted)
    if table is None:
        if wanted:
            raise ValueError(f"{path} has no column named {wanted!r}; correct smiles_column")
        table, column = _without_header(rows), 0
    else:
        column, *others = _smiles_columns(table.names, wanted)
        if others:
            names = listed(table.names[one] for one in (column, *others))
            raise ValueError(f"{path} has several SMILES columns ({names}); set smiles_column")
        if table.separator == " " and column == 0 and len(table.names) == 2:
            table = _smiles_and_name(table, table.names)
        elif table.separator == " ":
            table = replace(table, rows=[_CXSMILES.sub(r'"\g<0>"', row) for row in table.rows])
    table.check_names()
    table = _molecule_rows(table, column)

    is_misfit = table.counts != len(table.names)
    misfits = [(int(table.lines[row]), table.misfit(row)) for row in np.flatnonzero(is_misfit)]
    yield Part.failures(misfits)
    table = table.where(~is_misfit)
    # The column goes by the name smiles, unless another has that name.
    has_namesake = any(name.lower() == "smiles" for one, name in enumerate(table.names) if one != column)
    smiles_column = table.names[column] if has_namesake else "smiles"
    kept = {smiles_column: column} | {name: one for one, name in enumerate(table.names) if name and one != column}
    cells = {name: table.cells[one].to_numpy() for name, one in kept.items()}
    for part in parts_of(table.lines.tolist(), cells[smiles_column].tolist()):
        read = table.lines.searchsorted(part.lines)
        yield replace(part, columns={name: one[read] for name, one in cells.items()}, smiles_column=smiles_column)


def parts_of(lines: Sequence[int], smiles: Sequence[str]) -> Iterator[Part]:
    return in_chunks(_read_chunk, list(zip(lines, smiles, strict=True)))


def _read_chunk(rows: Sequence[tuple[int, str]]) -> Part:
    return to_part([line for line, _ in rows], [parse_smiles(smiles) for _, smiles in rows])


def _valid(cells: Sequence[str]) -> list[str]:
    return [cell for cell in cells if not isinstance(parse_smiles(cell), str)]


def _under_header(rows: Table, wanted: str | None) -> Table | None:
    separators = SEPARATORS.strip(" ") if suffix_of(rows.path) in (".csv", ".tsv") else SEPARATORS
    return rows.under_header(partial(_header_score, wanted=wanted), separators)


def _header_score(names: list[str], wanted: str | None) -> int:
    if len(names) == 1 and not wanted and names[0].lower().startswith("smiles "):  # Its separator is the space.
        return 0
    return bool(_smiles_columns(names, wanted)) + bool(columns_named(names, wanted or "smiles"))


def _smiles_columns(names: list[str], wanted: str | None) -> list[int]:
    exact = columns_named(names, wanted or "smiles")
    if exact or wanted:
        return exact
    return [position for position, name in enumerate(names) if _SMILES_NAME.fullmatch(name[:200])]


def _without_header(rows: Table) -> Table:
    """No SMILES holds a separator, so the first one after it is the file's."""
    rows = rows.where(~rows.marked)
    after = pd.Series([found[2] for row in rows.rows[:HEAD_ROWS] if (found := _FIRST_CELL.match(row))], dtype=object)
    if not after.isin([",", ";"]).any():
        return _smiles_and_name(rows, ["smiles", "name"])
    table = rows.plain(after[after.isin([",", ";"])].iloc[0])
    names = ["smiles", "name", *(f"column {name}" for name in table.names[2:])]
    return replace(table, names=names[: len(table.names)])


def _smiles_and_name(table: Table, names: list[str]) -> Table:
    """All that follows the SMILES is the name, which RDKit writes with its spaces and without quotes."""
    table = table.where(~table.marked)
    found = (_FIRST_CELL.match(row.replace('"', '""')) for row in table.rows)
    return replace(table, rows=[f'"{one[1]}","{one[3]}"' for one in found if one], separator=",", names=names)


def _molecule_rows(table: Table, column: int) -> Table:
    """Drop comments, and the rows below the header in which PubChem describes an assay's columns."""
    table = table.where(~(table.marked & (table.counts != len(table.names))))
    is_empty = (table.cells[column] == "").to_numpy()
    # A row whose first cell is an ID such as #12 is no comment.
    is_note = table.marked & (is_empty | (column == 0))
    for row in np.flatnonzero(is_empty[:HEAD_ROWS]):
        is_note[row] |= table.cells[0][row].startswith("RESULT_")
    return table.where(~is_note)
