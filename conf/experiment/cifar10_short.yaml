# @package _global_
# A small GPS with GatedGCN on CIFAR10, for one CPU core.
defaults:
  - override /dataset: cifar10
  - override /model: gps

model:
  local: gatedgcn
  num_layers: 3
  width: 48
  dropout: 0.0
  attention_dropout: 0.5
  head: mlp
embedding:
  width: 16
training:
  epochs: 25
  batch_size: 16
  learning_rate: 2.0e-3
  weight_decay: 1.0e-4
  schedule: cosine
  warmup_epochs: 1
