# @package _global_
# GraphGPS's set-up for ZINC.
defaults:
  - override /dataset: zinc
  - override /model: gps
  - override /encoding: rwse

model:
  local: gine
  num_layers: 10
  attention_dropout: 0.5
  pooling: sum
  head: halving
embedding:
  width: 28
training:
  epochs: 2000
  batch_size: 32
  learning_rate: 1.0e-3
  weight_decay: 1.0e-5
  schedule: cosine_by_epoch
  warmup_epochs: 50
