"""Tables for a paper. They need no LaTeX package, and no text in them is read as a command."""

from collections.abc import Callable

import pandas as pd

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$", "γ": r"$\gamma$"}
    # At the start of a row, these would be arguments of the line break before it.
    | {"[": "{[}", "*": "{*}"}
)


def to_latex(table: pd.DataFrame, number: Callable[[float], str]) -> str:
    """Return a ``tabular``, with the floats as ``number`` writes them."""

    def cell(value: object) -> str:
        text = "" if pd.isna(value) else number(value) if isinstance(value, float) else str(value)
        return " ".join(text.split()).translate(_ESCAPES)

    header, *rows = (" & ".join(map(cell, row)) + r" \\" for row in [table.columns, *table.itertuples(index=False)])
    columns = "".join("r" if pd.api.types.is_numeric_dtype(kind) else "l" for kind in table.dtypes)
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}", ""]
    return "\n".join(lines)
