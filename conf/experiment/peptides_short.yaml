# @package _global_
# A small attention-only model on Peptides-func, for one CPU core.
defaults:
  - override /dataset: peptides_func
  - override /model: gps

model:
  local: none
  num_layers: 4
  width: 64
  attention_dropout: 0.0
  head: linear
embedding:
  width: 16
training:
  epochs: 40
  batch_size: 32
  learning_rate: 1.0e-3
  weight_decay: 1.0e-5
  schedule: cosine
  warmup_epochs: 2
