name: file
path: ???
rank: 8
gamma: 0.4

# smiles, sdf, edges, graphml, graph6, mtx or tu. null: by the file's name.
format: null
# null: the column whose name is or contains "smiles".
smiles_column: null
# Leave out what cannot be read, and list it in skipped.csv.
skip_invalid: false
# Edge lists: whether a line runs one way only.
directed: false
# Whether the first row is a header. null: decide.
header: null
# Take the nodes for names even where most are numbers.
named_nodes: false
# The number of nodes, if they are 0, 1, ... and some are isolated.
num_nodes: null

# Training: a column or a list of them. null: the only column that could be a target.
targets: null
# regression, multiclass or multilabel. null: by the values.
task: null
# random, scaffold, or a column that says train, val or test.
split: random
split_seed: 0
