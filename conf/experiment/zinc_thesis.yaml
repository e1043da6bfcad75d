# @package _global_
# The thesis' set-up for ZINC (Table 4.4).
defaults:
  - override /dataset: zinc
  - override /model: gte

model:
  num_layers: 10
  wide_layers: 4
embedding:
  width: 28
training:
  epochs: 2000
  batch_size: 32
  learning_rate: 1.0e-3
  weight_decay: 1.0e-5
  schedule: cosine_by_epoch
  warmup_epochs: 50
