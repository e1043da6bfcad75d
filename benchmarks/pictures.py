"""Draw what the encodings look like on a molecule, for the docs: ``python -m benchmarks.pictures``."""

from pathlib import Path

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from rdkit import Chem
from rdkit.Chem import rdDepictor

from lpcaenc import LPCAFlow, LPCASim, encode

TRYPTOPHAN = "NC(Cc1c[nH]c2ccccc12)C(=O)O"
ATOM = 3

if __name__ == "__main__":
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
    figure.savefig(Path(__file__).parents[1] / "docs" / "images" / "molecule.png", dpi=90)
