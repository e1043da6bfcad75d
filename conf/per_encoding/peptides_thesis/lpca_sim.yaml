# @package _global_
model:
  num_layers: 8
