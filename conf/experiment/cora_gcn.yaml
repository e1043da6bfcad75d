# @package _global_
# A two-layer GCN on Cora's public split. An epoch is one step. It also suits dataset=citeseer.
defaults:
  - override /dataset: cora
  - override /model: plain_gcn

training:
  epochs: 100
  learning_rate: 1.0e-2
  weight_decay: 3.0
  schedule: cosine
  warmup_epochs: 2
