name: file
path: ???
rank: 8
gamma: auto

# smiles, sdf, edges, graphml, gml, gexf, pajek, graph6, mtx, tu or ogb. null: by the file's name.
format: null
# null: the column whose name is or contains "smiles".
smiles_column: null
# Leave out what cannot be read, and list it in skipped.csv.
skip_invalid: false
# Edge lists: whether a line runs one way only. null: no, or in predict as in training.
directed: null
# Whether the first row is a header. null: decide.
header: null
# Take the nodes for names even where most are numbers.
named_nodes: false
# The number of nodes, if they are 0, 1, ... and some are isolated.
num_nodes: null
# The columns of the two nodes, by name or by number from 1. null: by their names, or the first two.
source_column: null
target_column: null
# The column or attribute of the weights; false ignores them. null: "weight", or a third column without a header.
weight_column: null
# The attributes that a model reads. null: all but names.
node_attributes: null
edge_attributes: null

# Training: a table with a row for each file of the folder.
labels: null
# Or one with a row for each labelled node. For a lone graph, labels means the same.
node_labels: null
# A column or a list of them. null: the only column that could be a target.
targets: null
# regression, multiclass or multilabel. null: by the values.
task: null
# random, scaffold, scaffold_balanced, or a column that says train, val or test.
split: random
# For random and scaffold_balanced.
split_seed: 0
