# @package _global_
# For analyze: the thesis' Table 3.4 and Figure 3.13.
defaults:
  - override /dataset: peptides_func

split: train
max_graphs: 50
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      encoding.gamma: 0.1,0.2,0.3
