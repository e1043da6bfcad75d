# @package _global_
# GraphGPS's set-up for CIFAR10.
defaults:
  - override /dataset: cifar10
  - override /model: gps
  - override /encoding: lappe

model:
  local: gatedgcn
  num_layers: 3
  width: 52
  dropout: 0.0
  attention_dropout: 0.5
  head: unit_norm
embedding:
  width: 8
training:
  epochs: 100
  batch_size: 16
  learning_rate: 1.0e-3
  weight_decay: 1.0e-5
  schedule: cosine_by_epoch
  warmup_epochs: 5
