# @package _global_
# A two-layer GCN on Cora's public split. An epoch is one step.
defaults:
  - override /dataset: cora
  - override /model: plain_gcn

model:
  dropout: 0.8
  input_dropout: 0.9
training:
  epochs: 100
  learning_rate: 2.0e-2
  weight_decay: 1.0
  schedule: cosine
  warmup_epochs: 2
