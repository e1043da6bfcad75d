# @package _global_
# A small GINE on ZINC, for one CPU core.
defaults:
  - override /dataset: zinc
  - override /model: gine

model:
  num_layers: 4
  width: 64
  pooling: sum
  head: mlp
embedding:
  width: 28
  hidden: 64
training:
  epochs: 50
  batch_size: 64
  learning_rate: 3.0e-3
  weight_decay: 1.0e-5
  schedule: one_cycle
  warmup_epochs: 15
