"""Which rows of an edge list are edges, and which of its columns are their nodes and weights."""

import re
from dataclasses import replace
from functools import partial

import numpy as np

from .cells import INDEX_NAME, columns_named, find_column, is_number, listed, whole_number
from .options import ReadOptions
from .table import Table, header_cells, is_marked, split_row

# The names of the two columns, without spaces and punctuation. The first pair that a header has is taken.
_NODE_NAMES = [
    (re.compile(source), re.compile(target))
    for source, target in [
        (r"(source|src|from|head)(node|vertex)?(id)?", r"(target|dst|dest|destination|to|tail)(node|vertex)?(id)?"),
        (r"(node|vertex)(1|a)|start(node|vertex|id)(id)?", r"(node|vertex)(2|b)|end(node|vertex|id)(id)?"),
        (r"id(1|a)", r"id(2|b)"),
    ]
]
_WEIGHT_NAME = re.compile(r"(?i)(edge[ _]?)?weights?( ?[(\[（].*)?")
_ASK_FOR_COLUMNS = "name or number the two columns of nodes with source and target (dataset.source_column and so on)"


def edge_rows(table: Table, options: ReadOptions) -> Table:
    """Return the edges alone, with the header's names if there is one."""
    named = None if options.header is False else table.under_header(partial(_header_score, options=options))
    if named is not None:
        named = _without_comments(named, options)
        if options.header or isinstance(options.source, str) or not _header_is_an_edge(named):
            return named
    table = table.plain()
    if table.separator == "\t" and (table.counts == 1).any():  # Typed lines mix tabs and spaces.
        table = replace(table, rows=[row if "\t" in row else "\t".join(row.split()) for row in table.rows])
    if options.header and (position := _commented_header(table)) is not None:
        return _without_comments(table.below(position), options)
    table = _without_comments(table, options)
    return table if options.header is False or not len(table) else _below_unknown_header(table, options)


def node_columns(table: Table, options: ReadOptions) -> list[int]:
    if options.source is not None and options.target is not None:
        return [column_of(table, options.source), column_of(table, options.target)]
    if not table.has_header:
        _check_plain_list(table)
        return [0, 1]
    if pair := _named_pair(table.names):
        if len(pair) == 2:
            return pair
    else:
        taken = {weight_column(table, options), *(column_of(table, name) for name in options.edge_attributes or ())}
        pair = [i for i, name in enumerate(table.names) if i not in taken and not INDEX_NAME.fullmatch(name)]
        if len(pair) == 2:
            return pair
    raise ValueError(f"{table.path} has the columns {listed(table.names)}; {_ASK_FOR_COLUMNS}")


def weight_column(table: Table, options: ReadOptions) -> int | None:
    if options.weight is not None:
        return None if options.weight is False else column_of(table, options.weight)
    if table.has_header:
        return next((column for column, name in enumerate(table.names) if _WEIGHT_NAME.fullmatch(name)), None)
    return 2 if len(table.names) > 2 and (options.source, options.target) in [(None, None), (1, 2), (2, 1)] else None


def column_of(table: Table, choice: str | int) -> int:
    if isinstance(choice, int) and choice <= len(table.names):
        return choice - 1
    try:
        return find_column(table.names, choice)
    except ValueError as error:
        raise ValueError(f"{table.path}: {error}") from None


def _header_score(names: list[str], options: ReadOptions) -> int:
    if isinstance(options.source, str):
        return bool(columns_named(names, options.source) and columns_named(names, options.target))
    return bool(_named_pair(names))


def _named_pair(names: list[str]) -> list[int]:
    """Return the columns that are named like a source, and then those named like a target, if there are both."""
    bare = ["" if name.isdigit() else re.sub(r"[\W_]", "", name.lower()) for name in names]
    for patterns in _NODE_NAMES if any(bare) else ():
        sources, targets = ([i for i, name in enumerate(bare) if pattern.fullmatch(name)] for pattern in patterns)
        if sources and targets:
            return sources + targets
    return []


def _is_numbered(cells: list[str]) -> bool:
    return len(cells) > 1 and None not in map(whole_number, cells[:2])


def _come_up_in(table: Table, names: list[str], first_row: int = 0) -> bool:
    ends, nodes = table.numbered(range(min(len(table.names), 2)))
    return any((ends[first_row:] == nodes.index(name)).any() for name in set(names) if name and name in nodes)


def _header_is_an_edge(table: Table) -> bool:
    """``node1 node2`` may as well be an edge, in which case those names come up again."""
    above = [split_row(row, table.separator) for row in table.above if not is_marked(row)]
    if any(map(_is_numbered, above)):
        return True
    if not len(table) or _is_numbered(table.head(1)[0]) or not all(map(is_number, table.names[2:])):
        return False
    if not _come_up_in(table, [name for cells in [*above, table.names] for name in cells[:2]]):
        return False
    if not above and _NODE_NAMES[0][0].fullmatch(table.names[0].lower()):
        raise ValueError(f"{table.path}: {listed(table.names)} may be a header or an edge; set header to true or false")
    return True


