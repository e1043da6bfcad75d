# @package _global_
# GRIT's set-up for ZINC.
defaults:
  - override /dataset: zinc
  - override /model: grit
  - override /encoding: rrwp

model:
  num_layers: 10
  attention_dropout: 0.2
training:
  epochs: 2000
  batch_size: 32
  learning_rate: 1.0e-3
  weight_decay: 1.0e-5
  schedule: cosine_by_epoch
  warmup_epochs: 50
