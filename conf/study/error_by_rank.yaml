# @package _global_
# For analyze: the thesis' Figure 3.2.
defaults:
  - override /dataset: zinc

split: train
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      encoding: tsvd,lpca
      encoding.k: 2,4,8,16
