# @package _global_
# Our best recipe for ZINC on one CPU core.
defaults:
  - zinc_gine_short
  - _self_

training:
  epochs: 220
  batch_size: 128
  optimizer: muon
  learning_rate: 5.0e-3
  weight_decay: 0.05
  schedule: cosine
  warmup_epochs: 2
  averaged_epochs: 2
