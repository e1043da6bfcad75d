# @package _global_
# Our best recipe for Peptides-func on one CPU core.
defaults:
  - override /dataset: peptides_func
  - override /model: gcn

model:
  num_layers: 3
  width: 128
  dropout: 0.1
  residual: false
  head: wide
embedding:
  width: 32
training:
  epochs: 45
  batch_size: 64
  optimizer: muon
  learning_rate: 3.0e-3
  weight_decay: 0.1
  schedule: cosine
  warmup_epochs: 2
  averaged_epochs: 2
