# @package _global_
# For analyze: the thesis' Figures 3.1, 3.5, 3.7 and 3.9.
split: train
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: zinc,peptides_func,cifar10
      encoding: none
