# @package _global_
# For analyze: the thesis' Figures 3.6, 3.8, 3.10 and 3.14.
split: train
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: zinc,peptides_func,cifar10
      encoding: rwse,lpca,lpca_sim
