# @package _global_
# GraphiT's default setting on the TU sets. Add fold=range(10) and -m for a cross-validation.
defaults:
  - override /dataset: mutag
  - override /model: graphit
  - override /encoding: diffusion

edge_features: false
embedding:
  kind: linear
training:
  epochs: 300
  batch_size: 32
  learning_rate: 1.0e-3
  weight_decay: 1.0e-4
  schedule: halving
  clip_norm: null
