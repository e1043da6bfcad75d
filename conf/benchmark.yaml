defaults:
  - common
  - dataset: nci5k
  - encoding: lpca_sim
  - _self_

# How many graphs SciPy gets. They span the sizes, and quality is judged on them.
sample: 20
# The objective is compared with the worst of this many runs of SciPy.
baseline_seeds: 1
# About how long to time each back end. backend=auto times the fastest one and PyTorch.
seconds: 6.0
# all, train, val or test
split: all
# Use only the first graphs of that split.
max_graphs: null

hydra:
  help:
    header: |
      Measure the rate and the quality of each back end beside per-graph SciPy. For example:

        lpcaenc benchmark dataset=zinc
        lpcaenc benchmark -m dataset=zinc encoding.k=4,8,16 encoding.gamma=0.05,0.2,0.8
