"""The one reader of delimited text: edge lists, molecule tables, label tables, and the files of TU and OGB."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress, repeat
from pathlib import Path
from statistics import mode
from typing import Any, Self

import numpy as np
import pandas as pd

from .numbering import number_cells

#: In the order in which they are tried, so that a cell may hold the later ones.
SEPARATORS = "\t;,| "
#: How far from the top a header may be.
HEAD_ROWS = 100
_TOP_CHARACTERS = 2**20
_SAMPLED_CHARACTERS = 1000
_FILLING = SEPARATORS + '"\xa0'
# A spreadsheet's error values, such as #N/A and #DIV/0!, are cells.
_MARK = re.compile(r"[ \t]*(#+(?!N/A\b|[A-Z/0]+[!?])|%+|//)")
_QUOTED = r'(?:^|(?<=[{0}])) *"(?:[^"]++|"")*+"'
_ANY_QUOTED = re.compile(_QUOTED.format("\t;,|"))
_CLOSED = re.compile(_ANY_QUOTED.pattern + r"(?= *(?:[\t;,|]|$))")
_OPENING = re.compile(r'(?:^|[\t;,|]) *"')
# As in "a b 0,5".
_DECIMAL_COMMA = re.compile(r"^([^,]+?([ |])[^,]+\2-?\d+),(?=\d+([eE][-+]?\d+)?$)")


@dataclass(frozen=True)
class Table:
    """The rows of a file that are not empty. They stay text until :attr:`cells` or :meth:`parse` is asked for.

    Attributes:
        rows: The text of each row.
        lines: The line on which each row starts, counted from 1.
        names: The header's cells, or ``1``, ``2``, … without a header.
        above: The rows above the header.
    """

    path: Path
    rows: list[str]
    lines: np.ndarray
    separator: str = ","
    names: list[str] = field(default_factory=list)
    has_header: bool = False
    above: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, path: Path, text: str) -> Self:
        """Cut a text into rows, whose columns :meth:`under_header` or :meth:`plain` will then find."""
        rows = text.split("\n")
        if not rows[-1]:
            rows.pop()
        table = cls(path, rows, np.arange(1, len(rows) + 1))
        if "\0" in text:  # pandas would end the cell there.
            raise table.error(text.count("\n", 0, text.index("\0")), "it has a NUL character; save it as UTF-8 text")
        if '"' in text:
            table._join_quoted_lines()
        contents = list(map(str.strip, rows, repeat(_FILLING)))
        return table if all(contents) else table.where(_flags(contents))

    @classmethod
    def top_of(cls, path: Path, text: str) -> Self:
        """Take the first lines alone, which is enough to look for a header."""
        rows = [row for row in text[:_TOP_CHARACTERS].split("\n")[: 10 * HEAD_ROWS] if row.strip(_FILLING)]
        return cls(path, rows, np.arange(1, len(rows) + 1))

    def __len__(self) -> int:
        return len(self.rows)

    def error(self, row: Any, message: str) -> ValueError:
        return ValueError(f"{self.path}, line {self.lines[row]}: {message}")

    def where(self, kept: np.ndarray) -> Self:
        if kept.all():
            return self
        return replace(self, rows=list(compress(self.rows, kept.tolist())), lines=self.lines[kept])

    def head(self, count: int = HEAD_ROWS) -> list[list[str]]:
        return [split_row(row, self.separator) for row in self.rows[:count]]

    def under_header(self, score: Callable[[list[str]], int], separators: str = SEPARATORS) -> Self | None:
        """Return the rows below the header, if ``score`` is positive for the cells of some row near the top.

        A title may hold the same words as the header, so the row that has as many cells as those below it wins.
        """
        head = self.rows[:HEAD_ROWS]
        first_plain = next((position for position, row in enumerate(head) if not is_marked(row)), len(head))
        found = []
        for rank, separator in enumerate(separators):
            if rank and not any(separator in row for row in head):
                continue
            for position, row in enumerate(head):
                names = header_cells(row, separator)
                if (is_marked(row) and position > first_plain) or not (points := score(names)):
                    continue
                below = [split_row(other, separator) for other in self._sample(position + 1)] or [names]
                fits = _width(names) <= mode(map(len, below)) and mode(map(_width, below)) <= len(names)
                if fits or not is_marked(row):
                    several = sum(map(bool, names)) > 1
                    found.append(((fits, points, several, not is_marked(row), -position, -rank), position, separator))
        if not found:
            return None
        _, position, separator = max(found)
        return self._separated_by(separator).below(position)

    def plain(self, separator: str | None = None) -> Self:
        """Return all rows as a table without a header. The default separator is the first that most rows have."""
        sample = self._sample(0, HEAD_ROWS)
        if separator is None:
            bare = [
                re.sub(_QUOTED.format(SEPARATORS), "q", row[:_SAMPLED_CHARACTERS]).rstrip(_FILLING).lstrip()
                for row in sample
            ]
            bare = [_DECIMAL_COMMA.sub(r"\1.", row) if "," in row else row for row in bare]
            usual = [one for one in SEPARATORS[:-1] if 2 * sum(one in row for row in bare) > len(bare)]
            # A header may be the only row without a comma in its cells.
            is_piped = usual == [",", "|"] and not all("," in row for row in bare)
            separator = "|" if is_piped else [*usual, " "][0]
        width = mode([_width(split_row(row, separator)) for row in reversed(sample)] or [2])
        return replace(self._separated_by(separator), names=[str(column + 1) for column in range(width)])

    def below(self, position: int) -> Self:
        """Take one row for the header. Copies of it, as in files that were joined, are dropped."""
        header, rows = self.rows[position], self.rows[position + 1 :]
        names = header_cells(header, self.separator)
        names = names[: _width(names)]
        # R's write.table puts a quoted row name before each row, and nothing above it.
        if header.startswith('"') and rows and re.match(r'"\d+"', rows[0]):
            names = [""] * (_width(split_row(rows[0], self.separator)) == len(names) + 1) + names
        lines, above = self.lines[position + 1 :], self.rows[:position]
        table = replace(self, rows=rows, lines=lines, names=names, has_header=True, above=above)
        is_copy = header in rows and any(map(str.isalpha, header))
        return table.where(_flags(map(header.__ne__, rows))) if is_copy else table

    @cached_property
    def marked(self) -> np.ndarray:
        """Which rows start like a comment. Some of those are data, such as a row for the hashtag ``#red``."""
        if not any(mark in self._body for mark in (b"#", b"%", b"/")):
            return np.zeros(len(self), dtype=bool)
        return _flags(map(_MARK.match, self.rows))

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of cells in each row, without empty ones beyond the last column."""
        body = self._body
        if b'"' in body:
            body = re.sub(f"(?m){_QUOTED.format(self.separator)}".encode(), b"q", body)
        ends = body.translate(None, bytes(set(range(256)) - {ord(self.separator), ord("\n")}))
        counts = np.diff(np.flatnonzero(np.frombuffer(ends, np.uint8) == ord("\n")), prepend=-1)
        if len(counts) != len(self):
            raise self._open_quote()
        for row in np.flatnonzero(counts > len(self.names)):
            counts[row] = max(_width(split_row(self.rows[row], self.separator)), len(self.names))
        return counts

    def misfit(self, row: Any) -> str:
        others = "the header has" if self.has_header else "most rows have"
        return f"the row has {self.counts[row]} cells, but {others} {len(self.names)}"

    def check_widths(self, allow_short: bool = False) -> None:
        is_off = self.counts > len(self.names) if allow_short else self.counts != len(self.names)
        for row in np.flatnonzero(is_off)[:1]:
            raise self.error(row, f"{self.misfit(row)}: {self.rows[row][:80]!r}")

    def check_names(self) -> None:
        names = pd.Index([name for name in self.names if name])
        if names.has_duplicates:
            raise ValueError(f"{self.path}: several columns are named {names[names.duplicated()][0]!r}")

    def without_comments(self) -> Self:
        """Drop the marked rows that cannot be data: they have a space after the mark, or another number of cells."""
        if not self.marked.any():
            return self
        is_comment = self.marked & (self.counts != len(self.names))
        for row in np.flatnonzero(self.marked):
            is_comment[row] |= not _MARK.sub("", self.rows[row], count=1)[:1].strip()
        return self.where(~is_comment)

    @cached_property
    def cells(self) -> pd.DataFrame:
        """All cells as text without surrounding spaces, in columns that are numbered from 0."""
        cells = self.parse(dtype=object)
        spaces = {f" {self.separator}", " \n", '"', "\xa0", "\t"} - {self.separator}
        return cells.map(str.strip) if any(space.encode() in self._body for space in spaces) else cells

    def numbered(self, columns: Sequence[int]) -> tuple[np.ndarray, list[str]]:
        """Return ``[rows, columns]`` of positions among the distinct cells of some columns, and those cells."""
        if (key := tuple(columns)) not in self._numbered:
            ends = np.flatnonzero(np.frombuffer(self._body, np.uint8) == ord("\n"))
            longest = int(np.diff(ends, prepend=-1).max(initial=1))
            is_narrow = len(ends) == len(self) and longest * len(self) <= 4 * len(self._body)
            dtype = f"S{longest}" if is_narrow else "object"
            cells = self.parse(dtype, sorted(set(key)))
            codes, names = number_cells(np.column_stack([cells[column].to_numpy(dtype) for column in key]).ravel())
            self._numbered[key] = codes.reshape(-1, len(key)), names
        return self._numbered[key]

    def parse(self, dtype: type | str | None = None, only: Sequence[int] = ()) -> pd.DataFrame:
        """Without a ``dtype``, a column of plain numbers comes as numbers, which is several times as quick."""
        columns = only or range(len(self.names))
        header = self.separator.join(map(str, range(len(self.names)))).encode()
        try:
            frame = pd.read_csv(
                io.BytesIO(header + b"\n" + self._body),
                sep=self.separator,
                usecols=columns,
                index_col=False,
                dtype=dtype,
                na_filter=False,
                skipinitialspace=True,
                skip_blank_lines=False,
                low_memory=False,
            )
        except pd.errors.ParserError:
            frame = None
        if frame is None or len(frame) != len(self):
            raise self._open_quote()
        return frame.set_axis(columns, axis=1)

    def _open_quote(self) -> ValueError:
        return self.error(np.argmax([row.count('"') % 2 for row in self.rows]), "a quotation mark is never closed")

    @cached_property
    def _numbered(self) -> dict[tuple[int, ...], tuple[np.ndarray, list[str]]]:
        return {}

    @cached_property
    def _body(self) -> bytes:
        return "\n".join([*self.rows, ""]).encode()

    def _sample(self, start: int, count: int = 20) -> list[str]:
        rows = self.rows[start : start + 10 * HEAD_ROWS]
        return ([row for row in rows if not is_marked(row)] or rows)[:count]

    def _separated_by(self, separator: str) -> Self:
        rows = self.rows
        if separator == " ":
            text = "\n".join(["", *rows, ""])
            if any(untidy in text for untidy in ("\t", "  ", " \n", "\n ", "\xa0")):
                rows = list(map(" ".join, map(str.split, rows)))
            # Above a row index, pandas leaves the header's first cell empty.
            if re.match(r"\n \S.*\n\S", text) and len(split_row(rows[0], " ")) == len(split_row(rows[1], " ")) - 1:
                rows[0] = f'"" {rows[0]}'
        return replace(self, rows=rows, separator=separator)

    def _join_quoted_lines(self) -> None:
        """Move each further line of a quoted cell up to the line where its row starts."""
        rows = self.rows
        odd = iter([position for position, row in enumerate(rows) if row.count('"') % 2])
        for first in odd:
            if is_marked(rows[first]) or not _OPENING.search(_ANY_QUOTED.sub("q", rows[first])):
                continue
            last = next(odd, first)
            joined = "\n".join(rows[first : last + 1])
            if last == first or "\n" in _CLOSED.sub("q", joined):
                raise self.error(first, "a quotation mark is never closed")
            rows[first : last + 1] = [joined, *repeat("", last - first)]


def is_marked(row: str) -> bool:
    return bool(_MARK.match(row))


def split_row(row: str, separator: str) -> list[str]:
    """Return the cells of one row, to find the layout by."""
    row = " ".join(row.split()) if separator == " " else row.replace("\n", " ")
    if '"' not in row:
        return [cell.strip() for cell in row.split(separator)]
    # csv refuses a longer cell.
    cells = next(csv.reader([row[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def header_cells(row: str, separator: str) -> list[str]:
    """A header may be written as a comment, but a first column may also be called ``#`` or ``%bound``."""
    return split_row(re.sub(r"^(#+ *(?=[^\t;,|])|%+ +)", "", row), separator)


def _width(cells: list[str]) -> int:
    return next((count for count in range(len(cells), 0, -1) if cells[count - 1]), 1)


def _flags(values: Iterable[object]) -> np.ndarray:
    return np.fromiter(map(bool, values), dtype=bool)
