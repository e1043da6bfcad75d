"""The figures of a report. They use matplotlib's objects directly, so no window or global state is involved."""

from collections.abc import Mapping, Sequence
from textwrap import shorten
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

#: Users' settings appear in labels, where a dollar sign must not start a formula.
STYLE = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "font.size": 9}
STYLE["pdf.fonttype"] = 42  # Publishers refuse the default, Type 3.
_LINE_STYLES = ("-", "--", ":", "-.")


def lines(
    tables: Mapping[str, pd.DataFrame], x: str, y: str, labels: tuple[str, str], spread: str | None = None
) -> Figure:
    """A line for each table. With few lines, the column ``spread`` is drawn as a band on both sides."""
    figure, axes = _axes(*labels)
    for number, (label, table) in enumerate(tables.items()):
        style = _style(number)
        axes.plot(table[x], table[y], marker="." if len(table) < 40 else None, label=label, **style)
        if spread is not None and len(tables) <= 4:
            axes.fill_between(
                table[x], table[y] - table[spread], table[y] + table[spread], alpha=0.15, color=style["color"], lw=0
            )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _legend(figure, axes)
    return figure


def bars(table: pd.DataFrame, x: str, y: str, labels: tuple[str, str]) -> Figure:
    figure, axes = _axes(*labels)
    axes.bar(table[x], table[y], width=0.9 if len(table) < 60 else 1)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def rates(table: pd.DataFrame) -> Figure:
    """A point for each setting, which is a row, and each solver, which is a column."""
    figure, axes = _axes("graphs per second", "")
    for solver, values in table.items():
        axes.semilogx(values.to_numpy(), list(table.index), "o", label=solver)
    axes.invert_yaxis()
    _legend(figure, axes)
    return figure


def heat_map(grid: pd.DataFrame, quantity: str) -> Figure:
    """A cell for each value of a table whose rows are k and whose columns are γ."""
    figure, axes = _axes("γ", "k")
    image = axes.imshow(grid.to_numpy(float), aspect="auto", origin="lower")
    axes.set_xticks(range(grid.shape[1]), map(str, grid.columns))
    axes.set_yticks(range(grid.shape[0]), map(str, grid.index))
    for (row, column), value in np.ndenumerate(grid.to_numpy(float)):
        if np.isfinite(value):
            colour = "black" if image.norm(value) > 0.55 else "white"
            axes.text(column, row, f"{value:.{0 if value > 99 else 3}f}", ha="center", va="center", color=colour)
    figure.colorbar(image, label=quantity)
    return figure


def trade_off(errors: pd.DataFrame, similarities: pd.DataFrame) -> Figure:
    """Similarity against error, with a line for each k and a point for each γ."""
    figure, axes = _axes("mean relative error", "rank correlation")
    for k in errors.index:
        axes.plot(errors.loc[k], similarities.loc[k], marker="o", label=f"k={k}")
    for gamma in errors.columns:
        point = errors[gamma].iloc[-1], similarities[gamma].iloc[-1]
        axes.annotate(f"γ={gamma}", point, xytext=(3, 5), textcoords="offset points")
    _legend(figure, axes)
    return figure


def parity(points: Mapping[str, tuple[np.ndarray, np.ndarray]]) -> Figure:
    """A panel for each target, with its true values against its predictions."""
    columns = int(np.ceil(len(points) ** 0.5))
    rows = -(-len(points) // columns)
    figure = Figure(figsize=(max(6, 2.4 * columns), max(3.8, 2.4 * rows)), layout="constrained")
    for number, (name, (truth, predicted)) in enumerate(points.items(), start=1):
        axes = figure.add_subplot(rows, columns, number, xlabel="true", ylabel="predicted")
        axes.set_title(shorten(name, 100 // columns, placeholder="…"), fontsize=9)
        axes.scatter(truth, predicted, s=8, alpha=0.5, lw=0, rasterized=len(truth) > 10_000)
        axes.axline((truth[0], truth[0]), slope=1, color="grey", lw=0.8)
        axes.set_aspect("equal", "datalim")
    return figure


def roc(curves: Mapping[str, Sequence[tuple[np.ndarray, np.ndarray]]]) -> Figure:
    """A colour for each target, and a line for each of its runs."""
    figure, axes = _axes("false positive rate", "true positive rate")
    axes.plot([0, 1], [0, 1], color="grey", lw=0.8)
    for number, (label, runs) in enumerate(curves.items()):
        for run, rates in enumerate(runs):
            axes.plot(*rates, lw=1, label=None if run else label, **_style(number))
    _legend(figure, axes)
    return figure


def _style(number: int) -> dict[str, Any]:
    return {"color": colormaps["tab10"](number % 10), "linestyle": _LINE_STYLES[number // 10 % 4]}


def _axes(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(6, 3.8), layout="constrained")
    return figure, figure.add_subplot(xlabel=x_label, ylabel=y_label)


def _legend(figure: Figure, axes: Axes) -> None:
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside right upper", frameon=False, fontsize=8)
