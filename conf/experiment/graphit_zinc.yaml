# @package _global_
# GraphiT's set-up for ZINC without bond types. With model=transformer, the paper has model.norm=layer.
defaults:
  - override /dataset: zinc
  - override /model: graphit
  - override /encoding: diffusion

edge_features: false
model:
  num_layers: 10
  heads: 8
  norm: batch
embedding:
  kind: linear
training:
  epochs: 500
  batch_size: 128
  learning_rate: 1.0e-3
  weight_decay: 0.0
  schedule: inverse_sqrt
  clip_norm: null
