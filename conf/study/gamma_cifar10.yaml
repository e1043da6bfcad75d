# @package _global_
# For analyze: the thesis' Table 3.2 and Figure 3.11.
defaults:
  - override /dataset: cifar10

split: train
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      encoding.gamma: 1,2
