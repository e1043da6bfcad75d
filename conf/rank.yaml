defaults:
  - common
  - dataset: nci5k
  - _self_
  # How the jobs of a sweep run side by side.
  - parallel: null
  - study: null

# lpca or tsvd
method: lpca
min_rank: 1
# null: 128 for lpca, and 4096 for tsvd.
max_rank: null
# The most fresh starts at one rank.
effort: 20
# Whether the entries with i = j count.
diagonal: true
# all, train, val or test
split: all
# Use only the first graphs of that split.
max_graphs: null

hydra:
  help:
    header: |
      Find the lowest rank at which each graph is reconstructed exactly. For example:

        lpcaenc rank dataset=zinc
        lpcaenc rank dataset=zinc method=tsvd split=train
