"""Draw the pictures of the docs: ``python -m benchmarks.pictures``."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from rdkit import Chem
from rdkit.Chem import rdDepictor

from lpcaenc import LPCAFlow, LPCASim, encode

from . import RESULTS
from .workloads import WORKLOADS

TRYPTOPHAN = "NC(Cc1c[nH]c2ccccc12)C(=O)O"
ATOM = 3
IMAGES = Path(__file__).parents[1] / "docs" / "images"


def encodings_on_a_molecule():
    molecule = Chem.MolFromSmiles(TRYPTOPHAN)
    rdDepictor.Compute2DCoords(molecule)
    points, adjacency = molecule.GetConformer().GetPositions()[:, :2], Chem.GetAdjacencyMatrix(molecule)
    flow, (first, second) = encode([adjacency], LPCAFlow()), (encode([adjacency], LPCASim(), seed=s) for s in range(2))
    panels = {
        "LPCA-sim, one column, seed 0": first[0][:, 1],
        "The same column, seed 1": second[0][:, 1],
        "LPCAFlow: each atom's ring sum": flow[0][:, -2],
        "Z Zᵀ from the circled atom": flow.pairs(0)[ATOM, :, 10],
        "Z G from that atom": flow.pairs(0)[ATOM, :, 11],
        "Resistance from that atom": flow.pairs(0)[ATOM, :, 12],
    }
    figure = Figure(figsize=(10, 4.4), layout="constrained")
    for number, (axes, (title, values)) in enumerate(zip(figure.subplots(2, 3).flat, panels.items(), strict=True)):
        axes.add_collection(LineCollection(points[np.argwhere(adjacency)], colors="0.6", zorder=0))
        figure.colorbar(axes.scatter(*points.T, c=values, s=170), shrink=0.7)
        if number > 2:
            axes.scatter(*points[ATOM], s=380, facecolors="none", edgecolors="red")
        axes.set_title(title, fontsize=10)
        axes.set(aspect="equal", xmargin=0.1, ymargin=0.15)
        axes.set_axis_off()
    return figure


def score_against_time():
    times = pd.read_csv(RESULTS / "flow.csv").query("dataset == 'zinc'")
    runs = pd.read_csv(RESULTS / "training.csv").query("experiment == 'zinc_short'")
    scores = runs.groupby(runs["encoding"].str.replace("_", ""))["test"].agg(["mean", "std"])
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    for name, seconds in zip(times["encoding"], times["ms_per_graph"] * WORKLOADS["zinc"].graphs / 1e3, strict=True):
        mean, deviation = scores.loc[name.lower()]
        axes.errorbar(seconds, mean, deviation, fmt="o", color="C3" if name == "LPCAFlow" else "C0")
        axes.annotate(name, (seconds, mean), xytext=(6, 3), textcoords="offset points")
    axes.axhline(scores.loc["none", "mean"], color="0.6", linestyle=":", label="no encoding")
    axes.set(xscale="log", xlabel="seconds to encode ZINC on two cores", ylabel="test MAE of a small GTe", xmargin=0.22)
    axes.legend(loc="center right")
    return figure


if __name__ == "__main__":
    encodings_on_a_molecule().savefig(IMAGES / "molecule.png", dpi=90)
    score_against_time().savefig(IMAGES / "score_and_time.png", dpi=90)
