"""What to call the nodes of a graph in a picture."""

from lpcaenc.datasets.dataset import ANY_MOLECULE_FEATURES, MOLECULE_FEATURES, GraphDataset

_ELEMENTS = {
    "mutag": "C N O F I Cl Br",
    "mutagenicity": "C O Cl H N F Br S P I Na K Li Ca",
}


def node_labels(dataset: GraphDataset, position: int) -> list[str]:
    """Return elements where the dataset's codes are known, else the nodes' names or codes, else nothing."""
    graph = dataset.graphs[position]
    if dataset.file is not None and (names := dataset.file.node_names[position]):
        return [f"{name}:" for name in names]
    if not dataset.node_features.vocab_sizes:
        return [""] * graph.num_nodes
    codes = graph.x[:, 0].tolist()
    if dataset.name in _ELEMENTS:
        return [_ELEMENTS[dataset.name].split()[code] for code in codes]
    if dataset.name == "peptides_func" or dataset.node_features in (MOLECULE_FEATURES[0], ANY_MOLECULE_FEATURES[0]):
        from rdkit import Chem

        first = int(dataset.name == "peptides_func")  # OGB counts from hydrogen, and PyG from a dummy atom.
        return [Chem.GetPeriodicTable().GetElementSymbol(code + first) for code in codes]
    return [f"{code}:" for code in codes]
