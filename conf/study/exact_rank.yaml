# @package _global_
# For rank: the thesis' Figure 3.3 and Table 3.1.
split: train
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: zinc,peptides_func,cifar10
      method: lpca,tsvd
