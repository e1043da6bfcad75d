# @package _global_
# A small GTe on ZINC, for one CPU core.
defaults:
  - override /dataset: zinc
  - override /model: gte

model:
  num_layers: 4
  width: 64
  heads: 4
embedding:
  width: 28
training:
  epochs: 50
  batch_size: 64
  learning_rate: 2.0e-3
  weight_decay: 1.0e-5
  schedule: cosine
  warmup_epochs: 3