def _commented_header(table: Table) -> int | None:
    """Return the last of the comments on top, if it names the columns and an edge follows it."""
    first = int(table.marked.argmin()) if len(table) else 0
    if first == 0 or len(header_cells(table.rows[first - 1], table.separator)) != len(table.names):
        return None
    cells = split_row(table.rows[first], table.separator)
    has_no_space = not re.match(r"\s*\W+\s", table.rows[first - 1])
    is_edge = any(map(is_number, cells)) or _come_up_in(table.below(first), cells[:2])
    return first - 1 if is_edge or has_no_space else None


def _without_comments(table: Table, options: ReadOptions) -> Table:
    """A row such as ``#red,blue`` is left to decide on."""
    table = table.without_comments()
    if not table.marked.any() or options.named_nodes:
        return table
    others = table.where(~table.marked)
    if len(others) and all(sum(map(is_number, cells)) > 1 and is_number(cells[0]) for cells in others.head()):
        return others
    is_csv = table.has_header and table.separator != " "
    if is_csv or (len(table.names) > 1 and table.cells[1].str.startswith(("#", "%")).any()):
        return table
    row = table.marked.argmax()
    raise table.error(
        row, f"{table.rows[row][:80]!r} may be a comment or an edge; put a space after its mark, or set named_nodes"
    )


def _below_unknown_header(table: Table, options: ReadOptions) -> Table:
    """Rows of words above rows with numbers are a title and a header, and so is a row whose first cell is empty."""
    head, width = table.head(), len(table.names)
    # R's write.table has no name for its first column.
    if len(head) > 1 and re.match(r'"\d+"', table.rows[1]) and len(head[0]) == width - 1 > 1:
        return table.below(0)
    is_full = [sum(map(bool, cells)) == width for cells in head]
    # pandas calls unnamed columns 0, 1, …
    unnamed = ["", *map(str, range(width - 1))]
    has_number = [
        cells != unnamed and any(map(is_number, cells if full else cells[:2]))
        for cells, full in zip(head, is_full, strict=True)
    ]
    first = has_number.index(True) if any(has_number) else 0
    if first and 2 * sum(has_number) > len(head) - first:
        rest = table.where(np.arange(len(table)) >= first)
        is_numbered = not options.named_nodes and _is_numbered(head[first])
        if is_numbered or not _come_up_in(rest, [name for cells in head[:first] for name in cells[:2]]):
            names = head[first - 1]
            if is_full[first - 1] or (width > 2 and all(names[1:width]) and len(names) >= width and not names[0]):
                return table.below(first - 1)
            if is_numbered:
                return replace(rest, above=table.rows[:first])
    if options.header:
        return table.below(next((row for row, cells in enumerate(head) if sum(map(bool, cells)) > 1), 0))
    if len(table) == 1 or not is_full[0]:
        return table
    if _may_be_counts(table) if has_number[0] else not _come_up_in(table, head[0][:2], first_row=1):
        raise table.error(0, f"{table.rows[0][:80]!r} may be a header or an edge; set header to true or false")
    return table


def _may_be_counts(table: Table) -> bool:
    """Tell whether the first row could give the numbers of nodes and edges."""
    first = table.head(1)[0]
    if not _is_numbered(first) or whole_number(first[1]) != len(table) - 1:
        return False
    nodes = table.parse().iloc[:, :2].to_numpy()
    return nodes.dtype.kind in "if" and nodes[0, 0] >= nodes[1:].max() > 1


def _check_plain_list(table: Table) -> None:
    """Refuse a list whose further cells suggest that the first two are not the nodes."""
    head, width = table.head(), len(table.names)
    if not 2 <= width <= 4 or not all(
        any(is_number("".join(cells[i : i + 1])) for cells in head) for i in range(2, width)
    ):
        problem = f"expected two nodes and perhaps a weight; got {table.rows[0][:80]!r}"
        raise table.error(0, problem if width < 2 else f"{problem}; {_ASK_FOR_COLUMNS}")
    start = whole_number(head[0][0])
    # Spaces are rarely put between the columns of a data frame, unless a header without the index stands above them.
    is_frame = table.separator != " " or any(len(row.split()) == width - 1 for row in table.above[-1:])
    if width > 2 and is_frame and start in (0, 1) and len(table) > 2:
        columns = table.parse()
        if columns[2].dtype.kind == "i" and np.array_equal(columns[0], np.arange(len(table)) + start):
            raise table.error(0, f"the first column may be a row index or a node; {_ASK_FOR_COLUMNS}")
