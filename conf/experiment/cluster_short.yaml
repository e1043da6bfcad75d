# @package _global_
# A small GRIT on CLUSTER, for one CPU core.
defaults:
  - override /dataset: cluster
  - override /model: grit

model:
  num_layers: 6
  width: 16
  heads: 4
  head: mlp
training:
  epochs: 3
  batch_size: 2
  learning_rate: 5.0e-3
  weight_decay: 1.0e-5
  schedule: cosine
  warmup_epochs: 0.2
  metric: balanced_accuracy
