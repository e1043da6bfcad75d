# Any PyG dataset: dataset.source._target_=torch_geometric.datasets.QM9 +dataset.source.root=data/QM9
name: pyg
source:
  _target_: ???
rank: 8
gamma: auto
# regression, multiclass or multilabel. null: by the targets.
task: null
# random, or for graphs with a smiles attribute scaffold or scaffold_balanced. Masks of nodes come first.
split: random
# Where the masks hold several splits, it picks one.
split_seed: 0
