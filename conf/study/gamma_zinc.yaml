# @package _global_
# For analyze: the thesis' Table 3.3 and Figure 3.12.
defaults:
  - override /dataset: zinc

split: train
max_graphs: 1000
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      encoding.gamma: 0.2,0.4,0.6,0.8
