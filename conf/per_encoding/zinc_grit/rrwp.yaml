# @package _global_
embedding:
  kind: linear
  batch_norm: false
