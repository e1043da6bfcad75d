# @package _global_
# The thesis' set-up for Peptides-func (Table 4.2).
defaults:
  - override /dataset: peptides_func
  - override /model: gps

model:
  local: none
  num_layers: 4
  width: 96
  attention_dropout: 0.5
  head: linear
embedding:
  width: null
training:
  epochs: 200
  batch_size: 128
  learning_rate: 3.0e-4
  weight_decay: 0.0
  schedule: cosine_by_epoch
  warmup_epochs: 10
