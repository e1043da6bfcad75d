# @package _global_
# The thesis' set-up for CIFAR10 (Table 4.1).
defaults:
  - override /dataset: cifar10
  - override /model: gps

model:
  local: gatedgcn
  num_layers: 3
  width: 52
  dropout: 0.2
  attention_dropout: 0.5
  head: unit_norm
embedding:
  width: null
training:
  epochs: 100
  batch_size: 16
  learning_rate: 1.0e-3
  weight_decay: 1.0e-4
  schedule: cosine_by_epoch
  warmup_epochs: 5
